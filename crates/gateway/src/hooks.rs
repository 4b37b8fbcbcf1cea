//! The repository's commit hooks: the environment that they get, and who hears of their refusal.

use std::path::Path;

use evidence::{is_manifest, missing_program};
use git::Git;
use sys::{Code, Error, Result};

use crate::Gateway;

impl Gateway {
    /// `checkout`, whose hooks see its own code as a check does.
    pub fn with_hook_environment(&self, checkout: &Git) -> Result<Git> {
        Ok(checkout.clone().with_hook_variables(self.tools.checker.environment(checkout)?.variables))
    }

    /// Gives the hooks of the task's worktree its environment as that is now.
    pub fn renew_hook_environment(&mut self) -> Result<()> {
        let environment = self.tools.checker.environment(self.worktree.git())?;
        self.worktree.set_hook_variables(environment.variables);
        Ok(())
    }

    /// Runs the hooks in the task's worktree, with nothing to commit. Gives the words of each one that fails.
    pub fn try_commit_hooks(&mut self) -> Result<Vec<String>> {
        if !self.worktree.git().has_commit_hooks()? {
            return Ok(Vec::new());
        }
        self.renew_hook_environment()?;
        self.announce("trying the git hooks");
        self.worktree.begin_check()?;
        let refusals = self.worktree.git().try_commit_hooks();
        self.tidy_after_check(None).and(refusals)
    }

    /// What an agent is told when a hook has refused the commit with this message. It is an error, and goes to no
    /// agent, if the hook lacks a program that the task has not taken away.
    pub fn hook_complaint(&self, message: &str, said: &str) -> Result<String> {
        if let Some(program) = missing_program(said).filter(|_| self.terms.is_audited) {
            let git = self.worktree.git();
            let mut changed = git.paths_changed(&self.record.journal.base, &git.head()?)?;
            changed.extend(git.changes()?.into_iter().map(|change| change.path));
            // The refusal may come from a script of the task's own, which the hook has run.
            let is_involved = |path: &Path| is_manifest(path) || said.contains(&*path.to_string_lossy());
            if !changed.iter().any(|path| is_involved(path)) {
                let error = Error::new(
                    Code::MissingProgram,
                    format!("a git hook needs `{program}`, which is missing:\n{said}"),
                );
                return Err(Error { hints: self.remedies_for_missing(program)?, ..error });
            }
        }
        Ok(format!(
            "a git hook of the repository refused to commit the work as \"{}\". Mend what it reports; if it objects to \
             the message, add `subject: \"A better one\"` to your report's front matter. It said:\n{}",
            message.lines().next().unwrap_or_default(),
            sys::text::ending(said, 8000),
        ))
    }
}
