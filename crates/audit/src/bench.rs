//! The clean checkout in which a change is checked, probed and committed.

use std::path::Path;

use evidence::CheckLocation;
use fabric::CleanCheckout;
use gateway::Gateway;
use git::{CommitId, Git};
use shed::Flow;
use sys::{Result, fs};

/// One of the hub's clean checkouts, in use by this task until the value is dropped.
pub struct Bench {
    checkout: CleanCheckout,
}

impl Bench {
    pub fn take(gateway: &Gateway) -> Result<Self> {
        let checkout = gateway.pair()?.hub.take_clean_checkout(&gateway.terms().parent, gateway.work().head())?;
        Ok(Self { checkout })
    }

    pub fn git(&self) -> &Git {
        self.checkout.git()
    }

    /// Runs each of `commands` on `commit`, unless it has passed on those files on a bench. Gives the first failure.
    pub fn check(&self, commit: &CommitId, commands: &[String], gateway: &mut Gateway) -> Flow<Option<String>> {
        let mut is_set_up = false;
        for command in commands {
            if gateway.has_passed(command, commit, self.git(), CheckLocation::Landing)? {
                continue;
            }
            if !std::mem::replace(&mut is_set_up, true)
                && let Some(failure) = self.set_up_anew(commit, gateway)?
            {
                return Ok(Some(failure));
            }
            if let Some(failure) = gateway.check_at(command, self.git(), CheckLocation::Landing)? {
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }

    /// Makes the bench `commit` as it is just after its set-up, which is run only if need be. Gives its failure, if any.
    pub fn prepare(&self, commit: &CommitId, gateway: &mut Gateway) -> Flow<Option<String>> {
        match self.checkout.return_to(commit, &gateway.dependencies_of(commit)?)? {
            true => Ok(None),
            false => self.set_up_anew(commit, gateway),
        }
    }

    /// Checks out `commit` with nothing left of earlier work but what is sound to keep. It is not set up yet.
    pub fn start_from(&self, commit: &CommitId, gateway: &Gateway) -> Result<()> {
        self.checkout.start_from(commit, &gateway.dependencies_of(commit)?, &gateway.worktree().origin.folder)
    }

    /// Runs the set-up commands on the files as they are now. Gives the first failure.
    pub fn set_up(&self, gateway: &mut Gateway) -> Flow<Option<String>> {
        Ok(gateway.set_up_at(self.git(), CheckLocation::Landing)?.into_iter().next().map(|failed| failed.failure))
    }

    /// Replaces the text of a file, which keeps its permissions.
    pub fn write(&self, file: &Path, text: String) -> Result<()> {
        fs::write_files(self.git().folder(), &[(file.to_string_lossy().into_owned(), text.into_bytes())].into())
    }

    fn set_up_anew(&self, commit: &CommitId, gateway: &mut Gateway) -> Flow<Option<String>> {
        self.start_from(commit, gateway)?;
        let Some(failure) = self.set_up(gateway)? else {
            self.checkout.note_set_up(&gateway.dependencies_of(commit)?)?;
            return Ok(None);
        };
        // What fails on the base too, as when a registry is away, is nothing that an agent could mend.
        let base = gateway.work().base().clone();
        if gateway.terms().is_audited && base != *commit {
            self.start_from(&base, gateway)?;
            self.set_up(gateway)?.map_or(Ok(()), |failure| Err(gateway::set_up_fails(failure)))?;
        }
        Ok(Some(failure))
    }
}
