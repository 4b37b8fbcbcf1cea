//! Trying edits in a throwaway worktree, so that the task's own has only those that pass.

use std::collections::BTreeMap;

use git::{CommitId, CommitOutcome};
use shed::Flow;
use sys::{Result, fs};

use crate::Gateway;

/// The number of the lane in which edits are tried. The lanes of batches are numbered from 1.
const TRIAL_LANE: u32 = 0;

impl Gateway<'_> {
    /// Commits `files` on top of the task's commit in a spare worktree, and runs `check` with a gateway that works
    /// there. Returns the commit, or the failure of the commit or of `check`.
    pub fn try_edits(
        &mut self,
        files: &BTreeMap<String, String>,
        message: &str,
        check: impl FnOnce(&mut Gateway<'_>) -> Flow<Option<String>>,
    ) -> Flow<Result<CommitId, String>> {
        let lane = self.pair()?.lane(TRIAL_LANE);
        let (mut worktree, rescued) = lane.check_out(self.work().head())?;
        self.report_rescue(&lane, rescued);
        let mut in_the_lane = Gateway {
            settings: self.settings,
            services: self.services,
            weft: self.weft,
            worktree: &mut worktree,
            checker: self.checker,
            lanes: self.lanes,
            lane: self.lane.as_deref_mut(),
        };
        match in_the_lane.commit_edits(files, message)? {
            Ok(commit) => Ok(check(&mut in_the_lane)?.map_or(Ok(commit), Err)),
            refused => Ok(refused),
        }
    }

    /// Writes `files` into this gateway's worktree and commits them. Returns the commit, or why there is none.
    fn commit_edits(&mut self, files: &BTreeMap<String, String>, message: &str) -> Flow<Result<CommitId, String>> {
        // A hook may need what the set-up command installs.
        if let Some(failure) = self.set_up_if_stale()? {
            return Ok(Err(failure));
        }
        let head = self.work().head().clone();
        let top = self.worktree.folder().to_owned();
        self.worktree.expect_work_in(files.keys().map(String::as_str))?;
        for (file, text) in files.iter().map(|(path, text)| (top.join(path), text)) {
            let is_program = fs::is_executable(&file);
            fs::write(&file, text).and_then(|()| if is_program { fs::make_executable(&file) } else { Ok(()) })?;
        }
        self.refresh_confinement()?;
        // A hook that reformats refuses once, and then takes its own work.
        let made = match self.worktree.commit(message)? {
            CommitOutcome::Rejected(_) => self.worktree.commit(message)?,
            made => made,
        };
        Ok(match made {
            CommitOutcome::Created(commit) if commit == head => Err("It changes nothing that git keeps.".to_owned()),
            CommitOutcome::Created(commit) => self.pair()?.pin_commit(&commit).map(|()| Ok(commit))?,
            CommitOutcome::Rejected(said) => {
                // The agent's answer is in the weft, so removing these files loses nothing.
                self.worktree.changes()?.iter().try_for_each(|change| fs::remove_file(&top.join(&change.path)))?;
                self.git().reset_hard(&head)?;
                Err(format!("A git hook refused it:\n{said}"))
            }
        })
    }

    /// Moves the task on to a commit that [`Gateway::try_edits`] has returned. `subject` is for the weft's commit.
    pub fn keep_edits(&mut self, commit: CommitId, subject: &str) -> Result<()> {
        self.move_on_to(commit)?;
        self.commit(subject)?;
        self.weft.finish_worktree_move(self.worktree)
    }
}
