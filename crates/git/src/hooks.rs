//! Finding out which git hooks a repository has, and running them where they can do no harm.

use std::ffi::{OsStr, OsString};
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use sys::process::{self, CapturedOutput};
use sys::{EnvChanges, Result, fs};

use crate::Git;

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
/// The marker file, in a new worktree's git directory, which says that its `post-checkout` hook has not run.
pub(crate) const CHECKOUT_HOOK_PENDING: &str = "lyx-owes-checkout-hook";

/// A provider of an isolated environment, such as a sandbox, for git commands that fire a checkout's hooks. It keeps
/// the hooks away from the user's repository and files.
pub trait HookRunner: Debug + Send + Sync {
    /// Calls `run` with a [`Launcher`] that starts git in the isolated environment, and then imports what that git has
    /// committed into `checkout`. Returns the output of `run`.
    fn enclose(
        &self,
        checkout: &Git,
        run: &mut dyn FnMut(Launcher) -> Result<CapturedOutput>,
    ) -> Result<CapturedOutput>;
}

/// The command prefix and the environment variables with which to start a program, for example inside a sandbox.
#[derive(Debug, Clone, Default)]
pub struct Launcher {
    /// The program and arguments that come before the program's own, such as a sandbox's command line.
    pub prefix: Vec<OsString>,
    /// The changes to the program's environment.
    pub variables: EnvChanges,
    /// Whether the program's git is to use an [`crate::IsolatedGitDir`] instead of the checkout's real git directory.
    pub has_isolated_git_dir: bool,
}

impl Launcher {
    /// Returns a command that starts `program` behind the prefix, with the variables applied.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut words = self.prefix.iter().map(OsString::as_os_str).chain([program.as_ref()]);
        let mut command = process::command(words.next().unwrap_or_default());
        self.variables.apply_to(command.args(words));
        command
    }
}

impl Git {
    /// Returns this `Git`, changed so that `runner` runs the hooks of its commits.
    #[must_use]
    pub fn with_hook_runner(mut self, runner: Arc<dyn HookRunner>) -> Self {
        self.hook_runner = Some(runner);
        self
    }

    /// Returns whether a commit in this checkout may run a hook that can refuse it.
    pub fn has_commit_hooks(&self) -> Result<bool> {
        self.has_any_of(&COMMIT_HOOKS)
    }

    /// Runs the `pre-commit` and `commit-msg` hooks, with nothing staged. Returns the stderr of each one that fails.
    pub fn try_commit_hooks(&self) -> Result<Vec<String>> {
        // The hook may write to the message file, so that file lies in the git directory, which the hook can write.
        let script = r#"!file=$(git rev-parse --git-path COMMIT_EDITMSG) && echo 'chore: try the hooks' >"$file" &&
            git hook run --ignore-missing commit-msg -- "$file""#;
        let alias = format!("alias.try-commit-msg={script}");
        let outputs = [
            self.run_hook(["hook", "run", "--ignore-missing", "pre-commit"])?,
            self.run_hook(["-c", &alias, "try-commit-msg"])?,
        ];
        Ok(outputs.into_iter().filter(|output| output.code != 0).map(|output| output.stderr).collect())
    }

    /// Returns whether this is a new worktree whose `post-checkout` hook has yet to run.
    pub fn is_checkout_hook_pending(&self) -> Result<bool> {
        Ok(self.private_path(CHECKOUT_HOOK_PENDING)?.exists() && self.has_any_of(&["post-checkout"])?)
    }

    /// Returns whether any worktree of this repository may have a `post-checkout` hook.
    pub fn may_have_checkout_hook(&self) -> Result<bool> {
        // A folder that the config names may differ between worktrees, and so may what the config includes.
        let is_configured = !self.settings(&[], r"^(core\.hookspath|hook\..*\.event|includeif\..*)$")?.is_empty();
        Ok(is_configured || is_hook(&self.git_dirs()?.common.join("hooks/post-checkout")))
    }

    /// Runs the `post-checkout` hook as `git worktree add` would have, if it is still pending.
    pub fn run_checkout_hook(&self) -> Result<()> {
        if !self.is_checkout_hook_pending()? {
            return Ok(());
        }
        let head = self.head()?.0;
        let none = "0".repeat(head.len());
        let output = self.run_hook(["hook", "run", "--ignore-missing", "post-checkout", "--", &none, &head, "1"])?;
        if output.code != 0 {
            return Err(self.call(["hook"]).failure(&format!("the post-checkout hook has failed\n{}", output.stderr)));
        }
        fs::remove_file(&self.private_path(CHECKOUT_HOOK_PENDING)?)
    }

    /// Calls `work` with a `Git` that runs the repository's hooks, through the [`HookRunner`] if there is one.
    pub(crate) fn with_hooks(&self, work: impl Fn(&Self) -> Result<CapturedOutput>) -> Result<CapturedOutput> {
        match &self.hook_runner {
            None => work(&self.with_hooks_through(Launcher::default())),
            Some(_) if !self.has_any_of(&[&COMMIT_HOOKS[..], &OTHER_HOOKS].concat())? => {
                work(&self.clone().without_hooks())
            }
            Some(runner) => runner.enclose(self, &mut |launcher| work(&self.with_hooks_through(launcher))),
        }
    }

    /// Returns the folder in which git looks for hooks. A relative path starts at the top of the checkout.
    pub(crate) fn hooks_folder(&self) -> Result<PathBuf> {
        self.call(["rev-parse", "--git-path", "hooks"]).line().map(PathBuf::from)
    }

    /// Returns whether one of `hooks` is installed. Any hook that is defined in the config counts as one of them.
    fn has_any_of(&self, hooks: &[&str]) -> Result<bool> {
        let configured = self.settings(&[], r"^(core\.hookspath|hook\..*\.event)$")?;
        let folder = match configured.contains_key("core.hookspath") {
            true => self.folder().join(self.hooks_folder()?),
            false => self.git_dirs()?.common.join("hooks"),
        };
        let is_in_the_config = configured.keys().any(|key| key.starts_with("hook."));
        Ok(is_in_the_config || hooks.iter().any(|hook| is_hook(&folder.join(hook))))
    }

    /// Runs a git command that fires a hook. No exit code is an error, since git passes on the hook's own.
    fn run_hook<const N: usize>(&self, words: [&str; N]) -> Result<CapturedOutput> {
        self.with_hooks(|git| git.call(words).expecting(&Vec::from_iter(0..=255)))
    }
}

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
