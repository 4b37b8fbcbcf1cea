//! Where the batch in hand stands, and what follows each failure.

use std::collections::BTreeMap;

use gateway::StepId;
use serde::{Deserialize, Serialize};
use shuttle::Role;
use sys::stored::Stored;

use crate::Small;
use crate::lanes::{Apart, Stretch};

/// The `webster` config module.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// How often a failure goes back to the batch's implementer.
    pub handbacks: u32,
    /// How many fresh agents try after that.
    pub recoveries: u32,
    /// How often, in the whole task, cards may go back to the planner.
    pub replans: u32,
    /// The most cards that one implementer is given.
    pub batch: u32,
    /// Whether implementers start as copies of one session that has read the plan.
    pub master: bool,
    /// The most batches that run side by side. It comes from `--lanes`.
    #[serde(default = "one")]
    pub lanes: u32,
    /// Set if a local model gets each small card first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local: Option<Small>,
}

fn one() -> u32 {
    1
}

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
        revision: String,
        claimed_done: bool,
    },
}

impl Limits {
    /// Who works on this rung, if anyone still does.
    pub(crate) fn role_at(self, rung: u32) -> Option<Role> {
        match rung.checked_sub(self.first_recovery()) {
            None => Some(Role::Implement),
            Some(recovery) => (recovery < self.recoveries).then_some(Role::Recover),
        }
    }

    pub(crate) fn first_recovery(self) -> u32 {
        1 + self.handbacks
    }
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
