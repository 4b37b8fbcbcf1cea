//! Holding a task's claim: renewing it in the background, pushing on request, and releasing it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use git::{Branch, CommitFence, CommitId, Git};
use sys::{Error, Interrupt, Lock, Result};

use super::Remotes;
use super::pusher::{PushError, TaskPusher};
use crate::Pair;

/// How long a run waits for a push between two steps.
const FLUSH_LIMIT: Duration = Duration::from_secs(10);

/// This process's hold on a task's claim, which is the right to write the task while other hubs share its remote.
///
/// A background thread renews the claim and pushes the task's progress. Dropping this value pushes once more and
/// releases the claim. It must be dropped before the task's lock is.
pub struct HeldClaim {
    pub remotes: Remotes,
    pair: Pair,
    state: Arc<ClaimPushState>,
    /// The channel for asking the background thread to push, and that thread. A request is itself a sender, which the
    /// thread drops when the push has ended.
    renewer: Option<(Sender<Sender<()>>, JoinHandle<()>)>,
    /// Whether another process takes the claim over, so that dropping this value must not release it.
    is_left_to_next_process: AtomicBool,
}

/// The state that a [`HeldClaim`] shares with its background thread: the pusher, and whether the claim is lost or the
/// remote is down.
struct ClaimPushState {
    pusher: Mutex<TaskPusher>,
    /// Holds the reason once the claim is lost.
    fence: CommitFence,
    /// What to stop when the claim is lost.
    interrupt: OnceLock<Interrupt>,
    /// Whether the last push failed or was slow, in which case nobody waits for the next.
    is_down: AtomicBool,
}

impl Remotes {
    /// Claims the task. Fails if another hub's claim is live, unless this one `takes_over`.
    pub fn claim(&self, pair: &Pair, _proof: &Lock, takes_over: bool) -> Result<HeldClaim> {
        let (pusher, failure) = TaskPusher::begin(self, pair, takes_over)?;
        let state = Arc::new(ClaimPushState {
            pusher: Mutex::new(pusher),
            fence: Default::default(),
            interrupt: Default::default(),
            is_down: Default::default(),
        });
        failure.inspect(|error| state.mark_down(error));
        let (requests, received) = mpsc::channel();
        let renewing = state.clone();
        let renewer = Some((requests, std::thread::spawn(move || renewing.renew(&received))));
        Ok(HeldClaim {
            remotes: self.clone(),
            pair: pair.clone(),
            state,
            renewer,
            is_left_to_next_process: false.into(),
        })
    }
}

impl HeldClaim {
    /// Returns the shared cell in which the reason is set when the claim is lost. A store that is given it then refuses
    /// to commit.
    pub fn fence(&self) -> CommitFence {
        self.state.fence.clone()
    }

    /// Has `interrupt` triggered when the claim is lost.
    pub fn stop_when_lost(&self, interrupt: &Interrupt) {
        self.state.interrupt.get_or_init(|| interrupt.clone());
    }

    /// Pushes what is new, unless the git host asks for fewer pushes. Waits for the push unless the remote is slow or out
    /// of reach. A failed push is an error only if the claim is lost.
    pub fn flush(&self) -> Result<()> {
        let (done, answer) = mpsc::channel();
        if self.differs_from_remote()?
            && self.remotes.take_turn_to_push()?
            && self.renewer.as_ref().is_some_and(|(requests, _)| requests.send(done).is_ok())
            && !self.state.is_down.load(Ordering::Relaxed)
            && answer.recv_timeout(FLUSH_LIMIT) == Err(RecvTimeoutError::Timeout)
        {
            self.state.is_down.store(true, Ordering::Relaxed);
        }
        self.state.fence.get().cloned().map_or(Ok(()), Err)
    }

    /// Pushes now. Succeeds only if the claim is this hub's, and the remote has all of the task.
    pub fn confirm(&self) -> Result<()> {
        self.state.attempt(|pusher| pusher.push(true))
    }

    /// Confirms the claim, and moves `parent` on the project's remote from `from` to `to`. Fails if `parent` is no
    /// longer at `from`. The push is made from `checkout`.
    pub fn land(&self, checkout: &Git, parent: &Branch, from: &CommitId, to: &CommitId) -> Result<()> {
        self.state.attempt(|pusher| pusher.land(checkout, parent, from, to))
    }

