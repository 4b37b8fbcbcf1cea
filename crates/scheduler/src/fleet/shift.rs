//! One task's turn on a worker. It may be given twice, and to two workers at once: the task's claim decides.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use board::BoardEntry;
use fabric::{ApplyMode, Pair, Slug};
use git::Branch;
use loom::Held;
use serde::{Deserialize, Serialize};
use shuttle::keeper::KeeperRequest;
use status::{Status, TaskState, agents};
use steering::removal;
use sys::clock::{self, Timestamp};
use sys::{Error, ErrorCode, Interrupt, Lock, Result};
use task::{Orders, Requests, board_of, flags_of};

use crate::fleet::Member;
use crate::fleet::orders::Refusal;
use crate::fleet::roster::circumstances;
use crate::start;

const TICK: Duration = Duration::from_millis(25);
/// Between two looks for an agent's question.
const LOOK_AGAIN: u32 = 40;

/// Tasks are begun one at a time, as a drain begins them.
static BEGINNING: Mutex<()> = Mutex::new(());

/// How a turn has ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Turn {
    Done,
    /// The orders say that it is not to run, or it is no longer on the board.
    Held,
    /// It goes on when a person has said or changed something.
    Stopped,
    /// Its provider has said to wait `until` then. It is looked at after `seconds`, since a limit can be lifted.
    Limited {
        until: Timestamp,
        seconds: u32,
    },
    /// This worker cannot start it, and another may.
    #[strum(to_string = "not started")]
    Unable {
        seconds: u32,
    },
    /// Its driver was killed.
    Died,
    /// Another worker has it, or the remote is away.
    Later {
        seconds: u32,
    },
    /// This worker has paused it, for any other to go on with.
    #[strum(to_string = "handed back")]
    HandedBack,
}

pub struct Shift<'a> {
    pub member: &'a Member,
    pub slug: &'a Slug,
    /// The end of the usage limit at which it has paused.
    pub limit: Option<Timestamp>,
    /// Whether it is to be shown as failed, if it cannot be started now.
    pub is_last_try: bool,
    /// Its pause is one after the current step, and its stop ends the agents.
    pub interrupt: &'a Interrupt,
}

impl Turn {
    fn limited(until: Timestamp) -> Self {
        Self::Limited { until, seconds: seconds_to(until, 60) }
    }
}

