//! The repository's hooks: which there are, and running them where they can do no harm.

use std::ffi::{OsStr, OsString};
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use sys::process::{self, Captured};
use sys::{Result, Variables, fs};

use crate::Git;

/// The hooks that decide what a commit holds.
pub(crate) const SHAPING_HOOKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];
/// The others that lyx's commands can fire. From git 2.54 on they may stand in the config, past `core.hooksPath`.
pub(crate) const OTHER_HOOKS: [&str; 7] = [
    "post-checkout",
    "post-commit",
    "post-index-change",
    "post-merge",
    "post-rewrite",
    "pre-merge-commit",
    "reference-transaction",
];
/// How the names begin of all hooks that a command in a checkout can fire, by githooks(5).
const HOOK_NAMES: [&str; 6] =
    ["applypatch-msg", "commit-msg", "post-", "pre-", "prepare-commit-msg", "reference-transaction"];
/// The file, among a new worktree's own git files, that says that its `post-checkout` hook has not run.
pub(crate) const OWES_CHECKOUT_HOOK: &str = "lyx-owes-checkout-hook";

/// Whoever runs a checkout's hooks apart from the user's repository and files.
pub trait HookHost: Debug + Send + Sync {
    /// Calls `run` with the way to start git there, and then takes back what that git has committed.
    fn enclose(&self, checkout: &Git, run: &mut dyn FnMut(Launcher) -> Result<Captured>) -> Result<Captured>;
}

/// How a program is started.
#[derive(Debug, Clone, Default)]
pub struct Launcher {
    /// The words that stand before the program's own, such as a sandbox's.
    pub prefix: Vec<OsString>,
    pub variables: Variables,
    /// Whether the program is to find an [`crate::OwnGit`] in the checkout.
    pub has_own_git: bool,
}

impl Launcher {
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut words = self.prefix.iter().map(OsString::as_os_str).chain([program.as_ref()]);
        let mut command = process::command(words.next().unwrap_or_default());
        self.variables.apply_to(command.args(words));
        command
    }
}

impl Git {
    /// This git, whose commits have `host` run their hooks.
    #[must_use]
    pub fn with_hook_host(mut self, host: Arc<dyn HookHost>) -> Self {
        self.hook_host = Some(host);
        self
    }

    /// Whether a commit here may run a hook that can refuse it.
    pub fn has_commit_hooks(&self) -> Result<bool> {
        self.has_any_of(&SHAPING_HOOKS)
    }

    /// Runs the hooks that can refuse a commit, with nothing staged. Gives the words of each one that fails.
    pub fn try_commit_hooks(&self) -> Result<Vec<String>> {
        // The hook may write to the message, so that lies among the files which it can change.
        let script = r#"!file=$(git rev-parse --git-path COMMIT_EDITMSG) && echo 'chore: try the hooks' >"$file" &&
            git hook run --ignore-missing commit-msg -- "$file""#;
        let alias = format!("alias.try-commit-msg={script}");
        let outputs = [
            self.run_hook(["hook", "run", "--ignore-missing", "pre-commit"])?,
            self.run_hook(["-c", &alias, "try-commit-msg"])?,
        ];
        Ok(outputs.into_iter().filter(|output| output.code != 0).map(|output| output.stderr).collect())
    }

    /// Whether this is a new worktree whose `post-checkout` hook has yet to run.
    pub fn owes_checkout_hook(&self) -> Result<bool> {
        Ok(self.private_path(OWES_CHECKOUT_HOOK)?.exists() && self.has_any_of(&["post-checkout"])?)
    }

    /// Whether any worktree of this repository may have a `post-checkout` hook.
    pub fn may_have_checkout_hook(&self) -> Result<bool> {
        // A folder that the config names may differ between worktrees, and so may what the config includes.
        let is_configured = !self.settings(&[], r"^(core\.hookspath|hook\..*\.event|includeif\..*)$")?.is_empty();
        Ok(is_configured || is_hook(&self.location()?.common.join("hooks/post-checkout")))
    }

    /// Runs the `post-checkout` hook as `git worktree add` would have, if it is owed.
    pub fn run_checkout_hook(&self) -> Result<()> {
        if !self.owes_checkout_hook()? {
            return Ok(());
        }
        let head = self.head()?.0;
        let none = "0".repeat(head.len());
        let output = self.run_hook(["hook", "run", "--ignore-missing", "post-checkout", "--", &none, &head, "1"])?;
        if output.code != 0 {
            return Err(self.call(["hook"]).failure(&format!("the post-checkout hook has failed\n{}", output.stderr)));
        }
        fs::remove_file(&self.private_path(OWES_CHECKOUT_HOOK)?)
    }

    /// Calls `work` with a git that runs the hooks.
    pub(crate) fn with_hooks(&self, work: impl Fn(&Self) -> Result<Captured>) -> Result<Captured> {
        match &self.hook_host {
            None => work(&self.with_hooks_through(Launcher::default())),
            Some(_) if !self.has_any_of(&[&SHAPING_HOOKS[..], &OTHER_HOOKS].concat())? => {
                work(&self.clone().without_hooks())
            }
            Some(host) => host.enclose(self, &mut |launcher| work(&self.with_hooks_through(launcher))),
        }
    }

    /// It is relative where the config has it so, and then starts at the top of the checkout.
    pub(crate) fn hooks_folder(&self) -> Result<PathBuf> {
        self.call(["rev-parse", "--git-path", "hooks"]).line().map(PathBuf::from)
    }

    fn has_any_of(&self, hooks: &[&str]) -> Result<bool> {
        let configured = self.settings(&[], r"^(core\.hookspath|hook\..*\.event)$")?;
        let folder = match configured.contains_key("core.hookspath") {
            true => self.folder().join(self.hooks_folder()?),
            false => self.location()?.common.join("hooks"),
        };
        let is_in_the_config = configured.keys().any(|key| key.starts_with("hook."));
        Ok(is_in_the_config || hooks.iter().any(|hook| is_hook(&folder.join(hook))))
    }

    /// Git passes the hook's own exit code on.
    fn run_hook<const N: usize>(&self, words: [&str; N]) -> Result<Captured> {
        self.with_hooks(|git| git.call(words).expecting(&Vec::from_iter(0..=255)))
    }
}

pub(crate) fn is_hook(file: &Path) -> bool {
    let is_named_as_one = HOOK_NAMES.iter().any(|start| fs::name_of(file).starts_with(start));
    is_named_as_one && file.extension().is_none() && file.is_file() && fs::is_executable(file)
}

/// The settings with which no hook runs.
pub(crate) fn switched_off() -> impl Iterator<Item = String> {
    let events = SHAPING_HOOKS.into_iter().chain(OTHER_HOOKS).map(|hook| format!("hook.{hook}.enabled=false"));
    events.chain(["core.hooksPath=/dev/null".to_owned()])
}
