//! Reads and writes the folder `fleet/` on the board: the fleet's orders, and why a task could not be started.

use fabric::Slug;
use serde::{Deserialize, Serialize};
use settings::config;
use shuttle::Dollars;
use sys::stored::{self, Stored};
use sys::{Error, Result};
use task::FleetOrders;

use crate::fleet::FleetMember;

/// The error with which a fleet's worker failed to start a task. It is stored on the board, so that every hub shows the
/// task as failed for as long as the task's circumstances stay the same.
#[derive(Serialize, Deserialize)]
pub(super) struct StartFailure {
    /// The value of [`super::TurnRequest::circumstances`] when the start failed.
    pub circumstances: String,
    pub error: Error,
}

impl Stored for StartFailure {
    const VERSION: u32 = 1;
}

impl FleetMember {
    /// Returns the fleet's orders, or `None` before the first `lyx fleet run`.
    pub fn orders(&self) -> Result<Option<FleetOrders>> {
        FleetOrders::load(&self.hub)
    }

    /// Applies `change` to the orders and pushes them for every member, in a commit with `subject`. Returns the new
    /// orders.
    pub fn change_orders(&self, subject: &str, change: impl FnOnce(&mut FleetOrders)) -> Result<FleetOrders> {
        self.catch_up()?;
        let mut orders = self.orders()?.unwrap_or_default();
        change(&mut orders);
        self.publish(FleetOrders::PATH, &orders, subject).map(|()| orders)
    }

    /// Returns what all workers have spent since the fleet's drain began, as far as their meters go back.
    pub fn cost(&self, orders: &FleetOrders) -> Result<Dollars> {
        let spendings = self.meter().spendings(|at| at >= orders.since)?;
        Ok(config::prices_or_shipped(&self.hub)?.cost(&spendings.values().sum()))
    }

    /// Returns the last recorded failure to start the task, if there is one that can be read.
    pub(super) fn start_failure(&self, slug: &Slug) -> Option<StartFailure> {
        stored::load(&self.hub.board_folder().join(start_failure_path(slug))).ok()?
    }

    /// Records for every member that the task could not be started.
    pub(super) fn publish_start_failure(&self, slug: &Slug, failure: &StartFailure) -> Result<()> {
        self.publish(&start_failure_path(slug), failure, &format!("{slug}: not started"))
    }

    /// Commits `value` at `path` on the board, and pushes the board.
    fn publish(&self, path: &str, value: &impl Stored, subject: &str) -> Result<()> {
        self.hub.board().open()?.write(path, stored::encode(value)?, subject)?;
        self.remotes.push_shared(&self.hub.board()).map(drop)
    }
}

fn start_failure_path(slug: &Slug) -> String {
    format!("fleet/refused/{slug}.json")
}
