//! The parent branch on the project's remote, for a hub that pushes.

use std::time::{Duration, Instant};

use fabric::Tenure;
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
    pub fn find(parent: &Parent, tenure: Option<&Tenure>, gateway: &mut Gateway) -> Flow<Self> {
        let (pushed, local) = (pushed_tip(parent, tenure, gateway)?, parent.tip()?);
        let (Some(theirs), Some(remote)) = (&pushed, tenure.and_then(|tenure| tenure.remotes.warp.as_ref())) else {
            return Ok(Self { old: local.clone(), local, pushed });
        };
        let (warp, branch, remote) = (&parent.warp, &parent.branch, remote.name());
        if warp.was_published(&local, remote, branch)? {
            return Ok(Self { old: theirs.clone(), local, pushed });
        }
        // The task was built on the user's unpushed commits, so they go along. Any others are not lyx's to push.
        let is_ahead = warp.is_ancestor(theirs, &local)?;
        if is_ahead && warp.is_ancestor(&local, &gateway.record.journal.base)? {
            return Ok(Self { old: local.clone(), local, pushed });
        }
        let pull = if is_ahead { String::new() } else { format!("git pull --no-rebase {remote} {branch} && ") };
        let stop = Stop::because(format!("{branch} has commits here that are not on {remote}"));
        Err(Halt::Waiting(stop.hint(format!("on {branch}: {pull}git push {remote} {branch}"))))
    }
}

/// Confirms the claim, and then fetches the parent. It keeps trying for the hub's patience, and then waits.
pub(crate) fn pushed_tip(parent: &Parent, tenure: Option<&Tenure>, gateway: &mut Gateway) -> Flow<Option<CommitId>> {
    let Some(tenure) = tenure else { return Ok(None) };
    let fetch = || tenure.remotes.warp.as_ref().map_or(Ok(None), |remote| remote.fetch_branch(&parent.branch));
    let (start, mut is_announced) = (Instant::now(), false);
    loop {
        let error = match tenure.confirm().and_then(|()| fetch()) {
            Ok(tip) => return Ok(tip),
            Err(error) => error,
        };
        let Some(left) = tenure.remotes.timing.patience.checked_sub(start.elapsed()) else {
            return Err(waiting("the landing needs the remote", error));
        };
        if !std::mem::replace(&mut is_announced, true) {
            gateway.announce("waiting for the remote");
        }
        let until = Instant::now() + (start.elapsed() / 2).clamp(TICK, LONGEST_PAUSE).min(left);
        while Instant::now() < until {
            gateway.boundary()?;
            std::thread::sleep(TICK);
        }
    }
}

pub(crate) fn waiting(reason: &str, error: Error) -> Halt {
    Halt::Waiting(Stop { hints: error.hints, code: Some(error.code), ..Stop::because(reason).with([error.message]) })
}
