//! Several batches at work at once, under one writer of the record.
//!
//! Within [`Gateway::in_lane`] the gateway's worktree, checker and journal are a lane's, so that a row's ordinary code
//! runs there. Where that code would wait for an agent or a check, the wait goes on in a [`Flight`] and the code is
//! left. It is entered again from its start, as after a crash, and the record answers for what it has done already.

mod flight;
mod strand;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use evidence::{Checker, Ran};
use fabric::{Pair, Worktree};
use shed::{Flow, Halt};
use shuttle::Attempt;
use sys::{Interrupt, Result};
use task::{Step, StepId};

use self::flight::Flight;
use crate::settle::Witness;
use crate::{Gateway, Spent};

pub(crate) use self::flight::{Arrival, Errand};
pub use self::strand::Strand;

/// How often a wait for lanes looks at the caps, and for a second Ctrl-C.
const TICK: Duration = Duration::from_millis(500);

pub struct Lanes {
    /// `None` where there is no hub to have lanes in.
    pair: Option<Pair>,
    /// By the cards of their strands.
    desks: BTreeMap<u32, Desk>,
    /// The desk that is entered. Meanwhile it holds the task's own worktree and checker.
    inside: Option<Desk>,
    /// Set once the run is to stop, so that no lane begins anything.
    is_draining: bool,
    /// Whether the code that was last run in a lane was left to wait.
    has_yielded: bool,
    doorbell: (Sender<()>, Receiver<()>),
}

/// A move whose place among the other lanes' moves depends on timing, and is therefore recorded.
#[derive(Clone, Copy)]
pub enum Turn<'a> {
    Take(u32),
    Attempt(&'a StepId),
    Join(u32),
}

/// A lane that this process is at work in.
struct Desk {
    number: u32,
    worktree: Worktree,
    checker: Checker,
    flight: Option<Flight>,
    /// The attempt that is open, and since when it has been watched.
    agent: Option<(Attempt, Instant)>,
    /// What has run since the last attempt.
    ran: BTreeMap<Errand, Ran>,
}

impl Lanes {
    pub fn of(pair: Option<Pair>) -> Self {
        Self {
            pair,
            desks: Default::default(),
            inside: Default::default(),
            is_draining: Default::default(),
            has_yielded: Default::default(),
            doorbell: mpsc::channel(),
        }
    }

    /// Lets what is in flight end, and begins nothing more.
    pub fn drain(&mut self) {
        self.is_draining = true;
    }

    /// Ends what is in flight. The next run takes the results.
    pub fn stop(&mut self) {
        self.flights().for_each(Flight::stop);
        self.desks.clear();
    }

    pub fn are_busy(&self) -> bool {
        self.flights().next().is_some()
    }

    /// The number of the lane that is entered.
    pub(crate) fn inside(&self) -> Option<u32> {
        self.inside.as_ref().map(|desk| desk.number)
    }

    /// The task's own worktree, while a lane is entered.
    pub(crate) fn home(&self) -> Option<&Path> {
        self.inside.as_ref().map(|desk| desk.worktree.folder())
    }

    /// Whether the entered lane has waited for its open attempt.
    pub(crate) fn has_awaited(&self) -> bool {
        self.inside.as_ref().is_some_and(|desk| desk.agent.is_some())
    }

    pub(crate) fn has_run(&self, errand: &Errand) -> Option<Ran> {
        self.inside.as_ref()?.ran.get(errand).cloned()
    }

    /// Leaves the lane's code until `wait` has returned.
    pub(crate) fn fly<T>(&mut self, wait: impl FnOnce(&Interrupt) -> Result<Arrival> + Send + 'static) -> Flow<T> {
        if let Some(desk) = &mut self.inside {
            desk.flight = Some(Flight::start(self.doorbell.0.clone(), wait));
        }
        self.give_way()
    }

    /// Leaves the lane's code until the agent of `attempt` has ended.
    pub(crate) fn await_agent<T>(&mut self, attempt: Attempt) -> Flow<T> {
        if let Some(desk) = &mut self.inside {
            desk.agent = Some((attempt.clone(), Instant::now()));
        }
        self.fly(move |interrupt| attempt.outlast(interrupt).map(|()| Arrival::Agent))
    }

    /// An attempt has ended, and may have changed the code.
    pub(crate) fn forget_attempt(&mut self) {
        if let Some(desk) = &mut self.inside {
            (desk.agent, desk.ran) = Default::default();
        }
    }

    fn give_way<T>(&mut self) -> Flow<T> {
        self.has_yielded = true;
        Err(Halt::Paused)
    }

    fn flights(&self) -> impl Iterator<Item = &Flight> {
        self.desks.values().filter_map(|desk| desk.flight.as_ref())
    }

    fn agents(&self) -> impl Iterator<Item = &(Attempt, Instant)> {
        self.desks.values().filter_map(|desk| desk.agent.as_ref())
    }
}

