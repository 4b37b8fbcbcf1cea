//! Giving a worktree a build folder of its own, where the user has told cargo to share one.
//!
//! Cargo knows a workspace's crates by their paths from its top and their files' times, so in a shared folder it
//! takes the build of one checkout for that of another.

use std::path::{Path, PathBuf};

use sys::{EnvChanges, Result, fs};

use crate::TargetWorktree;

/// Each key under `[build]` that names a build folder, with the variables that override it, the strongest first.
const SETTINGS: [(&str, &[&str]); 2] =
    [("target-dir", &["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"]), ("build-dir", &["CARGO_BUILD_BUILD_DIR"])];

/// Points cargo's build folders at one of the worktree's own, where the user's settings put them outside the worktree.
pub(crate) fn redirect(target: &TargetWorktree<'_>, variables: &mut EnvChanges) -> Result<()> {
    let workdir = target.top.join(&target.project.folder);
    for (key, names) in SETTINGS {
        let by_variable =
            names.iter().find_map(|name| variables.value(target.machine, name)).map(|it| workdir.join(it));
        let Some(folder) = by_variable.or_else(|| configured(target, &workdir, key)) else { continue };
        // Cargo fills that placeholder in with a hash of the checkout's path.
        let is_per_checkout = folder.to_string_lossy().contains("{workspace-");
        if is_per_checkout || fs::without_dots(&folder).starts_with(target.top) {
            continue;
        }
        let own = target.top.join("target");
        // In another language's project, `target` may be a folder of sources.
        let is_cargos_place = target.top.join("Cargo.toml").exists();
        let own = if is_cargos_place { own } else { target.files.join("target") };
        target.hide_from_git(&own)?;
        names.iter().for_each(|name| variables.set(name, &own));
    }
    Ok(())
}

/// Returns the folder that cargo's config files give as `build.<key>`, for a command that runs in `workdir`.
fn configured(target: &TargetWorktree<'_>, workdir: &Path, key: &str) -> Option<PathBuf> {
    let home = target.machine.variable("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(target.machine.home()?.join(".cargo")));
    let folders = workdir.ancestors().map(|folder| folder.join(".cargo")).chain(home);
    folders.flat_map(|folder| ["config", "config.toml"].map(|name| folder.join(name))).find_map(|file| {
        let config: toml::Table = fs::read_text(&file).ok()?.parse().ok()?;
        Some(file.parent()?.parent()?.join(config.get("build")?.get(key)?.as_str()?))
    })
}
