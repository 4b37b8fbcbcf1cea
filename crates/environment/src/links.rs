//! Redirecting the programs and packages that are linked from a search path into a checkout, as `npm link` does.

use std::path::{Path, PathBuf};

use sys::{EnvChanges, Result, fs};

use crate::{TargetWorktree, variables};

/// The folders that are not searched for links. Only the system's package manager writes there, and they are by far the
/// largest.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

/// For each search path that has links into another checkout, puts a folder at its front with the same links, leading
/// into the worktree.
pub(crate) fn redirect(target: &TargetWorktree<'_>, variables: &mut EnvChanges) -> Result<()> {
    for name in ["PATH", "NODE_PATH"] {
        let own_links = target.files.join(name);
        let searched = target.machine.variable(name).into_iter().flat_map(std::env::split_paths);
        let mut has_any = false;
        for folder in
            searched.filter(|folder| folder.is_absolute() && !SYSTEM_FOLDERS.iter().any(|it| folder == Path::new(it)))
        {
            // A folder inside a checkout is redirected as a whole.
            if target.checkouts.locate(&folder).is_some() {
                continue;
            }
            for link in links_in(&folder) {
                let counterpart = target.checkouts.locate(&link).map(|relative| target.top.join(relative));
                if let Some((counterpart, link_name)) = counterpart.zip(link.strip_prefix(&folder).ok()) {
                    fs::link(&counterpart, &own_links.join(link_name))?;
                    has_any = true;
                }
            }
        }
        if name == "NODE_PATH" {
            has_any |= link_undeclared_packages(target, &own_links)?;
        }
        if has_any {
            variables::prepend(target, variables, name, &own_links);
        }
    }
    Ok(())
}

/// Links into `own_links` the project's own packages that the user has linked into their `node_modules` by hand.
/// Returns whether there are any. What a manifest declares is left to the set-up, so that a change which drops it
/// fails.
fn link_undeclared_packages(target: &TargetWorktree<'_>, own_links: &Path) -> Result<bool> {
    let folder = target.project.checkout.join(&target.project.folder);
    let installed = folder.join("node_modules");
    let manifest = fs::read_text(&folder.join("package.json")).unwrap_or_default();
    let is_a_workspace = |folder: &Path| {
        folder.join("pnpm-workspace.yaml").exists()
            || fs::read_text(&folder.join("package.json")).is_ok_and(|text| text.contains("\"workspaces\""))
    };
    if folder.ancestors().take_while(|it| it.starts_with(&target.project.checkout)).any(is_a_workspace) {
        return Ok(false);
    }
    let mut has_any = false;
    for link in links_in(&installed) {
        let Ok(name) = link.strip_prefix(&installed) else { continue };
        let source = link.canonicalize().ok().filter(|source| !source.iter().any(|part| part == "node_modules"));
        let relative = source.and_then(|source| target.checkouts.locate(&source));
        if let Some(relative) = relative.filter(|_| !manifest.contains(&format!("\"{}\":", name.display()))) {
            fs::link(&target.top.join(relative), &own_links.join(name))?;
            has_any = true;
        }
    }
    Ok(has_any)
}

/// Returns the symbolic links in `folder`, and in its subfolders for npm's scopes.
fn links_in(folder: &Path) -> Vec<PathBuf> {
    let mut links = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            links.push(entry.path());
        } else if entry.file_name().as_encoded_bytes().starts_with(b"@") {
            links.extend(links_in(&entry.path()));
        }
    }
    links
}
