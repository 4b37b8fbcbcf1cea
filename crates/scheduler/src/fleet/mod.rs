//! The part of a fleet that does not depend on Temporal: which tasks are to be run, and one task's turn on a worker.
//!
//! The weft stays the truth. The orders of `lyx fleet run` are stored on the board (`orders`), the
//! [`FleetTaskList`] follows from the board and the tasks' wefts (`task_list`), and a [`WorkerTurn`] drives one task
//! (`turn`). So Temporal is told only names and states.

mod orders;
mod task_list;
mod turn;

use std::collections::BTreeSet;
use std::time::Duration;

use fabric::{Hub, Remotes};
use git::Branch;
use loom::Recipe;
use settings::config::{self, Config};
use shuttle::{ClientName, Meter, MeterSnapshot};
use status::TaskStatus;
use steering::removal;
use sys::{Error, ErrorCode, Machine, Result, stored};
use task::TaskFlags;

pub use self::task_list::{FleetTaskList, ScheduledTask, TurnRequest};
pub use self::turn::{TurnOutcome, WorkerTurn};

/// One hub that takes part in a fleet, as a worker or for an operator's commands. It has the remotes through which the
/// fleet's machines share the board and the tasks.
#[derive(Clone)]
pub struct FleetMember {
    pub machine: Machine,
    pub hub: Hub,
    remotes: Remotes,
    /// The name of the project's git remote.
    remote: String,
    settings: config::FleetConfig,
}

impl FleetMember {
    /// Opens `hub` as a member of its fleet. Fails unless the hub pushes both the project and the weft.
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

    /// Joins the fleet with a hub in the folder `into`, which is cloned from the remote `weft` unless it is there
    /// already.
    pub fn join(machine: &Machine, weft: &git::RemoteUrl, into: &std::path::Path) -> Result<Self> {
        Self::of(machine, &steering::topology::clone(machine, weft, None, into)?)
    }

    /// Fails if broken settings, a missing recipe or an unpushed parent branch would stop every worker. Warns of
    /// commits that the workers cannot see.
    pub fn require_runnable(&self, flags: &TaskFlags) -> Result<()> {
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

    /// Returns the fleet's name, which is the same for every member.
    pub fn fleet_name(&self) -> Result<String> {
        self.settings.name.clone().map_or_else(|| Ok(format!("lyx-{}", self.hub.project_id()?)), Ok)
    }

    /// Returns the time between two polls of the remote.
    pub fn poll_interval(&self) -> Duration {
        self.settings.look
    }

    /// Returns [`Self::poll_interval`] in whole seconds, and at least 1.
    pub fn poll_interval_in_seconds(&self) -> u32 {
        u32::try_from(self.poll_interval().as_secs()).unwrap_or(u32::MAX).max(1)
    }

    /// Returns how long a worker that has gone silent keeps its claim on a task.
    pub fn claim_duration(&self) -> Duration {
        self.remotes.timing.claim_duration
    }

    /// Exchanges the board with the remote, and takes in the other hubs' meters. Unlike a run, it fails while the
    /// remote cannot be reached.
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

    /// Tells the other hubs what this one has spent, and which usage limits it has met.
    pub fn publish_meter(&self) -> Result<()> {
        self.remotes.publish_hub_report(&stored::encode(&self.meter().snapshot(&self.settings.account)?)?)
    }

    /// Returns the names of the agent clients that are installed on this machine. Each is one of the worker's labels.
    pub fn installed_clients(&self) -> Result<BTreeSet<String>> {
        let settings = Config::load(Some(&self.hub))?.shuttle.settings;
        let is_installed = |client: &ClientName| self.machine.find_program(settings.program_of(*client)).is_some();
        Ok(ClientName::all().filter(is_installed).map(|client| client.as_str().to_owned()).collect())
    }

    /// Removes the tasks that have landed from this hub's disk, once they have nothing left to push.
    pub fn remove_landed_tasks(&self) -> Result<()> {
        for pair in self.hub.slugs()?.iter().map(|slug| self.hub.pair(slug)).filter(|pair| pair.has_worktree()) {
            if TaskStatus::read_without_obligations(&pair).is_ok_and(|it| it.is_done() && it.landed.is_some())
                && (pair.is_behind_remote()? || !pair.has_unpushed()?)
            {
                removal::remove_locally(&pair);
            }
        }
        Ok(())
    }

    fn meter(&self) -> Meter {
        status::cost::meter_of(&self.hub)
    }
}
