//! Noticing that a pair's disk may have lost writes, and mending all parts of the pair.

use sys::{Disturbance, Result, Stamp};

use crate::Pair;
use crate::mend::Condition;

impl Pair {
    /// Says whether its disk may have lost writes. A driver marks it as in use.
    pub fn stamp(&self) -> Stamp {
        Stamp(self.scratch.join("stamp"))
    }

    /// `None` stands for a process that has died with no sign of a disturbance. What cannot be opened is passed over,
    /// and is reported by whoever needs it.
    pub(crate) fn mend_after(&self, disturbance: Option<Disturbance>) -> Result<()> {
        let is_checked_out = matches!(self.condition(), Ok(Condition::Whole | Condition::Unmarked));
        let own = is_checked_out.then(|| self.worktree().ok()).flatten();
        let lanes = self.lanes()?.into_iter().filter_map(|lane| lane.worktree().ok()?);
        let mut worktrees = Vec::from_iter(own.into_iter().chain(lanes));
        // No program outlives a cut. This process only sees the disk through another mount, as a container does.
        if worktrees.iter().any(|worktree| worktree.git().has_a_program_at_work() == Ok(true)) {
            return Ok(());
        }
        if disturbance.is_none() {
            return worktrees.iter_mut().try_for_each(|worktree| worktree.mend_after(None));
        }
        self.hub.warp().clear_all_stale_locks()?;
        if let Some(store) = self.weft.is_dir().then(|| self.open_store().ok()).flatten() {
            store.restore_torn_files(is_written_without_a_sync)?;
        }
        worktrees.iter_mut().try_for_each(|worktree| worktree.mend_after(disturbance))?;
        self.stamp().mark_idle()
    }
}

/// Of the files in a task's weft. People edit none of these.
fn is_written_without_a_sync(path: &str) -> bool {
    path.ends_with(".json") || path.starts_with("steps/") || path == "recipe.yaml"
}
