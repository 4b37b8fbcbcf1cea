//! Running the repository's git hooks in the sandbox, and reporting their refusal of a commit.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use confine::CommitGate;
use evidence::{Checker, is_manifest, missing_program};
use fabric::Authorship;
use git::{Git, HookRunner, Launcher};
use sys::process::CapturedOutput;
use sys::{Error, ErrorCode, Result};

use crate::Gateway;

const REFUSED: &str =
    "lyx has not taken the commit: a hook has added a secret, a link out of the project, or bulk to it.";

/// The runner that confines a repository's git hooks as a check is confined, since they may run an agent's code. What
/// the hooks commit must pass the commit gate.
struct EnclosedHooks {
    checker: Checker,
    gate: CommitGate,
}

impl fmt::Debug for EnclosedHooks {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("EnclosedHooks")
    }
}

impl HookRunner for EnclosedHooks {
    fn enclose(
        &self,
        checkout: &Git,
        run: &mut dyn FnMut(Launcher) -> Result<CapturedOutput>,
    ) -> Result<CapturedOutput> {
        let confinement = self.checker.enclose_hooks(checkout)?;
        let output = match run(confinement.launcher.clone()) {
            Ok(output) => output,
            Err(error) => return confinement.discard_git_directory().and(Err(error)),
        };
        let taken = confinement.take_back(&self.gate)?;
        let stderr = self.gate.secrets.redact(&output.stderr).into_owned();
        match confine::failure_to_start(&stderr).filter(|_| output.code == 1) {
            Some(error) => Err(error),
            None if taken.is_refused => {
                Ok(CapturedOutput { code: 1, stderr: format!("{stderr}\n{REFUSED}"), ..output })
            }
            None => Ok(CapturedOutput { stderr, ..output }),
        }
    }
}

impl Gateway<'_> {
    /// Returns a copy of `checkout` whose git hooks run confined, as checks do.
    pub fn with_confined_hooks(&self, checkout: &Git) -> Result<Git> {
        Ok(checkout.clone().with_hook_runner(self.hook_runner()?))
    }

    /// Updates the checker and the worktree's hook runner with the user's secrets, the cards' paths and the commits as
    /// they are now.
    pub fn refresh_confinement(&mut self) -> Result<()> {
        self.checker.secrets = self.users_secrets();
        self.worktree.exclude_from_private_git_dirs()?;
        self.worktree.set_hook_host(self.hook_runner()?);
        Ok(())
    }

    fn hook_runner(&self) -> Result<Arc<dyn HookRunner>> {
        Ok(Arc::new(EnclosedHooks { checker: self.checker.clone(), gate: self.gate()? }))
    }

    /// Runs the `post-checkout` hook of a new worktree. What it makes there is litter, as a set-up command's is.
    pub(crate) fn run_checkout_hook(&mut self) -> Result<()> {
        if !self.git().is_checkout_hook_pending()? {
            return Ok(());
        }
        self.refresh_confinement()?;
        self.announce("running the post-checkout hook");
        self.worktree.begin_check()?;
        let result = self.git().run_checkout_hook();
        self.tidy_after_check(&Authorship::All).and(result)
    }

    /// Runs the commit hooks in the task's worktree, with nothing to commit. Returns the output of each one that fails.
    pub fn try_commit_hooks(&mut self) -> Result<Vec<String>> {
        if !self.git().has_commit_hooks()? {
            return Ok(Vec::new());
        }
        self.refresh_confinement()?;
        self.announce("trying the git hooks");
        self.worktree.begin_check()?;
        let refusals = self.git().try_commit_hooks();
        self.tidy_after_check(&Authorship::All).and(refusals)
    }

    /// Returns what an agent is told when a hook has refused the commit with this message, and has printed `said`.
    /// Fails instead if the hook lacks a program that the task has not removed, since no agent can mend that.
    pub fn hook_complaint(&self, message: &str, said: &str) -> Result<String> {
        if let Some(program) = missing_program(said).filter(|_| self.settings.is_audited) {
            let git = self.git();
            let mut changed = git.paths_changed(self.work().base(), &git.head()?)?;
            changed.extend(git.changes()?.into_iter().map(|change| change.path));
            // The refusal may come from a script of the task's own, which the hook has run.
            let is_involved = |path: &Path| is_manifest(path) || said.contains(&*path.to_string_lossy());
            if !changed.iter().any(|path| is_involved(path)) {
                let error = Error::new(
                    ErrorCode::MissingProgram,
                    format!("a git hook needs `{program}`, which is missing:\n{said}"),
                );
                return Err(Error { hints: self.remedies_for_missing(program)?, ..error });
            }
        }
        Ok(format!(
            "a git hook of the repository refused to commit the work as \"{}\". Mend what it reports; if it objects to \
             the message, add `subject: \"A better one\"` to your report's front matter. It said:\n{}",
            message.lines().next().unwrap_or_default(),
            sys::text::shorten_keeping_end(said, 8000),
        ))
    }
}
