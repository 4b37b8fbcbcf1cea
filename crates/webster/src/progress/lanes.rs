//! The part of `webster.json` that is about batches in lanes.

use std::collections::BTreeSet;

use git::{CommitId, CommitRange};
use serde::{Deserialize, Serialize};

use crate::progress::BatchProgress;

/// The stored state of a batch that has been given a lane, until its change is joined to the task's branch or dropped.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LaneBatch {
    /// How far the work on the batch has come.
    pub current: BatchProgress,
    /// The numbers of the cards that the batch builds on, directly or not, as they were when it got its lane.
    pub needs: BTreeSet<u32>,
    /// How the work in the lane has ended, or `None` while the batch is still in its lane.
    pub rest: Option<LaneOutcome>,
}

/// How the work on a batch in a lane has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LaneOutcome {
    /// The batch has passed its checks.
    Finished,
    /// The batch needs a person or the planner, and goes on in the task's own worktree.
    Stalled,
}

/// The stored state of a group of consecutive batches that may run side by side in lanes: the commit from which they
/// start, and the changes of those that are finished and joined.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ParallelGroup {
    /// What tells this group from every other, of this plan or of another.
    pub name: String,
    /// The commit from which each batch of the group starts, together with the changes of the batches that it needs.
    pub base: CommitId,
    /// The first card and the commits of each batch that has been joined, in order.
    pub finished: Vec<(u32, CommitRange)>,
}

impl ParallelGroup {
    /// Returns the task's commit after the last joined batch, or the base if none has been joined.
    pub fn tip(&self) -> &CommitId {
        self.finished.last().map_or(&self.base, |(_, range)| &range.to)
    }

    /// Records that the batch which begins with `card` has been joined, and has brought the task to the commit `head`.
    pub fn add_finished(&mut self, card: u32, head: &CommitId) {
        self.finished.push((card, CommitRange { from: self.tip().clone(), to: head.clone() }));
    }
}
