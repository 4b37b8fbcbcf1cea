//! What a worktree was last set up for.

use git::CommitId;
use serde::{Deserialize, Serialize};
use sys::Result;

use super::Worktree;

/// A set-up that has passed in a worktree.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SetUp {
    /// The `setup` setting at the time; `None` if the commands were inferred.
    pub setting: Option<String>,
    /// The commit that was checked out.
    pub commit: CommitId,
}

impl Worktree {
    pub fn last_set_up(&self) -> Option<&SetUp> {
        self.litter.set_up.as_ref()
    }

    pub fn mark_set_up(&mut self, setting: Option<String>) -> Result<()> {
        self.litter.set_up = Some(SetUp { setting, commit: self.git.head()? });
        self.save_litter()
    }

    /// Call before it gets other files than those that it was set up with.
    pub fn forget_set_up(&mut self) -> Result<()> {
        if self.litter.set_up.take().is_some() { self.save_litter() } else { Ok(()) }
    }
}
