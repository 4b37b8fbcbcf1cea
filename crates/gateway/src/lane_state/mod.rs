//! The state in memory of the lanes that are at work. None of it is stored, and all of it is made again after a crash.

mod background;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use evidence::{Checker, CommandResult};
use fabric::Worktree;
use shed::Halt;
use shuttle::Attempt;
use sys::{Interrupt, Result};

pub(crate) use self::background::{BackgroundWait, CommandKey, WaitResult};
use crate::WorkState;

/// The lanes (separate worktrees in which batches run side by side) that a driver has open, with the channel on which
/// it learns that one of them can go on.
pub(crate) struct OpenLanes {
    /// The open lanes, by the first cards of their batches.
    pub open: BTreeMap<u32, OpenLane>,
    /// Whether the run is to stop, so that no lane begins another attempt.
    pub is_draining: bool,
    /// Each wait that ends sends on this channel.
    wake_up: Sender<()>,
    /// The receiving end of `wake_up`.
    pub woken: Receiver<()>,
}

/// One lane that a driver has open: the separate worktree in which a batch is implemented, the checker that runs
/// commands there, and the state of the work.
pub(crate) struct OpenLane {
    pub worktree: Worktree,
    pub checker: Checker,
    pub context: LaneContext,
}

/// The state in memory of the batch that runs in one lane: its progress, what it waits for, and the results of its
/// commands. A gateway borrows it while it works in that lane.
pub(crate) struct LaneContext {
    /// The lane's number, from 1.
    pub number: u32,
    /// The first card of the lane's batch.
    pub card: u32,
    /// The folder of the task's own worktree.
    pub task_worktree: PathBuf,
    pub work: WorkState,
    /// The thread that waits for the lane's agent or check, if there is one.
    pub wait: Option<BackgroundWait>,
    /// The attempt that is open, and since when it has been watched.
    pub agent: Option<(Attempt, Instant)>,
    /// The results of the commands that have run since the last attempt. When the lane's code runs again, it gets
    /// these, and the commands are not repeated.
    pub command_results: BTreeMap<CommandKey, CommandResult>,
}

impl Default for OpenLanes {
    fn default() -> Self {
        let (wake_up, woken) = mpsc::channel();
        Self { open: BTreeMap::new(), is_draining: false, wake_up, woken }
    }
}

impl OpenLanes {
    pub fn waits(&self) -> impl Iterator<Item = &BackgroundWait> {
        self.open.values().filter_map(|lane| lane.context.wait.as_ref())
    }
}

impl LaneContext {
    /// Runs `wait` in the background. Returns [`Halt::Pending`], which the lane's code must return in turn.
    pub fn wait_for(
        &mut self,
        lanes: &OpenLanes,
        wait: impl FnOnce(&Interrupt) -> Result<WaitResult> + Send + 'static,
    ) -> Halt {
        self.wait = Some(BackgroundWait::start(lanes.wake_up.clone(), wait));
        Halt::Pending
    }

    /// As [`LaneContext::wait_for`], until the agent of `attempt` has ended.
    pub fn wait_for_agent(&mut self, lanes: &OpenLanes, attempt: Attempt) -> Halt {
        self.agent = Some((attempt.clone(), Instant::now()));
        self.wait_for(lanes, move |interrupt| attempt.wait_for_keeper(interrupt).map(|()| WaitResult::Agent))
    }

    /// Call when an attempt has ended. It may have changed the code, so every command must run again.
    pub fn forget_attempt(&mut self) {
        self.agent = None;
        self.command_results.clear();
    }
}
