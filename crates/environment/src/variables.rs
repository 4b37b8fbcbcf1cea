//! Rewriting the variables that name a path in another checkout.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use sys::{Variables, fs};

use crate::{Mention, Target};

/// The variables that say where the user, their tools or their agent's client keep their own things.
const LEFT_ALONE: [&str; 10] =
    ["_", "CARGO_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "HOME", "OLDPWD", "PWD", "RUSTUP_HOME", "SHELL", "TMPDIR"];
const PREFIXES_LEFT_ALONE: [&str; 5] = ["GIT_", "LYX_", "TEMPORAL_", "TMUX", "XDG_"];

pub(crate) fn redirect(target: &Target<'_>, variables: &mut Variables) {
    for (name, value) in &target.machine.variables {
        let Some((name, value)) = name.to_str().zip(value.to_str()) else { continue };
        if LEFT_ALONE.contains(&name) || PREFIXES_LEFT_ALONE.iter().any(|prefix| name.starts_with(prefix)) {
            continue;
        }
        let redirected = if name == "PATH" { search_path(target, value) } else { text(target, value) };
        if redirected != value {
            variables.set(name, redirected);
        }
    }
}

/// Puts `folder` at the front of the list of folders in the variable `name`.
pub(crate) fn prepend(target: &Target<'_>, variables: &mut Variables, name: &str, folder: &Path) {
    let mut list = OsString::from(folder);
    if let Some(rest) = variables.value(target.machine, name) {
        list.extend([":".as_ref(), rest]);
    }
    variables.set(name, list);
}

/// A folder that the worktree lacks stays on the path behind its twin, since it may hold tools that git ignores.
fn search_path(target: &Target<'_>, value: &str) -> String {
    let mut folders = Vec::new();
    for folder in value.split(':') {
        let twin = text(target, folder);
        let is_still_needed = twin != folder && !Path::new(&twin).exists();
        folders.push(twin);
        folders.extend(is_still_needed.then(|| folder.to_owned()));
    }
    folders.join(":")
}

fn text(target: &Target<'_>, value: &str) -> String {
    let mut redirected = value.to_owned();
    for Mention { span, relative } in target.checkouts.mentions(value).into_iter().rev() {
        let theirs = Path::new(value.get(span.clone()).unwrap_or_default());
        let ours: PathBuf = target.top.join(&relative).components().collect();
        if fs::occupied(&ours) || may_hold_built_code(target, theirs) {
            redirected.replace_range(span, &ours.to_string_lossy());
        }
    }
    redirected
}

/// Says of a path that git does not track whether it may have been built from the user's code. A plain file, such as
/// a key or a certificate, is not; nor is all that lies in a home folder which is itself the checkout.
fn may_hold_built_code(target: &Target<'_>, path: &Path) -> bool {
    let is_home_checked_out = target.machine.home().is_some_and(|home| home.starts_with(&target.project.checkout));
    !is_home_checked_out && (path.is_dir() || fs::is_executable(path))
}
