//! What this process holds for the lanes that are at work. All of it is made again after a crash.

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

/// The lanes of one run.
pub(crate) struct Lanes {
    /// By the first cards of their batches.
    pub open: BTreeMap<u32, OpenLane>,
    /// Set once the run is to stop, so that no lane begins another attempt.
    pub is_draining: bool,
    /// Each wait that ends sends on this channel.
    wake_up: Sender<()>,
    pub woken: Receiver<()>,
}

/// A lane's worktree and checker, and what is going on in it.
pub(crate) struct OpenLane {
    pub worktree: Worktree,
    pub checker: Checker,
    pub context: LaneContext,
}

/// The state that one lane owns. The gateway that works in the lane is lent it.
pub(crate) struct LaneContext {
    pub number: u32,
    /// The first card of the lane's batch.
    pub card: u32,
    /// The folder of the task's own worktree.
    pub task_worktree: PathBuf,
    pub work: WorkState,
    pub wait: Option<BackgroundWait>,
    /// The attempt that is open, and since when it has been watched.
    pub agent: Option<(Attempt, Instant)>,
    /// The commands that have run since the last attempt, which answer for those when the lane's code runs again.
    pub ran: BTreeMap<CommandKey, CommandResult>,
}

impl Default for Lanes {
    fn default() -> Self {
        let (wake_up, woken) = mpsc::channel();
        Self { open: BTreeMap::new(), is_draining: false, wake_up, woken }
    }
}

impl Lanes {
    pub fn waits(&self) -> impl Iterator<Item = &BackgroundWait> {
        self.open.values().filter_map(|lane| lane.context.wait.as_ref())
    }
}

impl LaneContext {
    /// Has `wait` go on in the background. The lane's code is to return the [`Halt::Pending`] that this gives.
    pub fn wait_for(
        &mut self,
        lanes: &Lanes,
        wait: impl FnOnce(&Interrupt) -> Result<WaitResult> + Send + 'static,
    ) -> Halt {
        self.wait = Some(BackgroundWait::start(lanes.wake_up.clone(), wait));
        Halt::Pending
    }

    /// As [`LaneContext::wait_for`], until the agent of `attempt` has ended.
    pub fn wait_for_agent(&mut self, lanes: &Lanes, attempt: Attempt) -> Halt {
        self.agent = Some((attempt.clone(), Instant::now()));
        self.wait_for(lanes, move |interrupt| attempt.wait_for_keeper(interrupt).map(|()| WaitResult::Agent))
    }

    /// Call when an attempt has ended. It may have changed the code, so every command must run again.
    pub fn forget_attempt(&mut self) {
        self.agent = None;
        self.ran.clear();
    }
}
