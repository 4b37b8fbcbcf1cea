//! Running lyx's own checks, and filing what they showed.

use evidence::{Checker, Claim, Job, JobKind, Kind, Ran, Site, Slot, Suite};
use fabric::Authorship;
use git::{CommitId, Committed, Git};
use shed::{Flow, Halt};
use sys::{Code, Error, Interrupt, Result};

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
pub trait CheckWork: FnOnce(&Checker, &Slot, &Interrupt) -> Result<Option<Ran>> + Send + 'static {}

impl<T: FnOnce(&Checker, &Slot, &Interrupt) -> Result<Option<Ran>> + Send + 'static> CheckWork for T {}

impl Gateway<'_> {
    /// Runs `command` on the task's commit, unless it has passed on that tree. Gives the failure, if any.
    pub fn check(&mut self, command: &str) -> Flow<Option<String>> {
        let git = self.git().clone();
        if self.has_passed(command, &git.head()?, &git, Site::Task)? {
            return Ok(None);
        }
        match self.set_up_if_stale()? {
            Some(failure) => Ok(Some(failure)),
            None => self.check_at(command, &git, Site::Task),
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
    pub fn last_run(&self, command: &str, commit: &CommitId) -> Result<Option<Ran>> {
        let at = |site| check_claim(self.git(), commit, command, site)?.evidence(self.weft());
        Ok(at(Site::Landing)?.or(at(Site::Task)?).and_then(|evidence| evidence.ran))
    }

    /// The last run of the verify command on the commit that the task started from.
    pub fn verify_on_the_base(&self) -> Result<Option<Ran>> {
        self.terms.verify.as_ref().map_or(Ok(None), |command| self.last_run(command, self.work().base()))
    }

    /// Runs a command that may change the code, and commits that if it passes. Gives the failure, if any.
    pub fn edit_by(&mut self, command: &str, message: &str) -> Flow<Option<String>> {
        let git = self.git().clone();
        let ran = self.run(command, &git, Site::Task, Purpose::Edit)?;
        let complaints = self.hold_back(&self.services.scratch.clone())?;
        self.renew_boundary()?;
        let refusal = match ran.passed().then(|| self.worktree.commit(message)).transpose()? {
            Some(Committed::Rejected(said)) => Some(format!("a git hook refused what `{command}` changed:\n{said}")),
            _ => complaints.into_iter().next(),
        };
        self.tidy_after_check(&Authorship::All)?;
        self.follow_worktree(true)?;
        let failure = failure(command, &ran).or(refusal);
        if failure.is_some() {
            self.work_mut().mark_check_failed();
        }
        self.attest(check_claim(&git, &git.head()?, command, Site::Task)?, failure.is_none(), Some(ran))?;
        Ok(failure)
    }

    /// Runs a command that is meant to fail, and files nothing.
    pub fn try_out(&mut self, command: &str, checkout: &Git, site: Site) -> Flow<Ran> {
        self.run(command, checkout, site, Purpose::Trial)
    }

    /// How the task's change deletes, skips or weakens existing tests.
    pub fn erosion(&self) -> Result<Vec<String>> {
        let git = self.git();
        let terms = &self.terms;
        let commands: Vec<&str> = terms.verify.iter().chain(&terms.fast).map(String::as_str).collect();
        Ok(Suite::changed(git, self.work().base(), &git.head()?, &terms.tests)?.erosion(&commands))
    }

    /// Takes back what a check did to tracked files, since a check is no author.
    pub(crate) fn tidy_after_check(&mut self, authorship: &Authorship) -> Result<()> {
        if let Some((reference, what)) = self.worktree.end_check(authorship)? {
            self.journal_mut().note(format!("a check changed {what}; that is set aside as {reference}"));
        }
        Ok(())
    }

    /// Whether `command` has passed on the files of `commit` at this site, with the programs that `checkout` has now.
    pub fn has_passed(&self, command: &str, commit: &CommitId, checkout: &Git, site: Site) -> Result<bool> {
        let proof = check_claim(checkout, commit, command, site)?.proof(self.weft())?;
        let Some(ran) = proof.and_then(|proof| proof.ran) else { return Ok(false) };
        let folder = &checkout.folder().join(&self.worktree.origin.folder);
        Ok(ran.toolchain == self.checker.toolchain(Job { command, checkout, folder, site, kind: JobKind::Check }))
    }

    /// Runs `command` on the commit that `checkout` is at, and files the evidence. Gives the failure, if any.
    pub fn check_at(&mut self, command: &str, checkout: &Git, site: Site) -> Flow<Option<String>> {
        let head = checkout.head()?;
        let claim = check_claim(checkout, &head, command, site)?;
        let ran = self.run(command, checkout, site, Purpose::Check)?;
        self.require_runner(command, &ran, &head)?;
        self.file(claim, command, ran)
    }

    /// Fails the run if the operator's command lacks one of its programs on a change that has not taken that away.
    fn require_runner(&self, command: &str, ran: &Ran, commit: &CommitId) -> Result<()> {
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
        let error = Error::new(Code::MissingProgram, format!("`{command}` needs `{program}`, which is missing"));
        Err(Error { hints: self.remedies_for_missing(program)?, ..error })
    }

    /// A check on the task's commit that `work` makes, and that `command` would make by hand.
    pub fn run_by(&mut self, command: &str, work: impl CheckWork) -> Flow<Ran> {
        self.perform(command, Site::Task, Purpose::Check, work)
    }

    /// Keeps that as evidence. Gives the failure, if any.
    pub fn file_check(&mut self, command: &str, ran: Ran) -> Flow<Option<String>> {
        let git = self.git();
        self.file(check_claim(git, &git.head()?, command, Site::Task)?, command, ran)
    }

    fn file(&mut self, claim: Claim, command: &str, ran: Ran) -> Flow<Option<String>> {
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

    pub(crate) fn run(&mut self, command: &str, checkout: &Git, site: Site, purpose: Purpose) -> Flow<Ran> {
        let top = checkout.folder();
        let kind = if purpose == Purpose::SetUp { self.kind_of_set_up(checkout)? } else { JobKind::Check };
        let folder = if kind == JobKind::Check { self.worktree.origin.folder_in(top)? } else { top.to_owned() };
        let reruns = if purpose == Purpose::Check { self.terms.reruns } else { 0 };
        let text = command.to_owned();
        let checkout = checkout.clone();
        self.perform(command, site, purpose, move |checker, slot, interrupt| {
            checker.run(
                Job { command: &text, checkout: &checkout, folder: &folder, site, kind },
                reruns,
                slot,
                interrupt,
            )
        })
    }

    fn perform(&mut self, command: &str, site: Site, purpose: Purpose, work: impl CheckWork) -> Flow<Ran> {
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
                let ran = checker.in_turn(interrupt, |slot| work(&checker, slot, interrupt))?;
                Ok(WaitResult::Check(key, ran.map(Box::new)))
            }));
        }
        let slot = self.checker.slot(|| self.services.control.boundary(self.record))?;
        self.begin_run(command, site)?;
        let ran = work(self.checker, &slot, &self.services.interrupt);
        drop(slot);
        if purpose != Purpose::Edit || !matches!(&ran, Ok(Some(ran)) if ran.passed()) {
            self.tidy_after_check(&Authorship::All)?;
        }
        let ran = ran?.ok_or(Halt::Paused)?;
        Ok(self.unless_the_disk_is_full(ran)?)
    }

    fn unless_the_disk_is_full(&self, ran: Ran) -> Result<Ran> {
        if ran.passed() { Ok(ran) } else { sys::fs::require_room(self.worktree.folder()).map(|()| ran) }
    }

    fn begin_run(&mut self, command: &str, site: Site) -> Result<()> {
        if site == Site::Task {
            self.worktree.begin_check()?;
        }
        self.announce(&format!("running `{}`", sys::text::shorten(command.lines().next().unwrap_or_default(), 60)));
        Ok(())
    }
}

fn check_claim(git: &Git, commit: &CommitId, command: &str, site: Site) -> Result<Claim> {
    Ok(Claim { kind: Kind::Check { command: command.to_owned(), site }, subject: git.tree_of(commit)?.to_string() })
}

fn failure(command: &str, ran: &Ran) -> Option<String> {
    (!ran.passed()).then(|| ran.describe(command))
}
