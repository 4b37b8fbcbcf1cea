//! Runs one task's turn on a worker. A turn may be given twice, and to two workers at once: the task's claim decides
//! which of them drives it.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use board::BoardEntry;
use fabric::{ApplyMode, Pair, Slug};
use git::Branch;
use loom::LockedTask;
use serde::{Deserialize, Serialize};
use shuttle::keeper::KeeperRequest;
use status::{TaskState, TaskStatus, agents};
use steering::removal;
use sys::clock::{self, Timestamp};
use sys::{Error, ErrorCode, Interrupt, Lock, Result};
use task::{DriverRequests, FleetOrders, board_of, flags_of};

use crate::fleet::FleetMember;
use crate::fleet::orders::StartFailure;
use crate::fleet::task_list::circumstances;
use crate::start_flags;

/// The time between two checks of whether the driver has ended.
const TICK: Duration = Duration::from_millis(25);
/// The number of ticks between two checks for an agent's question.
const TICKS_PER_QUESTION_CHECK: u32 = 40;

/// Held while a turn begins, so that a worker starts its tasks one at a time, as a drain does.
static START_LOCK: Mutex<()> = Mutex::new(());

/// How a turn, which is one try by a fleet's worker at running a task, has ended. It tells the task's workflow whether
/// and when to try again. Temporal stores the names of the variants and their fields.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum TurnOutcome {
    /// The task is done.
    Done,
    /// The task is not to run: the orders say so, it is no longer on the board, or its run was removed.
    Held,
    /// The task has stopped, and goes on when a person has acted on it or changed something.
    Stopped,
    /// The model's provider has set a usage limit that lasts `until` that time. The task is looked at again after
    /// `seconds`, since a limit can be lifted.
    Limited { until: Timestamp, seconds: u32 },
    /// This worker cannot start the task, but another may. It is tried again after `seconds`.
    #[strum(to_string = "not started")]
    Unable { seconds: u32 },
    /// The task's driver was killed.
    Died,
    /// Another worker has the task, or something has failed for now, such as the remote. It is tried again after
    /// `seconds`.
    Later { seconds: u32 },
    /// This worker has paused the task, for any other to go on with.
    #[strum(to_string = "handed back")]
    HandedBack,
}

/// One try by a fleet's worker at running a task: it starts the task's driver, waits until that ends, and pushes the
/// result.
pub struct WorkerTurn<'a> {
    pub member: &'a FleetMember,
    pub slug: &'a Slug,
    /// The end of the usage limit at which the task paused in an earlier turn, if it did.
    pub limit_end: Option<Timestamp>,
    /// Whether the task is to be shown as failed, if it cannot be started in this turn.
    pub is_last_try: bool,
    /// Ends the turn early. A pause has the task pause after its current step, and a stop also ends its agents.
    pub interrupt: &'a Interrupt,
}

impl TurnOutcome {
    fn limited(until: Timestamp) -> Self {
        Self::Limited { until, seconds: seconds_to(until, 60) }
    }
}

