//! `fleet/orders.json` on the board: the instructions that all the workers of a fleet follow.

use std::collections::BTreeSet;

use fabric::{Hub, Slug};
use serde::{Deserialize, Serialize};
use shuttle::Dollars;
use sys::Result;
use sys::clock::{self, Timestamp};
use sys::stored::{self, Stored};

use crate::TaskFlags;

/// The instructions that `lyx fleet run` stores on the board for all the workers of a fleet: the flags for the board's
/// tasks, and when to stop.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FleetOrders {
    /// The flags for every task. A task's own flags override them.
    pub flags: TaskFlags,
    /// When the fleet began this drain of the board.
    pub since: Timestamp,
    /// How often `lyx fleet run` has been called. Each call lets every stopped task be tried again.
    pub round: u64,
    /// The time at which the fleet is to stop, if it has one.
    pub stop_at: Option<Timestamp>,
    /// The cost at which the fleet is to stop, if it has such a cap.
    pub spend: Option<Dollars>,
    /// Whether the fleet waits for new tasks once all are done.
    pub watches: bool,
    /// Why the fleet has stopped. While this is set, no task is to run.
    pub stopped: Option<String>,
    /// The tasks that a person has paused or cancelled.
    pub held: BTreeSet<Slug>,
}

impl Stored for FleetOrders {
    const VERSION: u32 = 1;
}

impl FleetOrders {
    /// The file's path, relative to the board's folder.
    pub const PATH: &str = "fleet/orders.json";

    /// Reads the orders from the hub's board. Returns `None` before the first `lyx fleet run`.
    pub fn load(hub: &Hub) -> Result<Option<Self>> {
        stored::load(&hub.board_folder().join(Self::PATH))
    }

    /// Returns whether the orders are known to be meant for this task. Unless the fleet is still watching for new
    /// tasks, they do not apply to a task that was added after the drain began.
    pub fn apply_to(&self, entry: &board::BoardEntry) -> bool {
        (self.watches && self.stopped.is_none()) || entry.added.is_none_or(|added| added <= self.since)
    }

    /// Returns whether the task must not run, because the fleet has stopped or a person has paused or cancelled it.
    pub fn forbid_running(&self, slug: &Slug) -> bool {
        self.stopped.is_some() || self.held.contains(slug)
    }

    /// Returns why the fleet must stop now that it has spent `cost`: it has reached its spending cap or its time to
    /// stop. Returns `None` if it may go on, or has stopped already.
    pub fn reason_to_stop(&self, cost: Dollars) -> Option<String> {
        let spent = self.spend.filter(|cap| cost >= *cap).map(|cap| format!("{cost} is spent, and the cap is {cap}"));
        let late = self.stop_at.filter(|time| clock::now() >= *time).map(|_| "it is time to stop".to_owned());
        spent.or(late).filter(|_| self.stopped.is_none())
    }
}
