//! Running lyx's own checks, and filing what they showed.

use evidence::{Checker, Claim, Job, Kind, Ran, Site, Slot, Suite};
use git::{Committed, Git};
use shed::{Flow, Halt, Stop};
use sys::clock::Timestamp;
use sys::{Interrupt, Result};

use crate::Gateway;
use crate::lanes::Arrival;

/// What a command is run for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    SetUp,
    Check,
    /// To see it fail.
    Trial,
    /// To keep what it changes.
    Edit,
}

/// A check, which in a lane runs on a thread of its own. `None` means that it was stopped.
pub(crate) trait Work: FnOnce(&Checker, &Slot, &Interrupt) -> Result<Option<Ran>> + Send + 'static {}

impl<T: FnOnce(&Checker, &Slot, &Interrupt) -> Result<Option<Ran>> + Send + 'static> Work for T {}

impl Gateway {
    /// Runs `command` on the task's commit, unless it has passed on that tree. Gives the failure, if any.
    pub fn check(&mut self, command: &str) -> Flow<Option<String>> {
        let git = self.worktree.git().clone();
        if self.has_passed(command, &git, Site::Task)? { Ok(None) } else { self.check_at(command, &git, Site::Task) }
    }

    /// [`Gateway::check`] with the operator's verify command. Without one, nothing fails.
    pub fn verify(&mut self) -> Flow<Option<String>> {
        self.terms.verify.clone().map_or(Ok(None), |command| self.check(&command))
    }

    /// As [`Gateway::verify`], with the fast command if there is one.
    pub fn verify_fast(&mut self) -> Flow<Option<String>> {
        match self.terms.fast.clone() {
            Some(command) => self.check(&command),
            None => self.verify(),
        }
    }

    /// Whether the verify command has passed on the commit that the task started from.
    pub fn base_is_green(&self) -> Result<bool> {
        let Some(command) = self.terms.verify.clone() else { return Ok(true) };
        let subject = self.worktree.git().tree_of(&self.record.journal.base)?.to_string();
        Claim { kind: Kind::Check { command, site: Site::Task }, subject }.is_proven(&self.record.store)
    }

    /// Runs the set-up command in the task's worktree. Gives the failure, if any.
    pub fn set_up(&mut self) -> Flow<Option<String>> {
        let failure = self.set_up_at(&self.worktree.git().clone(), Site::Task)?;
        if self.terms.setup.is_some() && failure.is_none() {
            self.worktree.mark_set_up()?;
        }
        Ok(failure)
    }

    /// Sets up a worktree that Preflight has not seen: a fork's, or one that was checked out again.
    pub fn set_up_if_new(&mut self) -> Flow<()> {
        self.try_set_up_if_new()?.map_or(Ok(()), |failure| {
            let stop = Stop::because("the set-up command fails").with([failure]);
            Err(Halt::Waiting(stop.hint("to use another: lyx config evidence --set setup=CMD")))
        })
    }

    /// As [`Gateway::set_up_if_new`], for a lane or what lanes were joined into, where a card may be at fault.
    /// Gives the failure, if any.
    pub fn try_set_up_if_new(&mut self) -> Flow<Option<String>> {
        let journal = &self.record.journal;
        let has_uncommitted_work = journal.open.is_some() || journal.merging.is_some() || journal.has_refused_work;
        if self.worktree.is_set_up() || has_uncommitted_work { Ok(None) } else { self.set_up() }
    }