    /// Returns this task's handle on the queue for landing on `parent`.
    pub fn queue(&self, parent: &Branch) -> super::LandingQueue {
        self.remotes.queue(&self.pair, parent)
    }

    /// Keeps the claim from being released on drop, for the process that takes over the task's lock.
    pub fn leave_to_next_process(&self) {
        self.is_left_to_next_process.store(true, Ordering::Relaxed);
    }

    /// Records the tip of the task's branch in the weft, so that commits which a person has added are pushed too.
    pub fn record_branch_tip(&self) -> Result<()> {
        let pair = &self.pair;
        let ours = self.pair.local_snapshot()?;
        let tip = pair.hub.warp().tip(&pair.branch())?;
        if tip.is_none() || ours.commit().is_none() || tip == ours.warp_commit() || pair.is_behind_remote()? {
            return Ok(());
        }
        pair.open_store()?.with_fence(self.fence()).commit_for("Note the task's commits", tip.as_ref())
    }

    /// Whether the task's weft branch differs from what was last seen on the remote.
    fn differs_from_remote(&self) -> Result<bool> {
        Ok(self.pair.local_snapshot()?.commit() != self.pair.remote_snapshot()?.commit())
    }
}

impl Drop for HeldClaim {
    fn drop(&mut self) {
        if let Some((requests, renewer)) = self.renewer.take() {
            drop(requests);
            let _ = renewer.join();
        }
        if self.is_left_to_next_process.load(Ordering::Relaxed) || self.state.fence.get().is_some() {
            return;
        }
        let released = self.record_branch_tip().and_then(|()| self.state.attempt(|pusher| pusher.push(false)));
        if let Err(error) = released.or_else(|error| if self.differs_from_remote()? { Err(error) } else { Ok(()) }) {
            let why = self.state.fence.get().map_or("`lyx fabric push` will push them", |_| &error.message);
            log::warn!("the last steps of `{}` are only on this machine; {why}", self.pair.slug);
        }
    }
}

impl ClaimPushState {
    /// The background thread's loop. It pushes, and so renews the claim, on each request and whenever a renewal is due
    /// without one.
    fn renew(&self, requests: &Receiver<Sender<()>>) {
        loop {
            let interval = self.pusher.lock().unwrap_or_else(PoisonError::into_inner).renewal_interval();
            let waiting: Vec<Sender<()>> = match requests.recv_timeout(interval) {
                Ok(first) => [first].into_iter().chain(requests.try_iter()).collect(),
                Err(RecvTimeoutError::Timeout) => Vec::new(),
                Err(RecvTimeoutError::Disconnected) => return,
            };
            match self.attempt(|pusher| pusher.push(true)) {
                Err(error) if self.fence.get().is_none() => self.mark_down(&error),
                _ => {}
            }
            // Dropping a sender wakes whoever waits.
            drop(waiting);
        }
    }

    /// Runs `work` with the pusher, unless the claim is lost. If `work` finds that it is lost, sets the fence and
    /// triggers the interrupt.
    fn attempt(&self, work: impl FnOnce(&mut TaskPusher) -> Result<(), PushError>) -> Result<()> {
        let mut pusher = self.pusher.lock().unwrap_or_else(PoisonError::into_inner);
        self.fence.get().cloned().map_or(Ok(()), Err)?;
        match work(&mut pusher) {
            Ok(()) => {
                self.is_down.store(false, Ordering::Relaxed);
                Ok(())
            }
            Err(PushError::Other(error)) => Err(error),
            Err(PushError::TaskLost(error)) => {
                let error = self.fence.get_or_init(|| error).clone();
                self.interrupt.get().inspect(|interrupt| interrupt.stop());
                Err(error)
            }
        }
    }

    /// Marks the remote as down, and warns unless it was already.
    fn mark_down(&self, error: &Error) {
        if !self.is_down.swap(true, Ordering::Relaxed) {
            log::warn!("pushes wait, and the work goes on: {error}");
        }
    }
}
