//! Holding a task's claim: renewing it in the background, pushing on request, and releasing it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use git::{Branch, CommitId, Fence, Git};
use sys::{Error, Interrupt, Lock, Result};

use super::Remotes;
use super::exchange::{Exchange, Fault};
use crate::Pair;

/// How long a run waits for a push between two steps.
const FLUSH_LIMIT: Duration = Duration::from_secs(10);

/// Must be dropped before the task's lock is.
pub struct Tenure {
    pub remotes: Remotes,
    pair: Pair,
    line: Arc<Line>,
    /// Each request is dropped when its push has ended.
    renewer: Option<(Sender<Sender<()>>, JoinHandle<()>)>,
    is_handed_on: AtomicBool,
}

struct Line {
    exchange: Mutex<Exchange>,
    fence: Fence,
    interrupt: OnceLock<Interrupt>,
    /// The last push failed or was slow, so nobody waits for the next.
    is_down: AtomicBool,
}

impl Remotes {
    /// Claims the task. Fails if another hub's claim is live, unless this one `takes_over`.
    pub fn claim(&self, pair: &Pair, _proof: &Lock, takes_over: bool) -> Result<Tenure> {
        let (exchange, failure) = Exchange::begin(self, pair, takes_over)?;
        let line = Arc::new(Line {
            exchange: Mutex::new(exchange),
            fence: Default::default(),
            interrupt: Default::default(),
            is_down: Default::default(),
        });
        failure.inspect(|error| line.note_down(error));
        let (requests, received) = mpsc::channel();
        let renewing = line.clone();
        let interval = self.timing.claim / 3;
        let renewer = Some((requests, std::thread::spawn(move || renewing.renew(&received, interval))));
        Ok(Tenure { remotes: self.clone(), pair: pair.clone(), line, renewer, is_handed_on: false.into() })
    }
}

impl Tenure {
    /// Is given its reason when the claim is lost.
    pub fn fence(&self) -> Fence {
        self.line.fence.clone()
    }

    /// Has a lost claim stop what `interrupt` stops.
    pub fn stop_when_lost(&self, interrupt: &Interrupt) {
        self.line.interrupt.get_or_init(|| interrupt.clone());
    }

    /// Pushes what is new, and waits for that unless the remote is slow or out of reach.
    pub fn flush(&self) -> Result<()> {
        let (done, answer) = mpsc::channel();
        if self.has_news()?
            && self.renewer.as_ref().is_some_and(|(requests, _)| requests.send(done).is_ok())
            && !self.line.is_down.load(Ordering::Relaxed)
            && answer.recv_timeout(FLUSH_LIMIT) == Err(RecvTimeoutError::Timeout)
        {
            self.line.is_down.store(true, Ordering::Relaxed);
        }
        self.line.fence.get().cloned().map_or(Ok(()), Err)
    }

    /// Pushes now. Succeeds only if the claim is this hub's, and the remote has all of the task.
    pub fn confirm(&self) -> Result<()> {
        self.line.attempt(|exchange| exchange.push(true))
    }

    /// Confirms the claim, and moves `parent` on the project's remote, unless it has left `from`.
    pub fn land(&self, checkout: &Git, parent: &Branch, from: &CommitId, to: &CommitId) -> Result<()> {
        self.line.attempt(|exchange| exchange.land(checkout, parent, from, to))
    }

    pub fn queue(&self, parent: &Branch) -> super::Queue {
        self.remotes.queue(&self.pair, parent)
    }

    /// Leaves the claim to the process that takes over the task's lock.
    pub fn hand_on(&self) {
        self.is_handed_on.store(true, Ordering::Relaxed);
    }

    /// Has the weft name the commits that a person has added to the task's branch, so that they travel too.
    pub fn note_code(&self) -> Result<()> {
        let pair = &self.pair;
        let ours = self.pair.ours()?;
        let tip = pair.hub.warp().tip(&pair.branch())?;
        if tip.is_none() || ours.commit().is_none() || tip == ours.warp_commit() || pair.lags()? {
            return Ok(());
        }
        pair.open_store()?.behind(self.fence()).commit_for("Note the task's commits", tip.as_ref())
    }

    fn has_news(&self) -> Result<bool> {
        Ok(self.pair.ours()?.commit() != self.pair.theirs()?.commit())
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        if let Some((requests, renewer)) = self.renewer.take() {
            drop(requests);
            let _ = renewer.join();
        }
        if self.is_handed_on.load(Ordering::Relaxed) || self.line.fence.get().is_some() {
            return;
        }
        let released = self.note_code().and_then(|()| self.line.attempt(|exchange| exchange.push(false)));
        if let Err(error) = released.or_else(|error| if self.has_news()? { Err(error) } else { Ok(()) }) {
            let why = self.line.fence.get().map_or("`lyx fabric push` will push them", |_| &error.message);
            log::warn!("the last steps of `{}` are only on this machine; {why}", self.pair.slug);
        }
    }
}

impl Line {
    fn renew(&self, requests: &Receiver<Sender<()>>, interval: Duration) {
        loop {
            let waiting: Vec<Sender<()>> = match requests.recv_timeout(interval) {
                Ok(first) => [first].into_iter().chain(requests.try_iter()).collect(),
                Err(RecvTimeoutError::Timeout) => Vec::new(),
                Err(RecvTimeoutError::Disconnected) => return,
            };
            match self.attempt(|exchange| exchange.push(true)) {
                Err(error) if self.fence.get().is_none() => self.note_down(&error),
                _ => {}
            }
            // Dropping a sender wakes whoever waits.
            drop(waiting);
        }
    }

    fn attempt(&self, work: impl FnOnce(&mut Exchange) -> Result<(), Fault>) -> Result<()> {
        let mut exchange = self.exchange.lock().unwrap_or_else(PoisonError::into_inner);
        self.fence.get().cloned().map_or(Ok(()), Err)?;
        match work(&mut exchange) {
            Ok(()) => {
                self.is_down.store(false, Ordering::Relaxed);
                Ok(())
            }
            Err(Fault::Other(error)) => Err(error),
            Err(Fault::Lost(error)) => {
                let error = self.fence.get_or_init(|| error).clone();
                self.interrupt.get().inspect(|interrupt| interrupt.stop());
                Err(error)
            }
        }
    }

    fn note_down(&self, error: &Error) {
        if !self.is_down.swap(true, Ordering::Relaxed) {
            log::warn!("pushes wait, and the work goes on: {error}");
        }
    }
}
