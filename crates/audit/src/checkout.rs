//! The clean checkout in which a change is checked, probed and committed.

use std::path::Path;

use evidence::CheckLocation;
use fabric::CleanCheckout;
use gateway::Gateway;
use git::{CommitId, Git};
use shed::Flow;
use sys::{Result, fs};

/// A clean checkout in which a task's commit is checked, probed and prepared for landing, away from anything that an
/// agent has left in the task's worktree. It is one of the hub's, and is locked until this value is dropped.
pub struct AuditCheckout {
    checkout: CleanCheckout,
}

impl AuditCheckout {
    /// Locks a free clean checkout of the task's parent branch. Fails where there is no hub.
    pub fn take(gateway: &Gateway) -> Result<Self> {
        let checkout = gateway.pair()?.hub.take_clean_checkout(&gateway.settings().parent, gateway.work().head())?;
        Ok(Self { checkout })
    }

    /// Returns git, run in this checkout.
    pub fn git(&self) -> &Git {
        self.checkout.git()
    }

    /// Runs each of `commands` on `commit`, unless it has passed on those files in a clean checkout before. Returns the
    /// first failure of the set-up or of a command, if any.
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

    /// Brings the checkout to `commit`, as it is just after its set-up. The set-up commands run only if they must.
    /// Returns their failure, if any.
    pub fn prepare(&self, commit: &CommitId, gateway: &mut Gateway) -> Flow<Option<String>> {
        match self.checkout.return_to(commit, &gateway.dependencies_hash(commit)?)? {
            true => Ok(None),
            false => self.set_up_anew(commit, gateway),
        }
    }

    /// Checks out `commit`, and removes all that is left of earlier work except what is safe to reuse, such as caches.
    /// This does not run the set-up commands.
    pub fn start_from(&self, commit: &CommitId, gateway: &Gateway) -> Result<()> {
        self.checkout.start_from(commit, &gateway.dependencies_hash(commit)?, &gateway.worktree().origin.folder)
    }

    /// Runs the set-up commands on the files as they are now. Returns the first failure, if any.
    pub fn set_up(&self, gateway: &mut Gateway) -> Flow<Option<String>> {
        Ok(gateway.set_up_at(self.git(), CheckLocation::Landing)?.into_iter().next().map(|failed| failed.failure))
    }

    /// Replaces the text of a file, which keeps its permissions.
    pub fn write(&self, file: &Path, text: String) -> Result<()> {
        fs::write_files(self.git().folder(), &[(file.to_string_lossy().into_owned(), text.into_bytes())].into())
    }

    /// Resets the checkout to `commit` and sets it up. Returns the failure, if any. In an audited task, a set-up that
    /// fails on the base too stops the run.
    fn set_up_anew(&self, commit: &CommitId, gateway: &mut Gateway) -> Flow<Option<String>> {
        self.start_from(commit, gateway)?;
        let Some(failure) = self.set_up(gateway)? else {
            self.checkout.note_set_up(&gateway.dependencies_hash(commit)?)?;
            return Ok(None);
        };
        // If the set-up fails on the base too, as when a registry is down, no agent could mend it.
        let base = gateway.work().base().clone();
        if gateway.settings().is_audited && base != *commit {
            self.start_from(&base, gateway)?;
            self.set_up(gateway)?.map_or(Ok(()), |failure| Err(gateway::halt_for_failed_set_up(failure)))?;
        }
        Ok(Some(failure))
    }
}
