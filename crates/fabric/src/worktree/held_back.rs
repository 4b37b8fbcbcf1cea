//! The files that stay in a worktree and out of its commits, since they may not enter the repository.

use std::collections::BTreeMap;
use std::path::PathBuf;

use git::Change;
use sys::Result;

use super::Worktree;

impl Worktree {
    /// Each with the reason.
    pub fn held_back(&self) -> &BTreeMap<PathBuf, String> {
        &self.litter.held_back
    }

    /// As [`Worktree::changes`], with what is held back too.
    pub fn changes_and_held_back(&self) -> Result<Vec<Change>> {
        let mut changes = self.git.changes()?;
        changes.retain(|change| self.is_work(change) || self.litter.holds_back(&change.path));
        Ok(changes)
    }

    /// Holds back just these new files and folders from now on, though `changes` may have them staged.
    pub fn hold_back(&mut self, paths: BTreeMap<PathBuf, String>, changes: &[Change]) -> Result<()> {
        if paths != self.litter.held_back {
            self.litter.held_back = paths;
            self.save_litter()?;
        }
        let staged = changes.iter().filter(|change| change.is_tracked() && self.litter.holds_back(&change.path));
        let staged = Vec::from_iter(staged.map(|change| change.path.as_path()));
        if staged.is_empty() { Ok(()) } else { self.git.untrack(&staged) }
    }

    /// Has an agent's or a hook's `git add --all` pass over the copies, and over what is held back.
    pub fn hide_from_own_gits(&self) -> Result<()> {
        self.git
            .exclude_in_own_gits(self.litter.copies.keys().chain(self.litter.held_back.keys()).map(PathBuf::as_path))
    }
}
