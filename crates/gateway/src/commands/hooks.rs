//! The repository's hooks: the enclosure that they run in, and who hears of their refusal.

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

/// Runs hooks as a check is run, since they may run an agent's code. What they commit crosses the gate.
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
        let enclosure = self.checker.enclose_hooks(checkout)?;
        let output = match run(enclosure.launcher.clone()) {
            Ok(output) => output,
            Err(error) => return enclosure.discard_git_directory().and(Err(error)),
        };
        let taken = enclosure.take_back(&self.gate)?;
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
    /// `checkout`, whose hooks run in an enclosure.
    pub fn with_enclosed_hooks(&self, checkout: &Git) -> Result<Git> {
        Ok(checkout.clone().with_hook_runner(self.hook_host()?))
    }

    /// Has the checks and the worktree's hooks go by the user's secrets, the cards and the commits as they are now.
    pub fn renew_boundary(&mut self) -> Result<()> {
        self.checker.secrets = self.users_secrets();
        self.worktree.exclude_from_private_git_dirs()?;
        self.worktree.set_hook_host(self.hook_host()?);
        Ok(())
    }

    fn hook_host(&self) -> Result<Arc<dyn HookRunner>> {
        Ok(Arc::new(EnclosedHooks { checker: self.checker.clone(), gate: self.gate()? }))
    }

    /// Runs the `post-checkout` hook of a new worktree. What it makes there is litter, as a set-up command's is.
    pub(crate) fn run_checkout_hook(&mut self) -> Result<()> {
        if !self.git().is_checkout_hook_pending()? {
            return Ok(());
        }
        self.renew_boundary()?;
        self.announce("running the post-checkout hook");
        self.worktree.begin_check()?;
        let ran = self.git().run_checkout_hook();
        self.tidy_after_check(&Authorship::All).and(ran)
    }

    /// Runs the hooks in the task's worktree, with nothing to commit. Gives the words of each one that fails.
    pub fn try_commit_hooks(&mut self) -> Result<Vec<String>> {
        if !self.git().has_commit_hooks()? {
            return Ok(Vec::new());
        }
        self.renew_boundary()?;
        self.announce("trying the git hooks");
        self.worktree.begin_check()?;
        let refusals = self.git().try_commit_hooks();
        self.tidy_after_check(&Authorship::All).and(refusals)
    }

    /// What an agent is told when a hook has refused the commit with this message. It is an error, and goes to no
    /// agent, if the hook lacks a program that the task has not taken away.
    pub fn hook_complaint(&self, message: &str, said: &str) -> Result<String> {
        if let Some(program) = missing_program(said).filter(|_| self.terms.is_audited) {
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
