//! Trying edits in a throwaway worktree, so that the task's own has only those that pass.

use std::collections::BTreeMap;

use git::{CommitId, Committed};
use shed::Flow;
use sys::{Result, fs};

use crate::{Gateway, hook_complaint};

/// Lanes proper are numbered from 1.
const LANE: u32 = 0;

impl Gateway {
    /// Commits `files` on top of the task's commit, in a lane, and has `check` look at that as if it were the task's
    /// worktree. Gives the commit, or the failure.
    pub fn try_edits(
        &mut self,
        files: &BTreeMap<String, String>,
        message: &str,
        check: impl FnOnce(&mut Self) -> Flow<Option<String>>,
    ) -> Flow<Result<CommitId, String>> {
        let (pair, head) = (self.pair()?.clone(), self.record.journal.head.clone());
        let (mut worktree, rescued) = pair.lane(LANE).check_out(&head)?;
        self.report_rescue(&pair.lane(LANE), rescued);
        worktree.expect_work_in(files.keys().map(String::as_str))?;
        for (path, text) in files {
            let file = worktree.folder().join(path);
            let is_program = fs::is_executable(&file);
            fs::write(&file, text).and_then(|()| if is_program { fs::make_executable(&file) } else { Ok(()) })?;
        }
        let commit = match worktree.commit(message)? {
            Committed::As(commit) if commit == head => return Ok(Err("It changes nothing that git keeps.".to_owned())),
            Committed::As(commit) => commit,
            Committed::Rejected(said) => {
                // The answer is in the record, so nothing is lost with these.
                files.keys().try_for_each(|path| fs::remove_file(&worktree.folder().join(path)))?;
                worktree.git().reset_hard(&head)?;
                return Ok(Err(hook_complaint(message, &said)));
            }
        };
        pair.hold(&commit)?;
        let own = std::mem::replace(&mut self.worktree, worktree);
        let failure = check(self);
        self.worktree = own;
        Ok(failure?.map_or(Ok(commit), Err))
    }

    /// Moves the task on to a commit that [`Gateway::try_edits`] has given.
    pub fn keep_edits(&mut self, commit: CommitId, subject: &str) -> Result<()> {
        self.move_on_to(commit)?;
        self.record.commit(subject)?;
        self.record.finish_rewind(&self.worktree)
    }
}