impl Shift<'_> {
    pub fn work(&self) -> Turn {
        let pair = self.member.hub.pair(self.slug);
        self.try_work(&pair).unwrap_or_else(|error| {
            log::warn!("{}: {error}", self.slug);
            self.later(None)
        })
    }

    fn try_work(&self, pair: &Pair) -> Result<Turn> {
        loop {
            // A driver outlives its worker, and is then adopted.
            let is_adopted = Lock::is_held(&pair.lock_path());
            if !is_adopted && let Some(turn) = self.begin(pair)? {
                return Ok(turn);
            }
            self.attend(pair)?;
            let until = Requests::of(pair).take_yield()?;
            let status = Status::glance(pair)?;
            // No other worker could go on from what only this one has.
            self.deliver(pair);
            return Ok(match status.state {
                TaskState::Done => Turn::Done,
                _ if self.interrupt.wants_pause() => Turn::HandedBack,
                _ if pair.is_behind_remote()? || status.claimed_by.is_some() => self.later(None),
                TaskState::Waiting if status.awaits_the_remote => continue,
                TaskState::Paused if let Some(until) = until => Turn::limited(until),
                // It may have been told to pause by a turn that Temporal has given up.
                _ if is_adopted => continue,
                TaskState::Running | TaskState::Interrupted => Turn::Died,
                _ => Turn::Stopped,
            });
        }
    }

    /// Starts its driver, or says why not.
    fn begin(&self, pair: &Pair) -> Result<Option<Turn>> {
        let member @ Member { hub, .. } = self.member;
        let _alone = BEGINNING.lock().unwrap_or_else(PoisonError::into_inner);
        member.catch_up()?;
        let orders = member.orders()?.unwrap_or_default();
        let entry = board_of(hub).entry(self.slug);
        let Some(entry) = entry.filter(|it| it.kind == board::BoardEntryKind::Task && !orders.holds(self.slug)) else {
            return Ok(Some(Turn::Held));
        };
        let limit = member.meter().limits().into_iter().map(|it| it.until).find(|until| Some(*until) == self.limit);
        match pair.foreign_claim()? {
            _ if entry.is_done() => return Ok(Some(Turn::Done)),
            _ if entry.outcome.is_some() && !pair.exists()? => return Ok(Some(Turn::Held)),
            _ if self.interrupt.wants_pause() => return Ok(Some(Turn::HandedBack)),
            Some(claim) => return Ok(Some(self.later(claim.until))),
            None if let Some(until) = limit => return Ok(Some(Turn::limited(until))),
            None => {}
        }
        match self.start(pair, &entry, &orders) {
            Ok(()) => Ok(None),
            Err(error) if matches!(error.code, ErrorCode::Busy | ErrorCode::Remote) => Err(error),
            Err(error) if !self.is_last_try => {
                log::warn!("{}: {error}", self.slug);
                Ok(Some(Turn::Unable { seconds: member.interval_in_seconds() }))
            }
            Err(error) => {
                let worker = hub.worker().unwrap_or_default();
                let error = Error { message: format!("the worker {worker} cannot start it: {error}"), ..error };
                let refusal = Refusal { circumstances: circumstances(&member.workshop(&orders)?, &entry), error };
                member.refuse(self.slug, &refusal).map(|()| Some(Turn::Stopped))
            }
        }
    }

    fn start(&self, pair: &Pair, entry: &BoardEntry, orders: &Orders) -> Result<()> {
        let Member { machine, hub, remotes, .. } = self.member;
        // This worker began it and died before it had pushed that, and so another began it anew.
        if pair.require_can_continue().is_err_and(|error| error.code == ErrorCode::SlugTaken) {
            removal::remove(pair, true, ApplyMode::Apply)?;
        }
        // One that has stopped at a faulty base starts from the parent again too.
        if let Some((parent, remote)) = flags_of(entry).over(orders.flags.clone()).base.zip(remotes.warp.as_ref())
            && (!pair.exists()? || Status::read(pair).is_ok_and(|status| status.affects_other_tasks))
        {
            landing::follow_the_remote(hub, &Branch::new(parent), remote)?;
        }
        let held = start::prepare(machine, hub, entry, &orders.flags, orders.flags.clone())?;
        // A run goes on without its claim while the remote is away, and that a worker must not begin to.
        held.tenure.as_ref().map(|tenure| tenure.confirm()).transpose()?;
        Requests::of(pair).ask_to_yield()?;
        held.detach(machine).map(drop)
    }

    /// Until its driver has ended.
    fn attend(&self, pair: &Pair) -> Result<()> {
        let requests = Requests::of(pair);
        for tick in (0..LOOK_AGAIN).cycle().take_while(|_| Lock::is_held(&pair.lock_path())) {
            if self.interrupt.wants_pause() && !requests.wants_pause() {
                requests.ask_pause()?;
            }
            for (_, attempt) in if tick == 0 { agents::live(pair) } else { Vec::new() } {
                // One that waits for an answer would hold the worker.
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

    /// Pushes what the driver could not, however long the remote is away.
    fn deliver(&self, pair: &Pair) {
        let is_due = || {
            Ok::<_, Error>(
                pair.require_can_continue().is_ok()
                    && !pair.is_behind_remote()?
                    && pair.has_unpushed()?
                    && pair.foreign_claim()?.is_none(),
            )
        };
        for _ in (0..).take_while(|_| is_due().unwrap_or(false) && !self.interrupt.wants_pause()) {
            if self.member.catch_up().is_ok() && Held::take_as_it_is(pair).is_ok() {
                return;
            }
            std::thread::sleep(self.member.interval());
        }
    }

    fn later(&self, at_most_until: Option<Timestamp>) -> Turn {
        let usual = self.member.interval_in_seconds();
        Turn::Later { seconds: at_most_until.map_or(usual, |until| seconds_to(until, usual.saturating_mul(3))) }
    }
}

/// From 1 to `most`.
fn seconds_to(time: Timestamp, most: u32) -> u32 {
    (clock::seconds_between(clock::now(), time).ceil() as u32).clamp(1, most)
}
