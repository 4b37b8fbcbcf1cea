//! Several batches at work at once, under one writer of the record.
//!
//! [`Gateway::in_lane`] lends a row's ordinary code a gateway that works in a lane. Where that code would wait for an
//! agent or a check, the wait goes on in the background, and the code returns [`Halt::Pending`]. It is later run again
//! from its start, as after a crash, and the record answers for what it has done already.

mod strand;

use std::task::Poll;
use std::time::Duration;

use fabric::Authorship;
use shed::{Flow, Halt};
use sys::Result;
use task::{Step, StepId};

use crate::agent::Witness;
use crate::lane_state::{BackgroundWait, OpenLane, WaitResult};
use crate::{Gateway, Spent, Turn};

/// How often a wait for lanes looks at the caps, and for a second Ctrl-C.
const TICK: Duration = Duration::from_millis(500);

impl Gateway<'_> {
    /// Runs `work` in the lane of the batch that begins with `card`, which builds on the cards `finished`. If the
    /// result is pending, call this again once [`Gateway::await_lanes`] has returned.
    pub fn in_lane<T>(
        &mut self,
        card: u32,
        finished: Vec<String>,
        work: impl FnOnce(&mut Gateway<'_>) -> Flow<T>,
    ) -> Flow<Poll<T>> {
        let mut lane = self.lanes.open.remove(&card).map_or_else(|| self.open_lane(card), Ok)?;
        let result = self.enter(&mut lane, finished, work);
        self.lanes.open.insert(card, lane);
        match result {
            Err(Halt::Pending) => Ok(Poll::Pending),
            result => result.map(Poll::Ready),
        }
    }

    fn enter<T>(
        &mut self,
        lane: &mut OpenLane,
        finished: Vec<String>,
        work: impl FnOnce(&mut Gateway<'_>) -> Flow<T>,
    ) -> Flow<T> {
        let OpenLane { worktree, checker, context } = lane;
        let awaited = context.wait.as_ref().map(|wait| wait.result().ok_or(Halt::Pending)).transpose()?;
        context.wait = None;
        context.work = self.work().of_lane(&self.strand(context.card)?, finished, worktree.git())?;
        let mut gateway = Gateway {
            terms: self.terms,
            services: self.services,
            record: self.record,
            lanes: self.lanes,
            worktree,
            checker,
            lane: Some(context),
        };
        let result = gateway.take_result(awaited).and_then(|()| work(&mut gateway));
        self.record.journal_mut().update_strand(context.card, &context.work);
        result
    }

    /// In a lane, keeps what the check that it has waited for came to.
    fn take_result(&mut self, awaited: Option<Result<WaitResult>>) -> Flow<()> {
        let Some(WaitResult::Check(command, ran)) = awaited.transpose()? else { return Ok(()) };
        self.tidy_after_check(&Authorship::All)?;
        let ran = ran.ok_or(Halt::Paused)?;
        if let Some(lane) = &mut self.lane {
            lane.ran.insert(command, *ran);
        }
        Ok(())
    }

    /// Whether any lane waits for an agent or a check.
    pub fn are_lanes_busy(&self) -> bool {
        self.lanes.waits().next().is_some()
    }

    /// Returns when a lane may be ready to go on. At a cap it ends every agent, and says so.
    pub fn await_lanes(&mut self) -> Flow<()> {
        while self.are_lanes_busy() && self.lanes.woken.recv_timeout(TICK).is_err() {
            if self.services.interrupt.wants_stop() {
                self.lanes.waits().for_each(BackgroundWait::stop);
                return Err(Halt::Paused);
            }
            let lanes = self.lanes.open.values().map(|lane| &lane.context);
            let agents = Vec::from_iter(lanes.filter_map(|lane| lane.agent.as_ref().zip(lane.wait.as_ref())));
            if !agents.is_empty() {
                let is_paying = agents.iter().any(|((attempt, _), _)| !attempt.tokens().is_empty());
                let funds = self.services.agents.require_funds(&self.spent_so_far(), is_paying);
                funds.inspect_err(|_| agents.iter().for_each(|(_, wait)| wait.stop()))?;
            }
        }
        Ok(())
    }

    /// Lets what is in flight in lanes end, and begins no more attempts there.
    pub fn drain_lanes(&mut self) {
        self.lanes.is_draining = true;
    }

    /// Ends what is in flight in lanes. The next run takes the results.
    pub fn stop_lanes(&mut self) {
        self.lanes.waits().for_each(BackgroundWait::stop);
        self.lanes.open.clear();
    }

    /// Whether a lane may make this move now. Only a replay ever says no.
    pub fn is_turn_of(&mut self, turn: Turn<'_>) -> bool {
        self.services.control.grant(turn)
    }

    /// In a lane, is pending unless an attempt at `id` may begin now.
    pub(crate) fn await_turn(&mut self, id: &StepId) -> Flow<()> {
        let must_wait = self.lane.is_some() && (self.lanes.is_draining || !self.is_turn_of(Turn::Attempt(id)));
        if must_wait { Err(Halt::Pending) } else { Ok(()) }
    }

    /// What the task has spent, with what the agents in other lanes have used until now.
    pub(crate) fn spent_so_far(&self) -> Spent {
        let agents = self.lanes.open.values().filter_map(|lane| lane.context.agent.as_ref());
        agents.fold(self.journal().spent().clone(), |spent, (attempt, since)| Spent {
            attempts: spent.attempts + 1,
            seconds: spent.seconds + since.elapsed().as_secs_f64(),
            tokens: [&spent.tokens, &attempt.tokens()].into_iter().sum(),
        })
    }

    /// Sees through the attempts that an earlier driver has left open in lanes.
    pub(crate) fn finish_lanes(&mut self) -> Flow<()> {
        self.hold_strands()?;
        let mut open = Vec::new();
        for (card, strand) in self.journal().strands().clone() {
            // Entering a lane that has lost its files ends its agent.
            if let Some(attempt) = Step::open_attempt(strand.open.as_ref(), self.weft(), &self.services.scratch)?
                && let Poll::Ready(witness) = self.in_lane(card, Vec::new(), |_| Ok(Witness::of(&attempt)))?
            {
                open.push((card, witness));
            }
        }
        self.settle_lanes(open)
    }

    /// A lane that stops the run does so only when the others' results are recorded too.
    fn settle_lanes(&mut self, mut open: Vec<(u32, Witness)>) -> Flow<()> {
        let mut ended = Ok(());
        while !open.is_empty() {
            for (card, witness) in std::mem::take(&mut open) {
                match self.in_lane(card, Vec::new(), |gateway| gateway.settle(witness)) {
                    Ok(Poll::Pending) => open.push((card, witness)),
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
}
