//! Rewriting the variables that name a path in another checkout.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use sys::{EnvChanges, fs};

use crate::{CheckoutMention, TargetWorktree};

/// The variables that are never rewritten, since they say where the user or their tools keep their own files.
const LEFT_ALONE: [&str; 8] = ["_", "CARGO_HOME", "HOME", "OLDPWD", "PWD", "RUSTUP_HOME", "SHELL", "TMPDIR"];
const PREFIXES_LEFT_ALONE: [&str; 5] = ["GIT_", "LYX_", "TEMPORAL_", "TMUX", "XDG_"];

/// Rewrites each of the user's variables that names a path in another checkout, so that it names the worktree's.
/// Those in `also_left_alone` keep their values.
pub(crate) fn redirect(target: &TargetWorktree<'_>, also_left_alone: &[&str], variables: &mut EnvChanges) {
    for (name, value) in &target.machine.variables {
        let Some((name, value)) = name.to_str().zip(value.to_str()) else { continue };
        let is_listed = LEFT_ALONE.contains(&name) || also_left_alone.contains(&name);
        if is_listed || PREFIXES_LEFT_ALONE.iter().any(|prefix| name.starts_with(prefix)) {
            continue;
        }
        let redirected =
            if name == "PATH" { redirect_search_path(target, value) } else { redirect_paths_in(target, value) };
        if redirected != value {
            variables.set(name, redirected);
        }
    }
}

/// Puts `folder` at the front of the list of folders in the variable `name`.
pub(crate) fn prepend(target: &TargetWorktree<'_>, variables: &mut EnvChanges, name: &str, folder: &Path) {
    let mut list = OsString::from(folder);
    if let Some(rest) = variables.value(target.machine, name) {
        list.extend([":".as_ref(), rest]);
    }
    variables.set(name, list);
}

/// Returns the value of PATH with its folders redirected to the worktree. If the worktree lacks a folder, the original
/// stays on PATH behind it, since it may hold tools that git ignores.
fn redirect_search_path(target: &TargetWorktree<'_>, value: &str) -> String {
    let mut folders = Vec::new();
    for folder in value.split(':') {
        let counterpart = redirect_paths_in(target, folder);
        let is_still_needed = counterpart != folder && !Path::new(&counterpart).exists();
        folders.push(counterpart);
        folders.extend(is_still_needed.then(|| folder.to_owned()));
    }
    folders.join(":")
}

/// Returns `value` with each path into another checkout replaced by the same path in the worktree. A path that the
/// worktree lacks is replaced only if it may hold built code.
fn redirect_paths_in(target: &TargetWorktree<'_>, value: &str) -> String {
    let mut redirected = value.to_owned();
    for CheckoutMention { span, relative } in target.checkouts.mentions(value).into_iter().rev() {
        let theirs = Path::new(value.get(span.clone()).unwrap_or_default());
        let ours: PathBuf = target.top.join(&relative).components().collect();
        if fs::occupied(&ours) || may_hold_built_code(target, theirs) {
            redirected.replace_range(span, &ours.to_string_lossy());
        }
    }
    redirected
}

/// Whether `path`, which git does not track, may have been built from the user's code. A plain file, such as a key or a
/// certificate, is taken not to be; nor is anything if the user's home folder lies in the checkout.
fn may_hold_built_code(target: &TargetWorktree<'_>, path: &Path) -> bool {
    let is_home_checked_out = target.machine.home().is_some_and(|home| home.starts_with(&target.project.checkout));
    !is_home_checked_out && (path.is_dir() || fs::is_executable(path))
}
