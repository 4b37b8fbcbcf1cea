//! All of a fleet that is not Temporal's: what is to be run, and one task's turn on a worker.
//!
//! The weft stays the record. The [`Orders`] of `fleet run` lie on the board, the [`Roster`] follows from the board and
//! the tasks' records, and a [`Shift`] drives one task. So Temporal is told only names and states.

mod orders;
mod roster;
mod shift;

use std::collections::BTreeSet;
use std::time::Duration;

use fabric::{Hub, Remotes};
use git::Branch;
use loom::Recipe;
use settings::config::{self, Config};
use shuttle::{ClientName, Meter, MeterSnapshot};
use status::Status;
use steering::removal;
use sys::{Error, ErrorCode, Machine, Result, stored};
use task::Flags;

pub use self::roster::{Cue, Enlisted, Roster};
pub use self::shift::{Shift, Turn};

/// A hub that pushes, as a part of its fleet.
#[derive(Clone)]
pub struct Member {
    pub machine: Machine,
    pub hub: Hub,
    remotes: Remotes,
    /// Of the project's remote.
    remote: String,
    settings: config::Fleet,
}

impl Member {
    pub fn of(machine: &Machine, hub: &Hub) -> Result<Self> {
        let remotes = config::remotes(hub)?;
        let Some((remote, remotes)) = remotes.and_then(|it| Some((it.warp.as_ref()?.name().to_owned(), it))) else {
            return Err(Error::new(
                ErrorCode::WrongState,
                "a fleet shares its work through two remotes, and this hub does not push to both",
            )
            .hint("give the project a remote, make an empty repository for the weft, and: lyx fabric remote URL"));
        };
        Ok(Self { machine: machine.clone(), hub: hub.clone(), remotes, remote, settings: config::fleet_of(hub)? })
    }

    /// In a hub that is cloned from `weft`, unless it is there.
    pub fn join(machine: &Machine, weft: &git::RemoteUrl, into: &std::path::Path) -> Result<Self> {
        Self::of(machine, &steering::topology::clone(machine, weft, None, into)?)
    }

    /// Refuses what would stop every worker, and warns of what they cannot see.
    pub fn require_runnable(&self, flags: &Flags) -> Result<()> {
        let hub = &self.hub;
        let warp = self.hub.warp();
        Config::load(Some(hub))?;
        flags.recipe.as_ref().map(|name| Recipe::find(name, Some(hub), &hub.prime)).transpose()?;
        let Some(parent) = flags.base.as_ref().map(Branch::new).or(warp.current_branch()?) else { return Ok(()) };
        let push = format!("git push {} {parent}", self.remote);
        let Some(theirs) = self.remotes.warp.as_ref().map(|it| it.fetch_branch(&parent)).transpose()?.flatten() else {
            return Err(Error::new(
                ErrorCode::BadBase,
                format!("{parent} is not on {}, where the workers get it", self.remote),
            )
            .hint(push));
        };
        if warp.tip(&parent)?.map(|ours| warp.is_ancestor(&ours, &theirs)).transpose()? == Some(false) {
            log::warn!("the workers start without your unpushed commits; to give them those: {push}");
        }
        Ok(())
    }

    /// The same for every member.
    pub fn fleet(&self) -> Result<String> {
        self.settings.name.clone().map_or_else(|| Ok(format!("lyx-{}", self.hub.project_id()?)), Ok)
    }

    /// Between two looks at the remote.
    pub fn interval(&self) -> Duration {
        self.settings.look
    }

    pub fn interval_in_seconds(&self) -> u32 {
        u32::try_from(self.interval().as_secs()).unwrap_or(u32::MAX).max(1)
    }

    /// How long a silent worker keeps a task.
    pub fn claim(&self) -> Duration {
        self.remotes.timing.claim_duration
    }

    /// Exchanges the board and the meter with the others. Unlike a run, it fails while the remote is away.
    pub fn catch_up(&self) -> Result<()> {
        let remotes = &self.remotes;
        let board = self.hub.board();
        let account = &self.settings.account;
        remotes.fetch_all()?;
        drop(board.open()?);
        remotes.push_shared(&board)?;
        for (name, bytes) in remotes.other_hubs_reports()? {
            self.meter().import_snapshot(&name, stored::decode::<MeterSnapshot>(&bytes, name.as_ref())?, account)?;
        }
        Ok(())
    }

    /// Tells the others what this hub has spent, and which limits it has met.
    pub fn post_meter(&self) -> Result<()> {
        self.remotes.publish_hub_report(&stored::encode(&self.meter().snapshot(&self.settings.account)?)?)
    }

    /// The clients that are installed here, each of which is a label.
    pub fn clients(&self) -> Result<BTreeSet<String>> {
        let settings = Config::load(Some(&self.hub))?.shuttle.settings;
        let is_installed = |client: &ClientName| self.machine.find_program(settings.program_of(*client)).is_some();
        Ok(ClientName::all().filter(is_installed).map(|client| client.as_str().to_owned()).collect())
    }

    /// Removes the worktrees of the tasks that have landed.
    pub fn sweep(&self) -> Result<()> {
        for pair in self.hub.slugs()?.iter().map(|slug| self.hub.pair(slug)).filter(|pair| pair.has_worktree()) {
            if Status::glance(&pair).is_ok_and(|it| it.is_done() && it.landed.is_some())
                && (pair.is_behind_remote()? || !pair.has_unpushed()?)
            {
                removal::put_away(&pair);
            }
        }
        Ok(())
    }

    fn meter(&self) -> Meter {
        status::cost::meter_of(&self.hub)
    }
}
