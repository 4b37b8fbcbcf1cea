//! Waiting for an attempt, sending requests to its keeper, and stopping it.

use sys::clock::Timestamp;
use sys::{Interrupt, Lease, Lock, Result, fs, stored};

use crate::keeper::{self, KeeperRequest};
use crate::orders::KeeperOrders;
use crate::progress::AttemptProgress;
use crate::{AgentEngine, Attempt, AttemptEnding, AttemptOutcome, AttemptStatus, manual};

impl Attempt {
    /// Waits for the attempt to end, whichever process started it. When this returns, none of the attempt's processes
    /// is alive. `is_manual` says whether the step's engine is still `manual`; if not, lyx stops waiting for a person.
    pub fn finish(&self, interrupt: &Interrupt, is_manual: bool) -> Result<AttemptStatus> {
        self.wait_for_keeper(interrupt)?;
        sys::Machine::clear_private_paths(&self.folder)?;
        if let Some(outcome) = stored::load(&self.outcome())? {
            if self.has_started_cold(&outcome) {
                log::info!("the agent's earlier session could not be resumed, so it has worked in a new one");
            }
            return Ok(AttemptStatus::Ended(outcome));
        }
        match stored::load::<KeeperOrders>(&self.orders())? {
            Some(orders) if orders.engine == AgentEngine::Manual => manual::collect(self, &orders, is_manual),
            orders => {
                // Without a lease no agent was started, so the attempt counts as ended before any change to a file.
                let ended = Lease::ended_at(&self.lease()).unwrap_or(Timestamp::UNIX_EPOCH);
                let AttemptProgress { session, tokens, .. } = self.read_progress();
                let seconds =
                    fs::modified(&self.orders()).map_or(0.0, |began| sys::clock::seconds_between(began, ended));
                let seconds = seconds.min(orders.map_or(0.0, |orders| orders.timeout.as_secs_f64()));
                Ok(AttemptStatus::Ended(AttemptOutcome {
                    ended,
                    session,
                    tokens,
                    seconds,
                    ..AttemptOutcome::now(AttemptEnding::Lost)
                }))
            }
        }
    }

    /// Whether the attempt was to resume a session, and has had to start a new one.
    fn has_started_cold(&self, outcome: &AttemptOutcome) -> bool {
        let Some(session) = &outcome.session else { return false };
        let orders = stored::load::<KeeperOrders>(&self.orders()).ok().flatten();
        orders.and_then(|it| it.job.continuation).is_some_and(|earlier| !earlier.forks && earlier.session != *session)
    }

    /// Waits for the keeper to end, and asks it to end if `interrupt` wants a stop.
    pub fn wait_for_keeper(&self, interrupt: &Interrupt) -> Result<()> {
        let _idle = sys::IdleMemoryRelease::begin();
        let lock = || Lock::take_quietly(&self.lock()).map(drop);
        interrupt.wait(None, lock, || keeper::ask_to_stop(self)).try_map(|taken| taken).map(drop)
    }

    /// Ends the attempt now, so that it counts for nothing, whatever its agent has done or would do.
    pub fn withdraw(&self) -> Result<()> {
        keeper::ask_to_stop(self);
        let _lock = Lock::take_quietly(&self.lock())?;
        let by_person =
            stored::load::<KeeperOrders>(&self.orders())?.is_some_and(|orders| orders.engine == AgentEngine::Manual);
        let outcome = stored::load(&self.outcome())?
            .unwrap_or(AttemptOutcome { by_person, ..AttemptOutcome::now(AttemptEnding::Stopped) });
        stored::save(&self.outcome(), &AttemptOutcome { ending: AttemptEnding::Stopped, ..outcome })
    }

    /// Sends `request` to the keeper, and returns its answer.
    pub fn send_request(&self, request: &KeeperRequest) -> Result<String> {
        keeper::send_request(self, request)
    }

    /// Returns the text on the agent's screen: as it is now, or as it was when the attempt ended.
    pub fn capture(&self) -> Result<String> {
        let last = || fs::read(&self.screen()).map(|saved| saved.map(|it| String::from_utf8_lossy(&it).into_owned()));
        self.send_request(&KeeperRequest::Capture)
            .or_else(|_| Ok(last()?.unwrap_or_else(|| reed::last_screen(&self.folder))))
    }
}
