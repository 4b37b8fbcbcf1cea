//! The parent branch on the project's remote, for a hub that pushes.

use std::time::{Duration, Instant};

use fabric::{HeldClaim, LandingQueue};
use gateway::Gateway;
use git::CommitId;
use shed::{Flow, Halt, Stop};
use sys::Error;

use crate::parent::Parent;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_millis(100);

/// What a landing goes on top of.
#[derive(PartialEq)]
pub(crate) struct Target {
    pub old: CommitId,
    /// The tip of the local branch.
    pub local: CommitId,
    /// The tip on the remote, if that is where the task lands.
    pub pushed: Option<CommitId>,
}

impl Target {
    pub fn find(parent: &Parent, tenure: Option<&HeldClaim>, gateway: &mut Gateway) -> Flow<Self> {
        let pushed = pushed_tip(parent, tenure, gateway)?;
        let local = parent.tip()?;
        let (Some(theirs), Some(remote)) = (&pushed, tenure.and_then(|tenure| tenure.remotes.warp.as_ref())) else {
            return Ok(Self { old: local.clone(), local, pushed });
        };
        let warp = &parent.warp;
        let branch = &parent.branch;
        let remote = remote.name();
        if warp.was_published(&local, remote, branch)? {
            return Ok(Self { old: theirs.clone(), local, pushed });
        }
        // The task was built on the user's unpushed commits, so they go along. Any others are not lyx's to push.
        let is_ahead = warp.is_ancestor(theirs, &local)?;
        if is_ahead && warp.is_ancestor(&local, gateway.work().base())? {
            return Ok(Self { old: local.clone(), local, pushed });
        }
        let pull = if is_ahead { String::new() } else { format!("git pull --no-rebase {remote} {branch} && ") };
        let stop = Stop::because(format!("{branch} has commits here that are not on {remote}"));
        Err(Halt::Waiting(stop.hint(format!("on {branch}: {pull}git push {remote} {branch}"))))
    }
}

/// Confirms the claim, and then fetches the parent. It keeps trying for the hub's patience, and then waits.
pub(crate) fn pushed_tip(parent: &Parent, tenure: Option<&HeldClaim>, gateway: &mut Gateway) -> Flow<Option<CommitId>> {
    let Some(tenure) = tenure else { return Ok(None) };
    let fetch = || tenure.remotes.warp.as_ref().map_or(Ok(None), |remote| remote.fetch_branch(&parent.branch));
    let start = Instant::now();
    let mut is_announced = false;
    loop {
        let error = match tenure.confirm().and_then(|()| fetch()) {
            Ok(tip) => return Ok(tip),
            Err(error) => error,
        };
        let Some(left) = tenure.remotes.timing.landing_retry_time.checked_sub(start.elapsed()) else {
            return Err(Halt::Waiting(Stop {
                awaits_the_remote: true,
                ..stop_for("the landing needs the remote", error)
            }));
        };
        if !std::mem::replace(&mut is_announced, true) {
            gateway.announce("waiting for the remote");
        }
        pause_for((start.elapsed() / 2).clamp(TICK, LONGEST_PAUSE).min(left), gateway)?;
    }
}

pub(crate) fn waiting(reason: &str, error: Error) -> Halt {
    Halt::Waiting(stop_for(reason, error))
}

fn stop_for(reason: &str, error: Error) -> Stop {
    Stop { hints: error.hints, code: Some(error.code), ..Stop::because(reason).with([error.message]) }
}

/// One task's part in the race among hubs for the parent.
pub(crate) struct Race {
    /// `None` where the task lands on this machine.
    queue: Option<LandingQueue>,
    has_lost: bool,
    /// Whether the remote has refused a push, with the parent where it was.
    pub was_refused: bool,
}

impl Race {
    pub fn of(parent: &Parent, tenure: Option<&HeldClaim>) -> Self {
        let queue = tenure.filter(|it| it.remotes.warp.is_some()).map(|tenure| tenure.queue(&parent.branch));
        Self { queue, has_lost: false, was_refused: false }
    }

    pub fn note_loss(&mut self) {
        self.has_lost = true;
    }

    pub fn is_first(&mut self) -> bool {
        self.ahead() == 0
    }

    /// The wait can be paused.
    pub fn await_turn(&mut self, gateway: &mut Gateway) -> Flow<()> {
        let start = Instant::now();
        let mut announced = 0;
        while let ahead @ 1.. = self.ahead() {
            if std::mem::replace(&mut announced, ahead) != ahead {
                gateway.announce(&format!("waiting to land, behind {}", sys::text::count(ahead, "task")));
            }
            let pause = (start.elapsed() / 10).max(TICK).saturating_mul(ahead.try_into().unwrap_or(u32::MAX));
            pause_for(pause.min(LONGEST_PAUSE), gateway)?;
        }
        Ok(())
    }

    fn ahead(&mut self) -> usize {
        self.queue.as_mut().map_or(0, |queue| queue.tasks_ahead(self.has_lost))
    }
}

fn pause_for(time: Duration, gateway: &mut Gateway) -> Flow<()> {
    let until = Instant::now() + time;
    while Instant::now() < until {
        gateway.boundary()?;
        std::thread::sleep(TICK);
    }
    Ok(())
}