impl WorkerTurn<'_> {
    /// Runs the turn to its end. An error is logged, and gives [`TurnOutcome::Later`].
    pub fn run(&self) -> TurnOutcome {
        let pair = self.member.hub.pair(self.slug);
        self.try_run(&pair).unwrap_or_else(|error| {
            log::warn!("{}: {error}", self.slug);
            self.later(None)
        })
    }

    fn try_run(&self, pair: &Pair) -> Result<TurnOutcome> {
        loop {
            // A driver can outlive the worker process that started it. This turn then adopts it.
            let is_adopted = Lock::is_held(&pair.lock_path());
            if !is_adopted && let Some(outcome) = self.begin(pair)? {
                return Ok(outcome);
            }
            self.wait_for_driver(pair)?;
            let until = DriverRequests::of(pair).take_usage_limit_pause()?;
            let status = TaskStatus::read_without_obligations(pair)?;
            // No other worker could go on from commits that only this one has.
            self.push_remaining(pair);
            return Ok(match status.state {
                TaskState::Done => TurnOutcome::Done,
                _ if self.interrupt.wants_pause() => TurnOutcome::HandedBack,
                _ if pair.is_behind_remote()? || status.claimed_by.is_some() => self.later(None),
                TaskState::Waiting if status.awaits_the_remote => continue,
                TaskState::Paused if let Some(until) = until => TurnOutcome::limited(until),
                // An adopted driver may have been told to pause by an earlier turn that Temporal has given up.
                _ if is_adopted => continue,
                TaskState::Running | TaskState::Interrupted => TurnOutcome::Died,
                _ => TurnOutcome::Stopped,
            });
        }
    }

    /// Starts the task's driver and returns `None`, or returns the outcome of a turn in which no driver is started.
    fn begin(&self, pair: &Pair) -> Result<Option<TurnOutcome>> {
        let member @ FleetMember { hub, .. } = self.member;
        let _alone = START_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
        member.catch_up()?;
        let orders = member.orders()?.unwrap_or_default();
        let entry = board_of(hub).entry(self.slug);
        let Some(entry) =
            entry.filter(|it| it.kind == board::BoardEntryKind::Task && !orders.forbid_running(self.slug))
        else {
            return Ok(Some(TurnOutcome::Held));
        };
        let limit = member.meter().limits().into_iter().map(|it| it.until).find(|until| Some(*until) == self.limit_end);
        match pair.foreign_claim()? {
            _ if entry.is_done() => return Ok(Some(TurnOutcome::Done)),
            _ if entry.outcome.is_some() && !pair.exists()? => return Ok(Some(TurnOutcome::Held)),
            _ if self.interrupt.wants_pause() => return Ok(Some(TurnOutcome::HandedBack)),
            Some(claim) => return Ok(Some(self.later(claim.until))),
            None if let Some(until) = limit => return Ok(Some(TurnOutcome::limited(until))),
            None => {}
        }
        match self.start(pair, &entry, &orders) {
            Ok(()) => Ok(None),
            Err(error) if matches!(error.code, ErrorCode::Busy | ErrorCode::Remote) => Err(error),
            Err(error) if !self.is_last_try => {
                log::warn!("{}: {error}", self.slug);
                Ok(Some(TurnOutcome::Unable { seconds: member.poll_interval_in_seconds() }))
            }
            Err(error) => {
                let worker = hub.worker().unwrap_or_default();
                let error = Error { message: format!("the worker {worker} cannot start it: {error}"), ..error };
                let failure =
                    StartFailure { circumstances: circumstances(&member.configuration_hash(&orders)?, &entry), error };
                member.publish_start_failure(self.slug, &failure).map(|()| Some(TurnOutcome::Stopped))
            }
        }
    }

    /// Prepares and claims the task, and hands it to a driver in the background.
    fn start(&self, pair: &Pair, entry: &BoardEntry, orders: &FleetOrders) -> Result<()> {
        let FleetMember { machine, hub, remotes, .. } = self.member;
        // This worker began the task and died before it had pushed that, and so another worker began it anew.
        if pair.require_can_continue().is_err_and(|error| error.code == ErrorCode::SlugTaken) {
            removal::remove(pair, true, ApplyMode::Apply)?;
        }
        // A new task starts from the remote's parent branch, and so does one that has stopped at a faulty base.
        if let Some((parent, remote)) = flags_of(entry).overriding(orders.flags.clone()).base.zip(remotes.warp.as_ref())
            && (!pair.exists()? || TaskStatus::read(pair).is_ok_and(|status| status.affects_other_tasks))
        {
            landing::fast_forward_to_remote(hub, &Branch::new(parent), remote)?;
        }
        let flags = start_flags::flags_for(hub, entry, &orders.flags, orders.flags.clone())?;
        let locked = steering::prepare_by_slug(machine, hub, &entry.slug, flags)?;
        // An ordinary run goes on without its claim while the remote cannot be reached. A worker must not start a
        // driver in that state.
        locked.claim.as_ref().map(|claim| claim.confirm()).transpose()?;
        DriverRequests::of(pair).ask_pause_at_usage_limit()?;
        locked.detach(machine).map(drop)
    }

    /// Waits until the task's driver has ended. Meanwhile it passes on a pause or a stop, and pauses any agent that
    /// asks a question.
    fn wait_for_driver(&self, pair: &Pair) -> Result<()> {
        let requests = DriverRequests::of(pair);
        for tick in (0..TICKS_PER_QUESTION_CHECK).cycle().take_while(|_| Lock::is_held(&pair.lock_path())) {
            if self.interrupt.wants_pause() && !requests.wants_pause() {
                requests.ask_pause()?;
            }
            for (_, attempt) in if tick == 0 { agents::live(pair) } else { Vec::new() } {
                // An agent that waits for an answer would keep the worker busy, so it is paused.
                let request = if self.interrupt.wants_stop() {
                    Some(KeeperRequest::Stop)
                } else {
                    attempt.question().map(|_| KeeperRequest::Pause)
                };
                let _ = request.map(|request| attempt.send_request(&request));
            }
            std::thread::sleep(TICK);
        }
        Ok(())
    }

    /// Pushes what the driver could not. It keeps trying while the remote cannot be reached, unless the turn is
    /// interrupted.
    fn push_remaining(&self, pair: &Pair) {
        let is_due = || {
            Ok::<_, Error>(
                pair.require_can_continue().is_ok()
                    && !pair.is_behind_remote()?
                    && pair.has_unpushed()?
                    && pair.foreign_claim()?.is_none(),
            )
        };
        for _ in (0..).take_while(|_| is_due().unwrap_or(false) && !self.interrupt.wants_pause()) {
            if self.member.catch_up().is_ok() && LockedTask::take_keeping_local_work(pair).is_ok() {
                return;
            }
            std::thread::sleep(self.member.poll_interval());
        }
    }

    /// Returns the outcome that has the task tried again after one poll interval; or at `at_most_until`, but within
    /// three.
    fn later(&self, at_most_until: Option<Timestamp>) -> TurnOutcome {
        let interval = self.member.poll_interval_in_seconds();
        TurnOutcome::Later {
            seconds: at_most_until.map_or(interval, |until| seconds_to(until, interval.saturating_mul(3))),
        }
    }
}

/// Returns the seconds from now until `time`, but at least 1 and at most `most`.
fn seconds_to(time: Timestamp, most: u32) -> u32 {
    (clock::seconds_between(clock::now(), time).ceil() as u32).clamp(1, most)
}
