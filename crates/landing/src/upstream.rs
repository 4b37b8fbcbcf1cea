//! The parent branch on the project's remote, for a hub that pushes: finding its tip, and queueing with other hubs to
//! move it.

use std::time::{Duration, Instant};

use fabric::{HeldClaim, LandingQueue};
use gateway::Gateway;
use git::CommitId;
use shed::{Flow, Halt, Stop};
use sys::Error;

use crate::parent::ParentBranch;

/// The longest time between two looks at the remote.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How often a waiting run checks for a pause.
const TICK: Duration = Duration::from_millis(100);

/// The tips of the parent branch, here and on the remote, and the one of them that a landing goes on top of.
#[derive(PartialEq)]
pub(crate) struct ParentTips {
    /// The commit that the landing goes on top of: the remote's tip, or else the local one.
    pub old: CommitId,
    /// The tip of the local branch.
    pub local: CommitId,
    /// The tip on the remote, if that is where the task lands.
    pub remote_tip: Option<CommitId>,
}

impl ParentTips {
    /// Reads the local tip and, with a `claim`, fetches the remote's. Makes the run wait if the local branch has
    /// unpushed commits that the task was not built on.
    pub fn find(parent: &ParentBranch, claim: Option<&HeldClaim>, gateway: &mut Gateway) -> Flow<Self> {
        let remote_tip = fetch_remote_tip(parent, claim, gateway)?;
        let local = parent.tip()?;
        let (Some(theirs), Some(remote)) = (&remote_tip, claim.and_then(|claim| claim.remotes.warp.as_ref())) else {
            return Ok(Self { old: local.clone(), local, remote_tip });
        };
        let warp = &parent.warp;
        let branch = &parent.branch;
        let remote = remote.name();
        if warp.was_published(&local, remote, branch)? {
            return Ok(Self { old: theirs.clone(), local, remote_tip });
        }
        // The task was built on the user's unpushed commits, so they go along. Any others are not lyx's to push.
        let is_ahead = warp.is_ancestor(theirs, &local)?;
        if is_ahead && warp.is_ancestor(&local, gateway.work().base())? {
            return Ok(Self { old: local.clone(), local, remote_tip });
        }
        let pull = if is_ahead { String::new() } else { format!("git pull --no-rebase {remote} {branch} && ") };
        let stop = Stop::because(format!("{branch} has commits here that are not on {remote}"));
        Err(Halt::Waiting(stop.hint(format!("on {branch}: {pull}git push {remote} {branch}"))))
    }
}

/// Confirms the claim, and then fetches the parent and returns its tip on the remote. Returns `None` without a claim,
/// or if there is no such remote branch. It keeps trying for the hub's retry time, and then makes the run wait.
pub(crate) fn fetch_remote_tip(
    parent: &ParentBranch,
    claim: Option<&HeldClaim>,
    gateway: &mut Gateway,
) -> Flow<Option<CommitId>> {
    let Some(claim) = claim else { return Ok(None) };
    let fetch = || claim.remotes.warp.as_ref().map_or(Ok(None), |remote| remote.fetch_branch(&parent.branch));
    let start = Instant::now();
    let mut is_announced = false;
    loop {
        let error = match claim.confirm().and_then(|()| fetch()) {
            Ok(tip) => return Ok(tip),
            Err(error) => error,
        };
        let Some(left) = claim.remotes.timing.landing_retry_time.checked_sub(start.elapsed()) else {
            return Err(Halt::Waiting(Stop {
                awaits_the_remote: true,
                ..stop_for("the landing needs the remote", error)
            }));
        };
        if !std::mem::replace(&mut is_announced, true) {
            gateway.announce("waiting for the remote");
        }
        sleep_unless_paused((start.elapsed() / 2).clamp(TICK, LONGEST_PAUSE).min(left), gateway)?;
    }
}

/// Returns the halt that makes a run wait for `reason`, with the message, code and hints of `error`.
pub(crate) fn wait_after_error(reason: &str, error: Error) -> Halt {
    Halt::Waiting(stop_for(reason, error))
}

fn stop_for(reason: &str, error: Error) -> Stop {
    Stop { hints: error.hints, code: Some(error.code), ..Stop::because(reason).with_findings([error.message]) }
}

/// One task's state in the contest among hubs to move the parent branch on the remote: its place in the landing queue,
/// and whether a try of its own has failed.
pub(crate) struct LandingContention {
    /// The queue of the tasks that wait to land on the parent, or `None` where the task lands only on this machine.
    queue: Option<LandingQueue>,
    /// Whether a try at landing has come to nothing. The task then takes a place in the queue, even in an empty one.
    has_lost: bool,
    /// Whether the remote has refused a push although the parent had not moved.
    pub was_refused: bool,
}

impl LandingContention {
    /// Returns the state of a task that has not tried to land yet. It has a queue only if its `claim` comes with a
    /// remote for the project.
    pub fn of(parent: &ParentBranch, claim: Option<&HeldClaim>) -> Self {
        let queue = claim.filter(|it| it.remotes.warp.is_some()).map(|claim| claim.queue(&parent.branch));
        Self { queue, has_lost: false, was_refused: false }
    }

    /// Notes that a try at landing has come to nothing.
    pub fn note_loss(&mut self) {
        self.has_lost = true;
    }

    /// Returns whether no other task is ahead in the queue.
    pub fn is_first(&mut self) -> bool {
        self.ahead() == 0
    }

    /// Waits until no other task is ahead in the queue. The run can be paused meanwhile.
    pub fn await_turn(&mut self, gateway: &mut Gateway) -> Flow<()> {
        let start = Instant::now();
        let mut announced = 0;
        while let ahead @ 1.. = self.ahead() {
            if std::mem::replace(&mut announced, ahead) != ahead {
                gateway.announce(&format!("waiting to land, behind {}", sys::text::count(ahead, "task")));
            }
            let pause = (start.elapsed() / 10).max(TICK).saturating_mul(ahead.try_into().unwrap_or(u32::MAX));
            sleep_unless_paused(pause.min(LONGEST_PAUSE), gateway)?;
        }
        Ok(())
    }

    /// Returns how many tasks are ahead in the queue.
    fn ahead(&mut self) -> usize {
        self.queue.as_mut().map_or(0, |queue| queue.tasks_ahead(self.has_lost))
    }
}

/// Sleeps for `time`, unless the run is asked to pause first.
fn sleep_unless_paused(time: Duration, gateway: &mut Gateway) -> Flow<()> {
    let until = Instant::now() + time;
    while Instant::now() < until {
        gateway.stop_if_requested()?;
        std::thread::sleep(TICK);
    }
    Ok(())
}
