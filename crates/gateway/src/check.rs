//! Running lyx's own checks, and filing what they showed.

use std::path::Path;

use evidence::{Claim, Kind, Ran, Site};
use git::Git;
use shed::{Flow, Halt, Stop};
use sys::Result;
use sys::clock::Timestamp;

use crate::Gateway;

impl Gateway {
    /// Runs `command` on the task's commit, unless it has passed on that tree. Gives the failure, if any.
    pub fn check(&mut self, command: &str) -> Flow<Option<String>> {
        let claim = check_claim(self.worktree.git(), command, Site::Task)?;
        if claim.is_proven(&self.record.store)? {
            return Ok(None);
        }
        let ran = self.run_in_worktree(command, &self.worktree.origin.folder_in(self.worktree.folder())?)?;
        Ok(self.file(claim, command, ran)?)
    }

    /// [`Gateway::check`] with the operator's verify command. Without one, nothing fails.
    pub fn verify(&mut self) -> Flow<Option<String>> {
        self.terms.verify.clone().map_or(Ok(None), |command| self.check(&command))
    }

    /// Whether the verify command has passed on the commit that the task started from.
    pub fn base_is_green(&self) -> Result<bool> {
        let Some(command) = self.terms.verify.clone() else { return Ok(true) };
        let subject = self.worktree.git().tree_of(&self.record.journal.base)?.to_string();
        Claim { kind: Kind::Check { command, site: Site::Task }, subject }.is_proven(&self.record.store)
    }

    /// Runs the set-up command in the task's worktree. Gives the failure, if any.
    pub fn set_up(&mut self) -> Flow<Option<String>> {
        let Some(command) = self.terms.setup.clone() else { return Ok(None) };
        let top = self.worktree.folder().to_owned();
        let ran = self.run_in_worktree(&command, &top)?;
        if ran.passed() {
            self.worktree.mark_set_up()?;
        }
        Ok(failure(&command, &ran))
    }

    /// Sets up a worktree that Preflight has not seen: a fork's, or one that was checked out again.
    pub fn set_up_if_new(&mut self) -> Flow<()> {
        let journal = &self.record.journal;
        let has_uncommitted_work = journal.open.is_some() || journal.merging.is_some() || journal.has_refused_work;
        if self.worktree.is_set_up() || has_uncommitted_work {
            return Ok(());
        }
        self.set_up()?.map_or(Ok(()), |failure| {
            let stop = Stop::because("the set-up command fails").with([failure]);
            Err(Halt::Waiting(stop.hint("to use another: lyx config evidence --set setup=CMD")))
        })
    }

    /// Sets up and verifies the commit that `dock`, a worktree where no agent works, has checked out.
    pub fn verify_for_landing(&mut self, dock: &Git) -> Flow<Option<String>> {
        let Some(command) = self.terms.verify.clone() else { return Ok(None) };
        let claim = check_claim(dock, &command, Site::Landing)?;
        if claim.is_proven(&self.record.store)? {
            return Ok(None);
        }
        if let Some(setup) = &self.terms.setup
            && let Some(failure) = failure(setup, &self.run(setup, dock.folder())?)
        {
            return Ok(Some(failure));
        }
        let ran = self.run(&command, &self.worktree.origin.folder_in(dock.folder())?)?;
        Ok(self.file(claim, &command, ran)?)
    }

    fn run_in_worktree(&mut self, command: &str, folder: &Path) -> Flow<Ran> {
        self.worktree.begin_check()?;
        let ran = self.run(command, folder);
        self.tidy_after_check(None)?;
        ran
    }

    /// Takes back what a check did to tracked files, since a check is no author. What changed after `until` stays.
    pub(crate) fn tidy_after_check(&mut self, until: Option<Timestamp>) -> Result<()> {
        if let Some((reference, what)) = self.worktree.end_check(until)? {
            self.record.note(format!("a check changed {what}; that is set aside as {reference}"));
        }
        Ok(())
    }

    fn run(&self, command: &str, folder: &Path) -> Flow<Ran> {
        self.announce(&format!("running `{}`", sys::text::shorten(command.lines().next().unwrap_or_default(), 60)));
        self.tools.checker.run(command, folder, &self.tools.interrupt)?.ok_or(Halt::Paused)
    }

    fn file(&mut self, claim: Claim, command: &str, ran: Ran) -> Result<Option<String>> {
        let (failure, row) = (failure(command, &ran), self.record.row().to_string());
        if !ran.passed() {
            let said =
                format!("`{}` failed:\n{}", sys::text::shorten(command, 60), sys::text::last_lines(&ran.output, 3));
            log::info!("{}", said.trim_end().trim_end_matches(':'));
            self.record.journal.check_failed = true;
        }
        self.record.attest(claim, ran.passed(), &row, Some(ran))?;
        Ok(failure)
    }
}

fn check_claim(checkout: &Git, command: &str, site: Site) -> Result<Claim> {
    Ok(Claim {
        kind: Kind::Check { command: command.to_owned(), site },
        subject: checkout.tree_of(&checkout.head()?)?.to_string(),
    })
}

fn failure(command: &str, ran: &Ran) -> Option<String> {
    (!ran.passed()).then(|| ran.describe(command))
}
