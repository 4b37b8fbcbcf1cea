//! What `webster.json` holds of lanes.

use std::collections::BTreeSet;

use git::{CommitId, CommitRange};
use serde::{Deserialize, Serialize};

use crate::progress::Current;

/// A batch that has been given a lane.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Apart {
    pub current: Current,
    /// The cards that it started from.
    pub needs: BTreeSet<u32>,
    /// Set when it has left its lane.
    pub rest: Option<Rest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Rest {
    Finished,
    /// It needs a person or the planner, and gets them in the task's own worktree.
    Stalled,
}

/// The batches that run side by side, as far as they are finished.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Stretch {
    pub name: String,
    /// Each of them starts from this commit, with the changes of those that it needs.
    pub base: CommitId,
    /// The change of each, with its first card.
    pub finished: Vec<(u32, CommitRange)>,
}

impl Stretch {
    /// The task's commit after the last of them.
    pub fn tip(&self) -> &CommitId {
        self.finished.last().map_or(&self.base, |(_, span)| &span.to)
    }

    pub fn grow(&mut self, card: u32, head: &CommitId) {
        self.finished.push((card, CommitRange { from: self.tip().clone(), to: head.clone() }));
    }
}
