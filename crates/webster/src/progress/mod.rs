//! The stored state of the work on a plan's batches, from which a resumed run goes on.

mod lanes;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use shuttle::Role;
use sys::stored::Stored;
use task::{CodeRevision, StepId};

pub(crate) use self::lanes::{LaneBatch, LaneOutcome, ParallelGroup};

/// The stored state of the work on a task's unfinished batches. It is the file `webster.json` in the weft.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct WebsterProgress {
    /// The progress of the batch that is being worked on in the task's own worktree.
    pub current: Option<BatchProgress>,
    /// The batches that have been given a lane and are not joined yet, by their first cards.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub apart: BTreeMap<u32, LaneBatch>,
    /// The group of batches that is running side by side, if the task uses lanes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stretch: Option<ParallelGroup>,
    /// How many steps each batch has had, by its first card. A step that was begun always counts, so no id is used
    /// twice.
    pub steps: BTreeMap<u32, u32>,
    /// The epoch of each return to the planner. An epoch counts the renewals of the budgets by `loom retry`.
    pub replans: Vec<u32>,
}

impl Stored for WebsterProgress {
    const VERSION: u32 = 1;
}

/// The stored progress of one batch: what is to happen next, how many agents have tried it, and its last failure.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct BatchProgress {
    /// A hash of the batch's cards. A card that was rewritten is new work.
    pub cards: String,
    /// The number of the batch's first card.
    pub first_card: u32,
    /// What is to happen next.
    pub stage: BatchStage,
    /// The position, in `epoch`, of the next agent in the order of tries: first the implementer, then the hand-backs of
    /// a failure to it, and then fresh recovery agents.
    pub rung: u32,
    /// The epoch for which `rung` counts. The tries start again in a new one.
    pub epoch: u32,
    /// What went wrong in the last attempt or check. The next agent is told this.
    pub findings: Vec<String>,
    /// The batch's last agent step, whose session a hand-back continues.
    pub last_step: Option<StepId>,
    /// How many answers a local model has been asked for.
    #[serde(default)]
    pub local_tries: u32,
    /// The local model's last answer, if that has failed and is short enough to be shown to it again; or else empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub local_answer: String,
}

/// What is to happen next in the work on one batch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "stage", rename_all = "lowercase")]
pub(crate) enum BatchStage {
    /// The agent that tries next is yet to be chosen.
    #[serde(rename = "climb")]
    ChooseAgent,
    /// An agent with `role` is to work on the batch, in the step `id`. `round` counts the batch's steps from 1.
    Work { id: StepId, role: Role, round: u32 },
    /// The work is reported done, and lyx's checks are to run on it.
    Check,
    /// The planner is to revise the plan, in the step `id`.
    Replan { id: StepId },
    /// The attempts are spent, and the batch waits for a person. `revision` is the code at that moment. `claimed_done`
    /// says that the work was reported done, and only its checks have failed.
    Spent { revision: CodeRevision, claimed_done: bool },
}

impl WebsterProgress {
    pub const PATH: &str = "webster.json";

    /// Returns the saved progress for the batch that begins with `card`: that of its lane, or else that of the task's
    /// own worktree, which may be another batch's.
    pub fn of(&self, card: u32) -> Option<&BatchProgress> {
        self.apart.get(&card).map(|lane_batch| &lane_batch.current).or(self.current.as_ref())
    }

    /// Replaces a batch's progress: that of its lane if it has one, and otherwise that of the task's own worktree.
    pub fn put(&mut self, current: BatchProgress) {
        match self.apart.get_mut(&current.first_card) {
            Some(lane_batch) => lane_batch.current = current,
            None => self.current = Some(current),
        }
    }

    /// Counts one more step for the batch that begins with `card`. Returns the step's id, and its number from 1.
    pub fn next_step(&mut self, card: u32, role: Role) -> (StepId, u32) {
        let steps = self.steps.entry(card).or_default();
        *steps += 1;
        (StepId::new(format!("card-{card:02}-{steps}-{role}")), *steps)
    }
}
