//! `fleet/` on the board: what the fleet has been told, and why a task could not be started.

use fabric::Slug;
use serde::{Deserialize, Serialize};
use settings::config;
use shuttle::Dollars;
use sys::stored::{self, Stored};
use sys::{Error, Result};
use task::Orders;

use crate::fleet::Member;

/// It holds while the task's circumstances are the same.
#[derive(Serialize, Deserialize)]
pub(super) struct Refusal {
    pub circumstances: String,
    pub error: Error,
}

impl Stored for Refusal {
    const VERSION: u32 = 1;
}

impl Member {
    /// `None` before the first `fleet run`.
    pub fn orders(&self) -> Result<Option<Orders>> {
        Orders::of(&self.hub)
    }

    /// Changes the orders for every member.
    pub fn order(&self, subject: &str, change: impl FnOnce(&mut Orders)) -> Result<Orders> {
        self.catch_up()?;
        let mut orders = self.orders()?.unwrap_or_default();
        change(&mut orders);
        self.publish(Orders::PATH, &orders, subject).map(|()| orders)
    }

    /// Of all workers since the drain began, as far as their meters go back.
    pub fn cost(&self, orders: &Orders) -> Result<Dollars> {
        let spendings = self.meter().spendings(|at| at >= orders.since)?;
        Ok(config::prices_or_shipped(&self.hub)?.cost(&spendings.values().sum()))
    }

    pub(super) fn refusal(&self, slug: &Slug) -> Option<Refusal> {
        stored::load(&self.hub.board_folder().join(refusal_path(slug))).ok()?
    }

    pub(super) fn refuse(&self, slug: &Slug, refusal: &Refusal) -> Result<()> {
        self.publish(&refusal_path(slug), refusal, &format!("{slug}: not started"))
    }

    fn publish(&self, path: &str, value: &impl Stored, subject: &str) -> Result<()> {
        self.hub.board().open()?.write(path, stored::encode(value)?, subject)?;
        self.remotes.push_shared(&self.hub.board()).map(drop)
    }
}

fn refusal_path(slug: &Slug) -> String {
    format!("fleet/refused/{slug}.json")
}
