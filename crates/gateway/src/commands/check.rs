//! Running lyx's own checks, and recording their results as evidence.

use evidence::{
    CheckJob, CheckJobKind, CheckLocation, Checker, CommandResult, EvidenceKey, EvidenceKind, TestChanges, TestSlot,
};
use fabric::Authorship;
use git::{CommitId, CommitOutcome, Git};
use shed::{Flow, Halt};
use sys::{Error, ErrorCode, Interrupt, Result};

use crate::Gateway;
use crate::lane_state::{CommandKey, WaitResult};

/// The reason why the gateway runs a shell command. It decides the command's folder and sandbox, whether a failure is
/// run again, and whether the command's changes to files are kept.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CommandPurpose {
    /// To set up a checkout, as by installing its packages.
    SetUp,
    /// To check the code. A failure is run again as often as the `reruns` setting says.
    Check,
    /// To see whether the command fails, so a failure is not run again.
    ExpectFailure,
    /// To keep what the command changes, if it passes.
    Edit,
}

/// A closure that runs one check and returns its result, or `None` if the check was stopped. It must be `Send`, since
/// in a lane it runs on a thread of its own.
pub trait CheckClosure:
    FnOnce(&Checker, &TestSlot, &Interrupt) -> Result<Option<CommandResult>> + Send + 'static
{
}

impl<T: FnOnce(&Checker, &TestSlot, &Interrupt) -> Result<Option<CommandResult>> + Send + 'static> CheckClosure for T {}

