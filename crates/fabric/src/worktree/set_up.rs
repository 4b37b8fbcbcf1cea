//! Remembering that the project's set-up command, which installs its dependencies, has passed in a worktree.

use git::CommitId;
use serde::{Deserialize, Serialize};
use sys::Result;

use super::Worktree;

/// A record that the project's set-up command, which installs its dependencies, has passed in a worktree. It says with
/// which setting and at which commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WorktreeSetUp {
    /// The `setup` setting at the time; `None` if the commands were inferred.
    pub setting: Option<String>,
    /// The commit that was checked out.
    pub commit: CommitId,
}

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
