//! `fleet/` on the board: what the fleet has been told, and why a task could not be started.

use std::collections::BTreeSet;

use fabric::{Hub, Slug};
use serde::{Deserialize, Serialize};
use shuttle::Dollars;
use sys::clock::{self, Timestamp};
use sys::stored::{self, Stored};
use sys::{Error, Result};

use super::Member;
use crate::{Flags, config};

const PATH: &str = "fleet/orders.json";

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

/// It holds while the task's circumstances are the same.
#[derive(Serialize, Deserialize)]
pub(super) struct Refusal {
    pub circumstances: String,
    pub error: Error,
}

impl Stored for Refusal {
    const VERSION: u32 = 1;
}

impl Orders {
    /// `None` before the first `fleet run`.
    pub(crate) fn of(hub: &Hub) -> Result<Option<Self>> {
        stored::load(&hub.board_folder().join(PATH))
    }

    /// Whether they are known to be meant for this task. A drain that has ended says nothing of later ones.
    pub(crate) fn reach(&self, entry: &board::Entry) -> bool {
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
        self.publish(PATH, &orders, subject).map(|()| orders)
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