impl Gateway<'_> {
    /// Runs `command` on the task's commit, unless it has passed on that tree. Returns the failure, if any.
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

    /// Runs [`Gateway::check`] with the operator's verify command. Without such a command, nothing fails.
    pub fn verify(&mut self) -> Flow<Option<String>> {
        self.settings.verify.clone().map_or(Ok(None), |command| self.check(&command))
    }

    /// As [`Gateway::verify`], with the fast command if there is one.
    pub fn verify_fast(&mut self) -> Flow<Option<String>> {
        match self.settings.fast.clone() {
            Some(command) => self.check(&command),
            None => self.verify(),
        }
    }

    /// Returns the last result of `command` on the files of `commit`. If it has run in a clean checkout, only that
    /// counts.
    pub fn last_run(&self, command: &str, commit: &CommitId) -> Result<Option<CommandResult>> {
        let at = |location| check_evidence_key(self.git(), commit, command, location)?.evidence(self.store());
        Ok(at(CheckLocation::Landing)?.or(at(CheckLocation::Task)?).and_then(|evidence| evidence.ran))
    }

    /// Returns the last result of the verify command on the parent's commit that the task builds on.
    pub fn verify_on_the_base(&self) -> Result<Option<CommandResult>> {
        self.settings.verify.as_ref().map_or(Ok(None), |command| self.last_run(command, self.work().base()))
    }

    /// Runs a command that may change the code, and commits its changes if it passes. Returns the failure, if any.
    pub fn edit_with_command(&mut self, command: &str, message: &str) -> Flow<Option<String>> {
        let git = self.git().clone();
        let result = self.run_command(command, &git, CheckLocation::Task, CommandPurpose::Edit)?;
        let complaints = self.hold_back(&self.services.scratch.clone())?;
        self.refresh_confinement()?;
        let refusal = match result.passed().then(|| self.worktree.commit(message)).transpose()? {
            Some(CommitOutcome::Rejected(said)) => {
                Some(format!("a git hook refused what `{command}` changed:\n{said}"))
            }
            _ => complaints.into_iter().next(),
        };
        self.tidy_after_check(&Authorship::All)?;
        self.follow_worktree(true)?;
        let failure = describe_failure(command, &result).or(refusal);
        if failure.is_some() {
            self.work_mut().mark_check_failed();
        }
        self.record_evidence(
            check_evidence_key(&git, &git.head()?, command, CheckLocation::Task)?,
            failure.is_none(),
            Some(result),
        )?;
        Ok(failure)
    }

    /// Runs a command that may well fail, without reruns, and records no evidence.
    pub fn run_unrecorded(&mut self, command: &str, checkout: &Git, location: CheckLocation) -> Flow<CommandResult> {
        self.run_command(command, checkout, location, CommandPurpose::ExpectFailure)
    }

    /// Returns descriptions of how the task's change deletes, skips or weakens existing tests.
    pub fn weakened_tests(&self) -> Result<Vec<String>> {
        let git = self.git();
        let settings = &self.settings;
        let commands: Vec<&str> = settings.verify.iter().chain(&settings.fast).map(String::as_str).collect();
        Ok(TestChanges::between(git, self.work().base(), &git.head()?, &settings.tests)?
            .describe_weakened_tests(&commands))
    }

    /// Sets aside what a check did to tracked files, since a check must not add to the task's change.
    pub(crate) fn tidy_after_check(&mut self, authorship: &Authorship) -> Result<()> {
        if let Some((reference, what)) = self.worktree.end_check(authorship)? {
            self.journal_mut().note(format!("a check changed {what}; that is set aside as {reference}"));
        }
        Ok(())
    }

    /// Returns whether `command` has passed on the files of `commit` at this location, with the toolchain that
    /// `checkout` has now.
    pub fn has_passed(
        &self,
        command: &str,
        commit: &CommitId,
        checkout: &Git,
        location: CheckLocation,
    ) -> Result<bool> {
        let evidence = check_evidence_key(checkout, commit, command, location)?.passing_evidence(self.store())?;
        let Some(result) = evidence.and_then(|evidence| evidence.ran) else { return Ok(false) };
        let folder = &checkout.folder().join(&self.worktree.origin.folder);
        Ok(result.toolchain
            == self.checker.toolchain_hash(CheckJob {
                command,
                checkout,
                folder,
                site: location,
                kind: CheckJobKind::Check,
            }))
    }

    /// Runs `command` on the commit that `checkout` is at, and records the evidence. Returns the failure, if any.
    pub fn check_at(&mut self, command: &str, checkout: &Git, location: CheckLocation) -> Flow<Option<String>> {
        let head = checkout.head()?;
        let key = check_evidence_key(checkout, &head, command, location)?;
        let result = self.run_command(command, checkout, location, CommandPurpose::Check)?;
        self.require_runner(command, &result, &head)?;
        self.record_result(key, command, result)
    }

    /// Fails the run if a program of the operator's verify or fast command is missing, unless the task has changed a
    /// manifest and so may have removed the program itself.
    fn require_runner(&self, command: &str, result: &CommandResult, commit: &CommitId) -> Result<()> {
        let is_the_operators =
            [&self.settings.verify, &self.settings.fast].iter().any(|it| it.as_deref() == Some(command));
        let base = self.work().base();
        let git = self.git();
        let Some(program) = result.missing_runner(command).filter(|_| is_the_operators && self.settings.is_audited)
        else {
            return Ok(());
        };
        // On the base, Preflight says so itself.
        if git.tree_of(commit)? == git.tree_of(base)? || self.changes_a_manifest(base, commit)? {
            return Ok(());
        }
        let error = Error::new(ErrorCode::MissingProgram, format!("`{command}` needs `{program}`, which is missing"));
        Err(Error { hints: self.remedies_for_missing(program)?, ..error })
    }

    /// Runs `work` as a check on the task's commit, and records nothing. `command` is the command line with which a
    /// person could make the same check.
    pub fn run_custom_check(&mut self, command: &str, work: impl CheckClosure) -> Flow<CommandResult> {
        self.run_in_slot(command, CheckLocation::Task, CommandPurpose::Check, work)
    }

    /// Records the result of [`Gateway::run_custom_check`] as evidence. Returns the failure, if any.
    pub fn record_check(&mut self, command: &str, result: CommandResult) -> Flow<Option<String>> {
        let git = self.git();
        self.record_result(check_evidence_key(git, &git.head()?, command, CheckLocation::Task)?, command, result)
    }

    /// Records a check's result as the evidence under `key`, and logs a failure. Returns the failure, if any.
    fn record_result(&mut self, key: EvidenceKey, command: &str, result: CommandResult) -> Flow<Option<String>> {
        let failure = describe_failure(command, &result);
        if !result.passed() {
            let said =
                format!("`{}` failed:\n{}", sys::text::shorten(command, 60), sys::text::last_lines(&result.output, 3));
            log::info!("{}", said.trim_end().trim_end_matches(':'));
            self.work_mut().mark_check_failed();
        }
        if let Some(flaky) = &result.flaky {
            self.journal_mut().note_once(flaky.describe(command));
        }
        self.record_evidence(key, result.passed(), Some(result))?;
        Ok(failure)
    }

    /// Runs a shell command in `checkout`, and records nothing.
    pub(crate) fn run_command(
        &mut self,
        command: &str,
        checkout: &Git,
        location: CheckLocation,
        purpose: CommandPurpose,
    ) -> Flow<CommandResult> {
        let top = checkout.folder();
        let kind = if purpose == CommandPurpose::SetUp { self.kind_of_set_up(checkout)? } else { CheckJobKind::Check };
        let folder = if kind == CheckJobKind::Check { self.worktree.origin.folder_in(top)? } else { top.to_owned() };
        let reruns = if purpose == CommandPurpose::Check { self.settings.reruns } else { 0 };
        let text = command.to_owned();
        let checkout = checkout.clone();
        self.run_in_slot(command, location, purpose, move |checker, slot, interrupt| {
            checker.run(
                CheckJob { command: &text, checkout: &checkout, folder: &folder, site: location, kind },
                reruns,
                slot,
                interrupt,
            )
        })
    }

    /// Runs `work` once a test slot is free. In a lane it starts `work` in the background and returns
    /// [`Halt::Pending`], and a later call for the same command returns the result.
    fn run_in_slot(
        &mut self,
        command: &str,
        location: CheckLocation,
        purpose: CommandPurpose,
        work: impl CheckClosure,
    ) -> Flow<CommandResult> {
        let key = CommandKey { command: command.to_owned(), is_set_up: purpose == CommandPurpose::SetUp };
        if let Some(result) = self.lane.as_ref().and_then(|lane| lane.command_results.get(&key)) {
            return Ok(self.unless_the_disk_is_full(result.clone())?);
        }
        if self.lane.is_some() {
            self.begin_run(command, location)?;
        }
        if let Some(lane) = &mut self.lane {
            let checker = self.checker.clone();
            return Err(lane.wait_for(self.lanes, move |interrupt| {
                let result = checker.with_slot(interrupt, |slot| work(&checker, slot, interrupt))?;
                Ok(WaitResult::Check(key, result.map(Box::new)))
            }));
        }
        let slot = self.checker.wait_for_slot(|| self.services.control.boundary(self.weft))?;
        self.begin_run(command, location)?;
        let result = work(self.checker, &slot, &self.services.interrupt);
        drop(slot);
        if purpose != CommandPurpose::Edit || !matches!(&result, Ok(Some(result)) if result.passed()) {
            self.tidy_after_check(&Authorship::All)?;
        }
        let result = result?.ok_or(Halt::Paused)?;
        Ok(self.unless_the_disk_is_full(result)?)
    }

    /// Returns `result`, or an error if the command has failed and the disk is full.
    fn unless_the_disk_is_full(&self, result: CommandResult) -> Result<CommandResult> {
        if result.passed() { Ok(result) } else { sys::fs::require_free_space(self.worktree.folder()).map(|()| result) }
    }

    fn begin_run(&mut self, command: &str, location: CheckLocation) -> Result<()> {
        if location == CheckLocation::Task {
            self.worktree.begin_check()?;
        }
        self.announce(&format!("running `{}`", sys::text::shorten(command.lines().next().unwrap_or_default(), 60)));
        Ok(())
    }
}

/// Returns the key of the evidence that `command` passes on the files of `commit` at this location.
fn check_evidence_key(git: &Git, commit: &CommitId, command: &str, location: CheckLocation) -> Result<EvidenceKey> {
    Ok(EvidenceKey {
        kind: EvidenceKind::Check { command: command.to_owned(), site: location },
        subject: git.tree_of(commit)?.to_string(),
    })
}

fn describe_failure(command: &str, result: &CommandResult) -> Option<String> {
    (!result.passed()).then(|| result.describe(command))
}
