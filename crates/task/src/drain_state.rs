//! `_local/drain.json`: the little that one drain leaves for the next.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fabric::{Hub, Slug};
use serde::{Deserialize, Serialize};
use shuttle::{Dollars, Meter, PriceList, TokensByModel};
use sys::Result;
use sys::clock::{self, Timestamp};
use sys::stored::{self, Stored};

use crate::Flags;

#[derive(Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// What drains have been told for the tasks that none has begun yet.
    pub flags: BTreeMap<Slug, Flags>,
    /// It is there until the drain ends by itself, so that no kill and no pause renews a bound.
    pub purse: Option<Purse>,
    /// How many tasks ran at once in the last drain, while any that it had is not done.
    #[serde(default)]
    pub jobs: Option<usize>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Purse {
    since: Timestamp,
    /// What each has used since then.
    attempts: BTreeMap<String, TokensByModel>,
    pub cap: Option<Dollars>,
    pub stop_at: Option<Timestamp>,
}

impl Stored for Memory {
    const VERSION: u32 = 1;
}

impl Memory {
    pub fn load(hub: &Hub) -> Result<Self> {
        Ok(stored::load(&path(hub))?.unwrap_or_default())
    }

    pub fn save(&self, hub: &Hub) -> Result<()> {
        if Self::load(hub)? == *self { Ok(()) } else { stored::save(&path(hub), self) }
    }

    /// That of a drain which was killed or paused, unless its time is over; or else a new one.
    pub fn take_purse(&mut self) -> Purse {
        let now = clock::now();
        let left = self.purse.take().filter(|purse| purse.stop_at.is_none_or(|time| time > now));
        left.unwrap_or(Purse {
            since: now,
            attempts: Default::default(),
            cap: Default::default(),
            stop_at: Default::default(),
        })
    }
}

impl Purse {
    /// Adds what the hub's agents have used since the last call. Returns the cost of all since the drain began.
    pub fn count(&mut self, meter: &Meter, prices: &PriceList) -> Result<Dollars> {
        let since = self.since;
        self.attempts.extend(meter.spendings(|at| at >= since)?);
        Ok(prices.cost(&self.attempts.values().sum()))
    }

    pub fn in_words(&self) -> String {
        let time = self
            .stop_at
            .map_or("with no time to stop".to_owned(), |time| format!("until {}", clock::format_local(time)));
        self.cap.map_or(time.clone(), |cap| format!("{time}, for up to {cap}"))
    }
}

fn path(hub: &Hub) -> PathBuf {
    hub.local_folder().join("drain.json")
}
