//! Where the batch in hand stands, and what follows each failure.

mod lanes;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use shuttle::Role;
use sys::stored::Stored;
use task::{Revision, StepId};

pub(crate) use self::lanes::{Apart, Rest, Stretch};

/// `webster.json`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// The batch in hand in the task's own worktree.
    pub current: Option<Current>,
    /// Those that have been given a lane and are not joined, by their first cards.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub apart: BTreeMap<u32, Apart>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stretch: Option<Stretch>,
    /// How many steps each card number has had. It only grows, so no id is used twice.
    pub steps: BTreeMap<u32, u32>,
    /// The epoch of each return to the planner.
    pub replans: Vec<u32>,
}

impl Stored for Progress {
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Current {
    /// A hash of the batch's cards. A card that was rewritten is new work.
    pub cards: String,
    pub first_card: u32,
    pub stage: Stage,
    /// How far up the ladder of implementer, hand-backs and recoveries the batch has come in `epoch`.
    pub rung: u32,
    pub epoch: u32,
    /// What went wrong last.
    pub findings: Vec<String>,
    pub last_step: Option<StepId>,
    /// How many answers a local model has been asked for.
    #[serde(default)]
    pub local_tries: u32,
    /// Its last, if that has failed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub local_answer: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "stage", rename_all = "lowercase")]
pub(crate) enum Stage {
    /// The next rung of the ladder is yet to be chosen.
    Climb,
    Work {
        id: StepId,
        role: Role,
        round: u32,
    },
    Check,
    Replan {
        id: StepId,
    },
    /// Waits for a person. `claimed_done` says that only the checks stood in the way of `revision`.
    Spent {
        revision: Revision,
        claimed_done: bool,
    },
}

impl Progress {
    pub const PATH: &str = "webster.json";

    /// Where the batch that begins with `card` stands.
    pub fn of(&self, card: u32) -> Option<&Current> {
        self.apart.get(&card).map(|apart| &apart.current).or(self.current.as_ref())
    }

    pub fn put(&mut self, current: Current) {
        match self.apart.get_mut(&current.first_card) {
            Some(apart) => apart.current = current,
            None => self.current = Some(current),
        }
    }

    pub fn next_step(&mut self, card: u32, role: Role) -> (StepId, u32) {
        let steps = self.steps.entry(card).or_default();
        *steps += 1;
        (StepId::new(format!("card-{card:02}-{steps}-{role}")), *steps)
    }
}
