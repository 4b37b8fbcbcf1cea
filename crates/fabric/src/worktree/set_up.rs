//! Remembering that the project's set-up command, which installs its dependencies, has passed in a worktree.

use sys::Result;

use super::Worktree;
use crate::WorktreeSetUp;

impl Worktree {
    pub fn last_set_up(&self) -> Option<&WorktreeSetUp> {
        self.file_state.set_up.as_ref()
    }

    /// Records that the set-up has passed at HEAD, with this `setup` setting.
    pub fn mark_set_up(&mut self, setting: Option<String>) -> Result<()> {
        self.file_state.set_up = Some(WorktreeSetUp { setting, commit: self.git.head()? });
        self.save_file_state()
    }

    /// Forgets the last set-up. Call it before the worktree gets other files than those that it was set up with.
    pub fn forget_set_up(&mut self) -> Result<()> {
        if self.file_state.set_up.take().is_some() { self.save_file_state() } else { Ok(()) }
    }
}