impl Gateway {
    /// Runs `work` in the lane of the strand of `card`. `None` says that it waits, and is to be run again.
    pub fn in_lane<T>(&mut self, card: u32, work: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<Option<T>> {
        let mut desk = self.lanes.desks.remove(&card).map_or_else(|| self.open_desk(card), Ok)?;
        let arrival = desk.flight.as_ref().and_then(Flight::arrival);
        if desk.flight.is_some() && arrival.is_none() {
            self.lanes.desks.insert(card, desk);
            return Ok(None);
        }
        desk.flight = None;
        self.record.enter_strand(card, desk.worktree.git())?;
        self.lanes.inside = Some(self.swap_with(desk));

        let result = self.receive(arrival).and_then(|()| work(self));

        self.record.leave_strand();
        if let Some(desk) = self.lanes.inside.take().map(|desk| self.swap_with(desk)) {
            self.lanes.desks.insert(card, desk);
        }
        if std::mem::take(&mut self.lanes.has_yielded) { Ok(None) } else { result.map(Some) }
    }

    /// Returns when a lane may be ready to go on. At a cap it ends every agent, and says so.
    pub fn await_lanes(&mut self) -> Flow<()> {
        while self.lanes.are_busy() && self.lanes.doorbell.1.recv_timeout(TICK).is_err() {
            if self.tools.interrupt.wants_stop() {
                self.lanes.flights().for_each(Flight::stop);
                return Err(Halt::Paused);
            }
            let agents =
                Vec::from_iter(self.lanes.desks.values().filter_map(|it| it.agent.as_ref().zip(it.flight.as_ref())));
            if !agents.is_empty() {
                let is_paying = agents.iter().any(|((attempt, _), _)| !attempt.tokens().is_empty());
                let funds = self.tools.agents.require_funds(&self.spent_so_far(), is_paying);
                funds.inspect_err(|_| agents.iter().for_each(|(_, flight)| flight.stop()))?;
            }
        }
        Ok(())
    }

    pub fn is_turn_of(&mut self, turn: Turn<'_>) -> bool {
        self.tools.control.grant(turn)
    }

    /// In a lane, leaves its code unless an attempt at `id` may begin now.
    pub(crate) fn await_turn(&mut self, id: &StepId) -> Flow<()> {
        let must_wait = self.lanes.inside.is_some() && (self.lanes.is_draining || !self.is_turn_of(Turn::Attempt(id)));
        if must_wait { self.lanes.give_way() } else { Ok(()) }
    }

    /// With what the agents in other lanes have used until now.
    pub(crate) fn spent_so_far(&self) -> Spent {
        self.lanes.agents().fold(self.record.journal.spent.clone(), |spent, (attempt, since)| Spent {
            attempts: spent.attempts + 1,
            seconds: spent.seconds + since.elapsed().as_secs_f64(),
            tokens: [&spent.tokens, &attempt.tokens()].into_iter().sum(),
        })
    }

    /// Sees through the attempts that an earlier driver has left open in lanes.
    pub(crate) fn finish_lanes(&mut self) -> Flow<()> {
        self.hold_strands()?;
        let mut open = Vec::new();
        for (card, strand) in self.record.journal.strands.clone() {
            if let Some(attempt) = Step::open_attempt(strand.open.as_ref(), &self.record.store, &self.tools.scratch)? {
                // Entering a lane that has lost its files ends its agent.
                open.extend(self.in_lane(card, |_| Ok((card, Witness::of(&attempt))))?);
            }
        }
        self.settle_lanes(open)
    }

    /// A lane that stops the run does so only when the others' results are recorded too.
    fn settle_lanes(&mut self, mut open: Vec<(u32, Witness)>) -> Flow<()> {
        let mut ended = Ok(());
        while !open.is_empty() {
            for (card, witness) in std::mem::take(&mut open) {
                match self.in_lane(card, |gateway| gateway.settle(witness)) {
                    Ok(None) => open.push((card, witness)),
                    Err(halt @ Halt::Failed(_)) => return Err(halt),
                    settled => ended = ended.and(settled.map(drop)),
                }
            }
            if !open.is_empty() {
                ended = ended.and(self.await_lanes());
            }
        }
        ended
    }

    fn swap_with(&mut self, mut desk: Desk) -> Desk {
        std::mem::swap(&mut self.worktree, &mut desk.worktree);
        std::mem::swap(&mut self.tools.checker, &mut desk.checker);
        desk
    }

    fn receive(&mut self, arrival: Option<Result<Arrival>>) -> Flow<()> {
        let Some(Arrival::Check(errand, ran)) = arrival.transpose()? else { return Ok(()) };
        self.tidy_after_check(&fabric::Authorship::All)?;
        let ran = ran.ok_or(Halt::Paused)?;
        if let Some(desk) = &mut self.lanes.inside {
            desk.ran.insert(errand, *ran);
        }
        Ok(())
    }
}
