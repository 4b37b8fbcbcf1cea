//! The names of git's hooks, and the settings that disable them.

use std::path::Path;

use sys::fs;

/// The hooks that can change or refuse a commit.
pub(crate) const COMMIT_HOOKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];
/// The other hooks that lyx's git commands can fire. From git 2.54 on, a hook may be defined in the config, where
/// `core.hooksPath` does not disable it.
pub(crate) const OTHER_HOOKS: [&str; 7] = [
    "post-checkout",
    "post-commit",
    "post-index-change",
    "post-merge",
    "post-rewrite",
    "pre-merge-commit",
    "reference-transaction",
];
/// The prefixes of the names of all hooks that a command in a checkout can fire, according to githooks(5).
const HOOK_NAME_PREFIXES: [&str; 6] =
    ["applypatch-msg", "commit-msg", "post-", "pre-", "prepare-commit-msg", "reference-transaction"];

/// Returns whether `file` is an executable file with the name of a hook.
pub(crate) fn is_hook(file: &Path) -> bool {
    let is_named_as_one = HOOK_NAME_PREFIXES.iter().any(|start| fs::name_of(file).starts_with(start));
    is_named_as_one && file.extension().is_none() && file.is_file() && fs::is_executable(file)
}

/// Returns the `KEY=VALUE` settings, for `git -c`, that disable all hooks.
pub(crate) fn settings_disabling_hooks() -> impl Iterator<Item = String> {
    let events = COMMIT_HOOKS.into_iter().chain(OTHER_HOOKS).map(|hook| format!("hook.{hook}.enabled=false"));
    events.chain(["core.hooksPath=/dev/null".to_owned()])
}
