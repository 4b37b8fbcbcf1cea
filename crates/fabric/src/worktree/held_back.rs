//! The files that stay in a worktree and out of its commits, since they may not enter the repository.

use std::collections::BTreeMap;
use std::path::PathBuf;

use git::UncommittedChange;
use sys::Result;

use super::Worktree;

impl Worktree {
    /// Returns the files and folders that are kept out of commits, each with the reason.
    pub fn held_back(&self) -> &BTreeMap<PathBuf, String> {
        &self.file_state.held_back
    }

    /// As [`Worktree::changes`], with what is held back too.
    pub fn changes_and_held_back(&self) -> Result<Vec<UncommittedChange>> {
        let mut changes = self.git.changes()?;
        changes.retain(|change| self.is_work(change) || self.file_state.holds_back(&change.path));
        Ok(changes)
    }

    /// Replaces the list of held-back paths with `paths`, which are new files and folders, each with the reason. Those
    /// that `changes` shows as staged are unstaged.
    pub fn hold_back(&mut self, paths: BTreeMap<PathBuf, String>, changes: &[UncommittedChange]) -> Result<()> {
        if paths != self.file_state.held_back {
            self.file_state.held_back = paths;
            self.save_file_state()?;
        }
        let staged = changes.iter().filter(|change| change.is_tracked() && self.file_state.holds_back(&change.path));
        let staged = Vec::from_iter(staged.map(|change| change.path.as_path()));
        if staged.is_empty() { Ok(()) } else { self.git.untrack(&staged) }
    }

    /// Makes git ignore the copies and the held-back files in programs' private git directories, so that an agent's or
    /// a hook's `git add --all` skips them.
    pub fn exclude_from_private_git_dirs(&self) -> Result<()> {
        self.git.exclude_in_isolated_git_dirs(
            self.file_state.copies.keys().chain(self.file_state.held_back.keys()).map(PathBuf::as_path),
        )
    }
}