    /// Sets up and checks the commit that `dock`, a worktree where no agent works, has checked out.
    pub fn check_for_landing(&mut self, dock: &Git, commands: &[String]) -> Flow<Option<String>> {
        let mut is_set_up = false;
        for command in commands {
            if self.has_passed(command, dock, Site::Landing)? {
                continue;
            }
            if !std::mem::replace(&mut is_set_up, true)
                && let Some(failure) = self.set_up_at(dock, Site::Landing)?
            {
                return Ok(Some(failure));
            }
            if let Some(failure) = self.check_at(command, dock, Site::Landing)? {
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }

    /// Runs a command that may change the code, and commits that if it passes. Gives the failure, if any.
    pub fn edit_by(&mut self, command: &str, message: &str) -> Flow<Option<String>> {
        let git = self.worktree.git().clone();
        let ran = self.run(command, &git, Site::Task, Purpose::Edit)?;
        let refusal = match ran.passed().then(|| self.worktree.commit(message)).transpose()? {
            Some(Committed::Rejected(said)) => Some(format!("a git hook refused what `{command}` changed:\n{said}")),
            _ => None,
        };
        self.tidy_after_check(None)?;
        self.record.journal.follow(&git, true)?;
        let (failure, row) = (failure(command, &ran).or(refusal), self.record.row().to_string());
        self.record.journal.check_failed |= failure.is_some();
        self.record.attest(check_claim(&git, command, Site::Task)?, failure.is_none(), &row, Some(ran))?;
        Ok(failure)
    }

    /// Runs a command that is meant to fail, and files nothing.
    pub fn try_out(&mut self, command: &str, checkout: &Git, site: Site) -> Flow<Ran> {
        self.run(command, checkout, site, Purpose::Trial)
    }

    /// Gives the failure, if any.
    pub fn set_up_at(&mut self, checkout: &Git, site: Site) -> Flow<Option<String>> {
        let Some(command) = self.terms.setup.clone() else { return Ok(None) };
        Ok(failure(&command, &self.run(&command, checkout, site, Purpose::SetUp)?))
    }

    /// How the task's change deletes, skips or weakens existing tests.
    pub fn erosion(&self) -> Result<Vec<String>> {
        let (git, terms) = (self.worktree.git(), &self.terms);
        let commands: Vec<&str> = terms.verify.iter().chain(&terms.fast).map(String::as_str).collect();
        Ok(Suite::changed(git, &self.record.journal.base, &git.head()?, &terms.tests)?.erosion(&commands))
    }

    /// Takes back what a check did to tracked files, since a check is no author. What changed after `until` stays.
    pub(crate) fn tidy_after_check(&mut self, until: Option<Timestamp>) -> Result<()> {
        if let Some((reference, what)) = self.worktree.end_check(until)? {
            self.record.note(format!("a check changed {what}; that is set aside as {reference}"));
        }
        Ok(())
    }

    fn has_passed(&self, command: &str, checkout: &Git, site: Site) -> Result<bool> {
        let proof = check_claim(checkout, command, site)?.proof(&self.record.store)?;
        let Some(ran) = proof.and_then(|proof| proof.ran) else { return Ok(false) };
        let folder = &self.worktree.origin.folder_in(checkout.folder())?;
        Ok(ran.toolchain == self.tools.checker.toolchain(Job { command, checkout, folder, site, sets_up: false }))
    }

    fn check_at(&mut self, command: &str, checkout: &Git, site: Site) -> Flow<Option<String>> {
        let claim = check_claim(checkout, command, site)?;
        let ran = self.run(command, checkout, site, Purpose::Check)?;
        self.file(claim, command, ran)
    }

    /// A check on the task's commit that `work` makes, and that `command` would make by hand.
    pub(crate) fn run_by(&mut self, command: &str, work: impl Work) -> Flow<Ran> {
        self.perform(command, Site::Task, Purpose::Check, work)
    }

    /// Keeps that as evidence. Gives the failure, if any.
    pub(crate) fn file_check(&mut self, command: &str, ran: Ran) -> Flow<Option<String>> {
        self.file(check_claim(self.worktree.git(), command, Site::Task)?, command, ran)
    }

    fn file(&mut self, claim: Claim, command: &str, ran: Ran) -> Flow<Option<String>> {
        let (failure, row) = (failure(command, &ran), self.record.row().to_string());
        if !ran.passed() {
            let said =
                format!("`{}` failed:\n{}", sys::text::shorten(command, 60), sys::text::last_lines(&ran.output, 3));
            log::info!("{}", said.trim_end().trim_end_matches(':'));
            self.record.journal.check_failed = true;
        }
        if let Some(flake) = &ran.flaky {
            self.record.note_once(flake.describe(command));
        }
        self.record.attest(claim, ran.passed(), &row, Some(ran))?;
        Ok(failure)
    }

    fn run(&mut self, command: &str, checkout: &Git, site: Site, purpose: Purpose) -> Flow<Ran> {
        let (sets_up, top) = (purpose == Purpose::SetUp, checkout.folder());
        let folder = if sets_up { top.to_owned() } else { self.worktree.origin.folder_in(top)? };
        let reruns = if purpose == Purpose::Check { self.terms.reruns } else { 0 };
        let (text, checkout) = (command.to_owned(), checkout.clone());
        self.perform(command, site, purpose, move |checker, slot, interrupt| {
            checker.run(
                Job { command: &text, checkout: &checkout, folder: &folder, site, sets_up },
                reruns,
                slot,
                interrupt,
            )
        })
    }

    fn perform(&mut self, command: &str, site: Site, purpose: Purpose, work: impl Work) -> Flow<Ran> {
        let errand = (command.to_owned(), purpose == Purpose::SetUp);
        if let Some(ran) = self.lanes.has_run(&errand) {
            return Ok(ran);
        }
        if self.lanes.inside().is_some() {
            self.begin_run(command, site)?;
            let checker = self.tools.checker.clone();
            return self.lanes.fly(move |interrupt| {
                let ran = checker.in_turn(interrupt, |slot| work(&checker, slot, interrupt))?;
                Ok(Arrival::Check(errand, ran.map(Box::new)))
            });
        }
        let slot = self.tools.checker.slot(|| self.tools.control.boundary(&self.record))?;
        self.begin_run(command, site)?;
        let ran = work(&self.tools.checker, &slot, &self.tools.interrupt);
        drop(slot);
        if purpose != Purpose::Edit || !matches!(&ran, Ok(Some(ran)) if ran.passed()) {
            self.tidy_after_check(None)?;
        }
        ran?.ok_or(Halt::Paused)
    }

    fn begin_run(&mut self, command: &str, site: Site) -> Result<()> {
        if site == Site::Task {
            self.worktree.begin_check()?;
        }
        self.announce(&format!("running `{}`", sys::text::shorten(command.lines().next().unwrap_or_default(), 60)));
        Ok(())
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
