//! Keeping track of conflicts, so that none lands unresolved whoever staged or committed it.

use git::UncommittedChange;
use sys::Result;

use crate::Gateway;

impl Gateway<'_> {
    /// Returns the files that git has in conflict now. It also adds them to the journal, since git forgets a conflict
    /// once its file is staged.
    pub fn notice_conflicts(&mut self) -> Result<Vec<UncommittedChange>> {
        let git = self.git().clone();
        let mut conflicts = if git.operation_in_progress()?.is_some() { git.changes()? } else { Vec::new() };
        conflicts.retain(UncommittedChange::is_conflicted);
        for UncommittedChange { path, .. } in conflicts.iter().filter(|change| change.path.to_str().is_some()) {
            // A file that had conflict markers before, such as a text about merging, may keep them.
            let before = git.content_in(self.work().head(), path)?.unwrap_or_default();
            if shuttle::conflict_marker(&before).is_none() {
                self.journal_mut().add_conflict(path.clone());
            }
        }
        Ok(conflicts)
    }

    /// Returns a complaint for each conflict that is still unresolved in the worktree's files.
    pub fn unresolved_conflicts(&self) -> Vec<String> {
        shuttle::unresolved_conflicts(self.worktree.folder(), self.journal().conflicts()).lines()
    }
}
