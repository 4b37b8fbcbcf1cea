//! Deciding which changes in the worktree an ended attempt has made, and whether a power cut has damaged them.

use fabric::Authorship;
use git::CommitId;
use shuttle::{Attempt, AttemptEnding, AttemptOutcome, Role};
use sys::clock::Timestamp;
use sys::{Lease, Result, durable, fs};
use task::{AgentStep, StepId};

use super::DriverPresence;
use crate::Gateway;

impl Gateway<'_> {
    /// Returns the rule that tells the attempt's changes in the worktree from those that a person has made.
    pub(crate) fn authorship_of(
        &self,
        attempt: &Attempt,
        outcome: &AttemptOutcome,
        presence: DriverPresence,
    ) -> Authorship {
        if outcome.by_person {
            return Authorship::Until(Timestamp::UNIX_EPOCH);
        }
        if presence == DriverPresence::Present {
            return Authorship::All;
        }
        let Some(mut paths) = attempt.unchanged_files(self.worktree.folder()) else {
            let has_comparable_times = Lease::has_comparable_times(&attempt.lease());
            return if has_comparable_times { Authorship::Until(outcome.ended) } else { Authorship::Unknown };
        };
        // The commit gate has changed these files since the attempt ended, and they are still the agent's.
        let held_back = attempt.folder.join("held-back");
        paths.extend(fs::files_below(&held_back).filter_map(|it| Some(it.strip_prefix(&held_back).ok()?.to_owned())));
        Authorship::Recorded(paths, outcome.ended)
    }

    /// If a power cut may have torn an agent's code, sets that code aside and marks the attempt as lost. The agent's
    /// session would believe that the code is still there, so the next attempt starts a new one.
    pub(crate) fn set_torn_work_aside(
        &mut self,
        (id, step): (&StepId, &AgentStep),
        before: &CommitId,
        authorship: &Authorship,
        outcome: &mut AttemptOutcome,
    ) -> Result<()> {
        if !self.worktree.follows_a_power_cut() || outcome.by_person || !self.may_be_torn(authorship)? {
            return Ok(());
        }
        outcome.ending = AttemptEnding::Lost;
        outcome.session = None;
        let kept = match step.role {
            Role::Resolve => Some(self.begin_merge_again(before)?),
            _ => {
                let all_of_its_work = match authorship {
                    Authorship::Recorded(_, ended) => &Authorship::Until(*ended),
                    other => other,
                };
                self.worktree.set_aside_programs_changes(before, all_of_its_work)?.map(|(kept, _)| kept)
            }
        };
        if let Some(kept) = kept {
            log::info!("step {id} was cut off with the disk, and starts afresh; what it had come to is kept as {kept}");
        }
        Ok(())
    }

    /// Sets a merge in progress aside and starts it again, since a merge cannot be undone in part. Returns the rescue
    /// ref that keeps the earlier state.
    fn begin_merge_again(&self, before: &CommitId) -> Result<String> {
        let git = self.git();
        let merged = git.is_merging()?.then(|| git.resolve("MERGE_HEAD")).transpose()?.flatten();
        let message = fs::read_text(&git.private_path("MERGE_MSG")?).unwrap_or_default();
        let kept = self.worktree.set_aside(before)?;
        merged.map(|merged| git.merge(&merged, message.lines().next().unwrap_or("Merge"))).transpose()?;
        Ok(kept)
    }

    /// Returns whether a power cut may have left some of the worktree's changed files incomplete.
    fn may_be_torn(&self, authorship: &Authorship) -> Result<bool> {
        Ok(match authorship {
            Authorship::All => false,
            Authorship::Until(_) | Authorship::Unknown => true,
            // A hook, or lyx's own git, may have been writing the other changed files when the power was cut.
            Authorship::Recorded(sound, _) => {
                let others = self.worktree.changes()?.into_iter().filter(|change| !sound.contains(&change.path));
                let mut files = others.map(|change| self.worktree.folder().join(change.path));
                files.any(|file| durable::looks_torn(&file) || !fs::occupied(&file))
            }
        })
    }
}
