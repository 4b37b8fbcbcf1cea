//! `fleet/orders.json` on the board: what the fleet has been told.

use std::collections::BTreeSet;

use fabric::{Hub, Slug};
use serde::{Deserialize, Serialize};
use shuttle::Dollars;
use sys::Result;
use sys::clock::{self, Timestamp};
use sys::stored::{self, Stored};

use crate::Flags;

/// What `lyx fleet run` has told all the workers: the flags for the board's tasks, and when to stop.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Orders {
    /// For the tasks that do not have their own.
    pub flags: Flags,
    /// When this drain began.
    pub since: Timestamp,
    /// Counts the calls of `fleet run`, each of which gives every stopped task another turn.
    pub round: u64,
    pub stop_at: Option<Timestamp>,
    pub spend: Option<Dollars>,
    /// Whether the fleet waits for new tasks once all are done.
    pub watches: bool,
    /// Why no task is to run.
    pub stopped: Option<String>,
    /// The tasks that a person has paused or cancelled.
    pub held: BTreeSet<Slug>,
}

impl Stored for Orders {
    const VERSION: u32 = 1;
}

impl Orders {
    /// From the top of the board.
    pub const PATH: &str = "fleet/orders.json";

    /// `None` before the first `fleet run`.
    pub fn of(hub: &Hub) -> Result<Option<Self>> {
        stored::load(&hub.board_folder().join(Self::PATH))
    }

    /// Whether they are known to be meant for this task. A drain that has ended says nothing of later ones.
    pub fn reach(&self, entry: &board::BoardEntry) -> bool {
        (self.watches && self.stopped.is_none()) || entry.added.is_none_or(|added| added <= self.since)
    }

    pub fn holds(&self, slug: &Slug) -> bool {
        self.stopped.is_some() || self.held.contains(slug)
    }

    /// Why the fleet is to stop now, at this cost, if it has not yet.
    pub fn bound_reached(&self, cost: Dollars) -> Option<String> {
        let spent = self.spend.filter(|cap| cost >= *cap).map(|cap| format!("{cost} is spent, and the cap is {cap}"));
        let late = self.stop_at.filter(|time| clock::now() >= *time).map(|_| "it is time to stop".to_owned());
        spent.or(late).filter(|_| self.stopped.is_none())
    }
}
