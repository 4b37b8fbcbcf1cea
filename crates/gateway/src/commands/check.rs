//! Running lyx's own checks, and filing what they showed.

use evidence::{
    CheckJob, CheckJobKind, CheckLocation, Checker, CommandResult, EvidenceKey, EvidenceKind, TestChanges, TestSlot,
};
use fabric::Authorship;
use git::{CommitId, CommitOutcome, Git};
use shed::{Flow, Halt};
use sys::{Error, ErrorCode, Interrupt, Result};

use crate::Gateway;
use crate::lane_state::{CommandKey, WaitResult};

/// What a command is run for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    SetUp,
    Check,
    /// To see it fail.
    Trial,
    /// To keep what it changes.
    Edit,
}

/// A check, which in a lane runs on a thread of its own. `None` means that it was stopped.
pub trait CheckWork: FnOnce(&Checker, &TestSlot, &Interrupt) -> Result<Option<CommandResult>> + Send + 'static {}

impl<T: FnOnce(&Checker, &TestSlot, &Interrupt) -> Result<Option<CommandResult>> + Send + 'static> CheckWork for T {}

impl Gateway<'_> {
    /// Runs `command` on the task's commit, unless it has passed on that tree. Gives the failure, if any.
    pub fn check(&mut self, command: &str) -> Flow<Option<String>> {
        let git = self.git().clone();
        if self.has_passed(command, &git.head()?, &git, CheckLocation::Task)? {
            return Ok(None);
        }
        match self.set_up_if_stale()? {
            Some(failure) => Ok(Some(failure)),
            None => self.check_at(command, &git, CheckLocation::Task),
        }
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

    /// The last run of `command` on the files of `commit`. Where it has run in a clean checkout, only that counts.
    pub fn last_run(&self, command: &str, commit: &CommitId) -> Result<Option<CommandResult>> {
        let at = |site| check_claim(self.git(), commit, command, site)?.evidence(self.weft());
        Ok(at(CheckLocation::Landing)?.or(at(CheckLocation::Task)?).and_then(|evidence| evidence.ran))
    }

    /// The last run of the verify command on the commit that the task started from.
    pub fn verify_on_the_base(&self) -> Result<Option<CommandResult>> {
        self.terms.verify.as_ref().map_or(Ok(None), |command| self.last_run(command, self.work().base()))
    }

    /// Runs a command that may change the code, and commits that if it passes. Gives the failure, if any.
    pub fn edit_by(&mut self, command: &str, message: &str) -> Flow<Option<String>> {
        let git = self.git().clone();
        let ran = self.run(command, &git, CheckLocation::Task, Purpose::Edit)?;
        let complaints = self.hold_back(&self.services.scratch.clone())?;
        self.renew_boundary()?;
        let refusal = match ran.passed().then(|| self.worktree.commit(message)).transpose()? {
            Some(CommitOutcome::Rejected(said)) => {
                Some(format!("a git hook refused what `{command}` changed:\n{said}"))
            }
            _ => complaints.into_iter().next(),
        };
        self.tidy_after_check(&Authorship::All)?;
        self.follow_worktree(true)?;
        let failure = failure(command, &ran).or(refusal);
        if failure.is_some() {
            self.work_mut().mark_check_failed();
        }
        self.attest(check_claim(&git, &git.head()?, command, CheckLocation::Task)?, failure.is_none(), Some(ran))?;
        Ok(failure)
    }

    /// Runs a command that is meant to fail, and files nothing.
    pub fn try_out(&mut self, command: &str, checkout: &Git, site: CheckLocation) -> Flow<CommandResult> {
        self.run(command, checkout, site, Purpose::Trial)
    }

    /// How the task's change deletes, skips or weakens existing tests.
    pub fn erosion(&self) -> Result<Vec<String>> {
        let git = self.git();
        let terms = &self.terms;
        let commands: Vec<&str> = terms.verify.iter().chain(&terms.fast).map(String::as_str).collect();
        Ok(TestChanges::between(git, self.work().base(), &git.head()?, &terms.tests)?
            .describe_weakened_tests(&commands))
    }

    /// Takes back what a check did to tracked files, since a check is no author.
    pub(crate) fn tidy_after_check(&mut self, authorship: &Authorship) -> Result<()> {
        if let Some((reference, what)) = self.worktree.end_check(authorship)? {
            self.journal_mut().note(format!("a check changed {what}; that is set aside as {reference}"));
        }
        Ok(())
    }

    /// Whether `command` has passed on the files of `commit` at this site, with the programs that `checkout` has now.
    pub fn has_passed(&self, command: &str, commit: &CommitId, checkout: &Git, site: CheckLocation) -> Result<bool> {
        let proof = check_claim(checkout, commit, command, site)?.passing_evidence(self.weft())?;
        let Some(ran) = proof.and_then(|proof| proof.ran) else { return Ok(false) };
        let folder = &checkout.folder().join(&self.worktree.origin.folder);
        Ok(ran.toolchain
            == self.checker.toolchain_hash(CheckJob { command, checkout, folder, site, kind: CheckJobKind::Check }))
    }

    /// Runs `command` on the commit that `checkout` is at, and files the evidence. Gives the failure, if any.
    pub fn check_at(&mut self, command: &str, checkout: &Git, site: CheckLocation) -> Flow<Option<String>> {
        let head = checkout.head()?;
        let claim = check_claim(checkout, &head, command, site)?;
        let ran = self.run(command, checkout, site, Purpose::Check)?;
        self.require_runner(command, &ran, &head)?;
        self.file(claim, command, ran)
    }

    /// Fails the run if the operator's command lacks one of its programs on a change that has not taken that away.
    fn require_runner(&self, command: &str, ran: &CommandResult, commit: &CommitId) -> Result<()> {
        let is_the_operators = [&self.terms.verify, &self.terms.fast].iter().any(|it| it.as_deref() == Some(command));
        let base = self.work().base();
        let git = self.git();
        let Some(program) = ran.missing_runner(command).filter(|_| is_the_operators && self.terms.is_audited) else {
            return Ok(());
        };
        // On the base, Preflight says so itself.
        if git.tree_of(commit)? == git.tree_of(base)? || self.changes_a_manifest(base, commit)? {
            return Ok(());
        }
        let error = Error::new(ErrorCode::MissingProgram, format!("`{command}` needs `{program}`, which is missing"));
        Err(Error { hints: self.remedies_for_missing(program)?, ..error })
    }

    /// A check on the task's commit that `work` makes, and that `command` would make by hand.
    pub fn run_by(&mut self, command: &str, work: impl CheckWork) -> Flow<CommandResult> {
        self.perform(command, CheckLocation::Task, Purpose::Check, work)
    }

    /// Keeps that as evidence. Gives the failure, if any.
    pub fn file_check(&mut self, command: &str, ran: CommandResult) -> Flow<Option<String>> {
        let git = self.git();
        self.file(check_claim(git, &git.head()?, command, CheckLocation::Task)?, command, ran)
    }

    fn file(&mut self, claim: EvidenceKey, command: &str, ran: CommandResult) -> Flow<Option<String>> {
        let failure = failure(command, &ran);
        if !ran.passed() {
            let said =
                format!("`{}` failed:\n{}", sys::text::shorten(command, 60), sys::text::last_lines(&ran.output, 3));
            log::info!("{}", said.trim_end().trim_end_matches(':'));
            self.work_mut().mark_check_failed();
        }
        if let Some(flake) = &ran.flaky {
            self.journal_mut().note_once(flake.describe(command));
        }
        self.attest(claim, ran.passed(), Some(ran))?;
        Ok(failure)
    }

    pub(crate) fn run(
        &mut self,
        command: &str,
        checkout: &Git,
        site: CheckLocation,
        purpose: Purpose,
    ) -> Flow<CommandResult> {
        let top = checkout.folder();
        let kind = if purpose == Purpose::SetUp { self.kind_of_set_up(checkout)? } else { CheckJobKind::Check };
        let folder = if kind == CheckJobKind::Check { self.worktree.origin.folder_in(top)? } else { top.to_owned() };
        let reruns = if purpose == Purpose::Check { self.terms.reruns } else { 0 };
        let text = command.to_owned();
        let checkout = checkout.clone();
        self.perform(command, site, purpose, move |checker, slot, interrupt| {
            checker.run(
                CheckJob { command: &text, checkout: &checkout, folder: &folder, site, kind },
                reruns,
                slot,
                interrupt,
            )
        })
    }

    fn perform(
        &mut self,
        command: &str,
        site: CheckLocation,
        purpose: Purpose,
        work: impl CheckWork,
    ) -> Flow<CommandResult> {
        let key = CommandKey { command: command.to_owned(), is_set_up: purpose == Purpose::SetUp };
        if let Some(ran) = self.lane.as_ref().and_then(|lane| lane.ran.get(&key)) {
            return Ok(self.unless_the_disk_is_full(ran.clone())?);
        }
        if self.lane.is_some() {
            self.begin_run(command, site)?;
        }
        if let Some(lane) = &mut self.lane {
            let checker = self.checker.clone();
            return Err(lane.wait_for(self.lanes, move |interrupt| {
                let ran = checker.with_slot(interrupt, |slot| work(&checker, slot, interrupt))?;
                Ok(WaitResult::Check(key, ran.map(Box::new)))
            }));
        }
        let slot = self.checker.wait_for_slot(|| self.services.control.boundary(self.record))?;
        self.begin_run(command, site)?;
        let ran = work(self.checker, &slot, &self.services.interrupt);
        drop(slot);
        if purpose != Purpose::Edit || !matches!(&ran, Ok(Some(ran)) if ran.passed()) {
            self.tidy_after_check(&Authorship::All)?;
        }
        let ran = ran?.ok_or(Halt::Paused)?;
        Ok(self.unless_the_disk_is_full(ran)?)
    }

    fn unless_the_disk_is_full(&self, ran: CommandResult) -> Result<CommandResult> {
        if ran.passed() { Ok(ran) } else { sys::fs::require_free_space(self.worktree.folder()).map(|()| ran) }
    }

    fn begin_run(&mut self, command: &str, site: CheckLocation) -> Result<()> {
        if site == CheckLocation::Task {
            self.worktree.begin_check()?;
        }
        self.announce(&format!("running `{}`", sys::text::shorten(command.lines().next().unwrap_or_default(), 60)));
        Ok(())
    }
}

fn check_claim(git: &Git, commit: &CommitId, command: &str, site: CheckLocation) -> Result<EvidenceKey> {
    Ok(EvidenceKey {
        kind: EvidenceKind::Check { command: command.to_owned(), site },
        subject: git.tree_of(commit)?.to_string(),
    })
}

fn failure(command: &str, ran: &CommandResult) -> Option<String> {
    (!ran.passed()).then(|| ran.describe(command))
}
