//! Running batches side by side, each in a lane: a worktree of its own.
//!
//! The schedule falls into groups of consecutive batches that may run at the same time, which `graph` works out. When a
//! batch has left its lane, its change is *joined*: committed on the task's branch, in the order of the schedule. What
//! a batch starts from, and where its change goes, depend on the plan alone, and not on which lane finishes first. A
//! batch that collides with another, or stalls, or is the last of its group, is handed on to the task's own worktree.

mod graph;

use std::collections::BTreeSet;
use std::task::Poll;

use gateway::{Gateway, LaneMove, TaskWeftWriter};
use git::{CommitId, CommitRange};
use shed::{Flow, Halt, Stop};
use sys::Result;
use task::{LaneEvent, StepAction};

use crate::Webster;
use crate::batch::PendingBatch;
use crate::progress::{BatchStage, LaneBatch, LaneOutcome, ParallelGroup, WebsterProgress};
use crate::work::BatchOutcome;

pub(crate) use self::graph::BatchGraph;

/// The scheduler of one group of batches that may run side by side. It gives each batch a lane, works on it there, and
/// joins the changes to the task's branch in order.
pub(crate) struct LaneScheduler<'a, 'plan, 'run> {
    webster: &'a Webster,
    graph: &'a BatchGraph,
    /// The unfinished batches of the group, in order.
    batches: &'a [PendingBatch<'plan>],
    progress: &'a mut WebsterProgress,
    gateway: &'a mut Gateway<'run>,
    /// Why the run is to stop, once all the work that is in flight has ended.
    halt: Option<Halt>,
    /// The first cards of the batches whose work or join has halted.
    halted: BTreeSet<u32>,
    /// Whether a replay has refused a move in this turn of the loop, because the weft has another move next.
    is_held_back: bool,
}

impl<'a, 'plan, 'run> LaneScheduler<'a, 'plan, 'run> {
    /// Returns the scheduler for the group that the first of the `pending` batches is in.
    pub fn new(
        webster: &'a Webster,
        graph: &'a BatchGraph,
        pending: &'a [PendingBatch<'plan>],
        progress: &'a mut WebsterProgress,
        gateway: &'a mut Gateway<'run>,
    ) -> Self {
        let end = pending.first().map_or(0, |first| graph.end_of_group(first.position));
        let batches = pending.split_at(pending.partition_point(|batch| batch.position <= end)).0;
        Self { webster, graph, batches, progress, gateway, halt: None, halted: BTreeSet::new(), is_held_back: false }
    }

    /// Runs lanes until the next batch is one for the task's own worktree. Returns how many batches it has finished.
    pub fn run(mut self) -> Flow<usize> {
        let before = self.batches.len();
        self.run_lanes().inspect_err(|_| self.gateway.stop_lanes())?;
        Ok(before - self.batches.len())
    }

    /// Makes whichever move is possible, again and again, and waits for the lanes when none is.
    fn run_lanes(&mut self) -> Flow<()> {
        self.drop_outdated()?;
        self.restart_group_if_stale();
        if self.webster.only_move.is_some() {
            return self.require_no_lane_next();
        }
        loop {
            self.is_held_back = false;
            // Lanes are filled before anything is joined, since agents take longer than joins.
            if self.try_move(Self::advance_lanes)?
                || self.try_move(Self::assign_lane)?
                || self.try_move(Self::join_next)?
            {
                self.gateway.save(WebsterProgress::PATH, self.progress)?;
            } else if self.gateway.are_lanes_busy() {
                // The wait may be long, and the status shows only what is committed.
                self.gateway.commit("Wait for the lanes")?;
                self.try_move(|scheduler| scheduler.gateway.await_lanes().map(|()| false))?;
            } else {
                let is_cut_short = self.is_held_back || self.batches.iter().any(|batch| self.is_in_a_lane(batch));
                return self.halt.take().or(is_cut_short.then_some(Halt::Paused)).map_or(Ok(()), Err);
            }
        }
    }

    /// Makes the move `next`, and returns whether that has changed anything. If the move halts the run, other than by
    /// an error, the halt is kept for later, so that the other lanes first end what they have begun.
    fn try_move(&mut self, next: impl FnOnce(&mut Self) -> Flow<bool>) -> Flow<bool> {
        match next(self) {
            Err(halt) if !matches!(halt, Halt::Failed(_)) => {
                self.gateway.drain_lanes();
                self.halt.get_or_insert(halt);
                Ok(true)
            }
            other => other,
        }
    }

    /// Takes each lane as far as it goes without waiting. Returns whether a lane has become free.
    fn advance_lanes(&mut self) -> Flow<bool> {
        let in_lanes = self.batches.iter().filter(|batch| self.is_in_a_lane(batch));
        let mut is_freed = false;
        for batch in Vec::from_iter(in_lanes.take(self.webster.limits.lanes as usize)) {
            let card = batch.first_card();
            if self.halted.contains(&card) {
                continue;
            }
            let webster = self.webster;
            let graph = self.graph;
            let progress = &mut *self.progress;
            let ended = self.gateway.in_lane(card, graph.needed_names(batch.position), |gateway| {
                let end = webster.work_on(&PendingBatch { is_last: false, ..batch.clone() }, progress, gateway)?;
                let refused = gateway.set_refused_work_aside()?;
                progress.apart.entry(card).and_modify(|lane_batch| lane_batch.current.findings.extend(refused));
                Ok(end)
            });
            if let Poll::Ready(end) = ended.inspect_err(|_| self.halted.extend([card]))? {
                let rest = if let BatchOutcome::Finished = end { LaneOutcome::Finished } else { LaneOutcome::Stalled };
                self.progress.apart.entry(card).and_modify(|lane_batch| lane_batch.rest = Some(rest));
                self.gateway.leave_lane(card)?;
                is_freed = true;
            }
        }
        Ok(is_freed)
    }

    /// Gives a free lane to the first batch that can start. Returns whether a batch has got one.
    fn assign_lane(&mut self) -> Flow<bool> {
        let busy = self.batches.iter().filter(|batch| self.is_in_a_lane(batch)).count();
        if self.halt.is_some() || busy >= self.webster.limits.lanes as usize || self.webster.limits.lanes == 1 {
            return Ok(false);
        }
        for (index, batch) in self.batches.iter().enumerate().filter(|(_, batch)| !self.graph.is_alone(batch.position))
        {
            let card = batch.first_card();
            if self.progress.apart.contains_key(&card) || (index == 0 && self.is_first_in_task_worktree()) {
                continue;
            }
            let needs = self.graph.needs(batch.position);
            let Some(changes) = self.changes_of(&needs)? else { continue };
            self.gateway.stop_if_requested()?;
            if !self.gateway.may_make_move(LaneMove::Take(card)) {
                self.is_held_back = true;
                continue;
            }
            let start = self.start_commit_with(&changes)?;
            self.gateway.begin_lane_branch(card, start)?;
            let current = batch.resume_or_start(None, self.gateway);
            self.progress.apart.insert(card, LaneBatch { current, needs, rest: None });
            return Ok(true);
        }
        Ok(false)
    }

    /// Joins the first batch, if it has left its lane. Returns whether that has changed anything.
    fn join_next(&mut self) -> Flow<bool> {
        let Some((batch, later)) = self.batches.split_first() else { return Ok(false) };
        let card = batch.first_card();
        let lane_batch = self
            .progress
            .apart
            .get(&card)
            .filter(|lane_batch| lane_batch.rest.is_some() && !self.halted.contains(&card));
        let Some(lane_batch) = lane_batch.cloned() else { return Ok(false) };
        self.join_batch(batch, lane_batch, later).inspect_err(|_| self.halted.extend([card]))
    }

    /// Commits the change of `batch` on the task's branch, or has the batch done again if it collides. `later` are the
    /// group's other unfinished batches. Returns false if a replay has another move to make first.
    fn join_batch(
        &mut self,
        batch: &PendingBatch<'_>,
        lane_batch: LaneBatch,
        later: &'a [PendingBatch<'plan>],
    ) -> Flow<bool> {
        let card = batch.first_card();
        let LaneBatch { mut current, rest, .. } = lane_batch;
        self.gateway.take_in_code()?;
        self.restart_group_if_stale();
        if !self.gateway.may_make_move(LaneMove::Join(card)) {
            self.is_held_back = true;
            return Ok(false);
        }
        match self.gateway.change_to_join(card)? {
            Ok(change) => self.gateway.join_lane_branch(card, &change)?,
            Err(collisions) => return self.redo_after_collision(batch, collisions).map(|()| true),
        }
        self.progress.apart.remove(&card);

        if rest == Some(LaneOutcome::Finished) && !later.is_empty() {
            batch.mark_finished(self.gateway);
            self.progress.stretch.iter_mut().for_each(|group| group.add_finished(card, self.gateway.work().head()));
            self.batches = later;
        } else {
            // The batch goes on in the task's own worktree: it has stalled, or it is the last of its group, whose
            // checks are run again on what all the batches have made together.
            if let BatchStage::Spent { revision, .. } = &mut current.stage {
                revision.clone_from(self.gateway.work().revision());
            }
            current.last_step = None;
            self.progress.current = Some(current);
        }
        self.gateway.save(WebsterProgress::PATH, self.progress)?;
        self.gateway.conclude_join(card)?;
        Ok(true)
    }

    /// Drops the lane work of `batch`, which has collided at the paths `collisions`, and that of the batches which
    /// build on it. The batch starts again in the task's own worktree.
    fn redo_after_collision(&mut self, batch: &PendingBatch<'_>, collisions: Vec<String>) -> Flow<()> {
        let card = batch.first_card();
        let paths = sys::text::list_first_few(&collisions);
        let mut current = batch.resume_or_start(None, self.gateway);
        current.findings.push(format!(
            "A first try at this work was made beside other cards, and was not kept, because they have changed \
             {paths} too. Do it again, on the code as it is now."
        ));
        self.drop_batches(|other, lane_batch| other == card || lane_batch.needs.contains(&card))?;
        self.gateway.add_step(StepAction::Lane { card, event: LaneEvent::Collision { paths: collisions } })?;
        self.progress.current = Some(current);
        self.gateway.journal_mut().note(format!("card {card} collided in its lane ({paths}), and is done again"));
        Ok(())
    }

    /// Drops the lane work of each batch whose cards or needs the plan has changed, and of the batches that build on
    /// it.
    fn drop_outdated(&mut self) -> Flow<()> {
        let batches = self.batches;
        let graph = self.graph;
        let mut outdated = BTreeSet::new();
        let is_current = |lane_batch: &LaneBatch| {
            batches
                .iter()
                .any(|batch| batch.matches(&lane_batch.current) && graph.needs(batch.position) == lane_batch.needs)
        };
        outdated.extend(
            self.progress.apart.iter().filter(|(_, lane_batch)| !is_current(lane_batch)).map(|(card, _)| *card),
        );
        for (card, range) in
            self.drop_batches(|card, lane_batch| outdated.contains(&card) || !lane_batch.needs.is_disjoint(&outdated))?
        {
            let commit = range.to.short();
            self.gateway
                .journal_mut()
                .note(format!("the plan has changed, so a lane's work on card {card} ({commit}) is left out"));
        }
        Ok(())
    }

    /// Stops and forgets the lane work of each batch for which `is_dropped` holds. Returns the first card and the
    /// commits of each dropped batch that had changed anything.
    fn drop_batches(&mut self, is_dropped: impl Fn(u32, &LaneBatch) -> bool) -> Flow<Vec<(u32, CommitRange)>> {
        let cards = self
            .progress
            .apart
            .iter()
            .filter(|(card, lane_batch)| is_dropped(**card, lane_batch))
            .map(|(card, _)| *card);
        let cards = Vec::from_iter(cards);
        let mut changes = Vec::new();
        // All are stopped before any is dropped: stopping commits the weft, and a crash must find all of them dropped
        // or none.
        cards.iter().try_for_each(|card| self.gateway.stop_lane_branch(*card))?;
        for card in cards {
            changes.extend(self.gateway.drop_lane_branch(card)?.map(|range| (card, range)));
            // A step that was chosen but not begun must not count: whether the lane had come that far is a matter of
            // timing, which no step's id may depend on.
            if let Some(BatchStage::Work { id, .. }) =
                self.progress.apart.remove(&card).map(|lane_batch| lane_batch.current.stage)
                && self.gateway.weft().step(&id)?.is_none()
            {
                self.progress.steps.entry(card).and_modify(|steps| *steps -= 1);
            }
            self.halted.remove(&card);
            self.gateway.save(WebsterProgress::PATH, self.progress)?;
        }
        Ok(changes)
    }

    /// Starts the stored group afresh at the task's commit, if the group is a new one, or if a person has changed the
    /// code since its last batch was joined.
    fn restart_group_if_stale(&mut self) {
        let name = self.graph.name_of_group(self.batches.first().map_or(0, |batch| batch.position));
        let head = self.gateway.work().head();
        let is_first_in_task_worktree = self.is_first_in_task_worktree();
        if !self
            .progress
            .stretch
            .as_ref()
            .is_some_and(|it| it.name == name && (is_first_in_task_worktree || it.tip() == head))
        {
            self.progress.stretch = Some(ParallelGroup { name, base: head.clone(), finished: Vec::new() });
        }
    }

    /// Returns the commits of the cards `needs` since the group's base. Returns `None` if a batch cannot start from
    /// them yet: one of them is unfinished, or their changes overlap.
    fn changes_of(&self, needs: &BTreeSet<u32>) -> Result<Option<Vec<CommitRange>>> {
        let finished = self.progress.stretch.iter().flat_map(|group| &group.finished);
        let mut ranges =
            Vec::from_iter(finished.filter(|(card, _)| needs.contains(card)).map(|(_, range)| range.clone()));
        let joined = ranges.len();
        for card in self.batches.iter().map(PendingBatch::first_card).filter(|card| needs.contains(card)) {
            let rest = self.progress.apart.get(&card).and_then(|lane_batch| lane_batch.rest);
            match self.gateway.journal().lane_branches().get(&card).filter(|_| rest == Some(LaneOutcome::Finished)) {
                Some(lane_branch) => ranges.push(lane_branch.span.clone()),
                None => return Ok(None),
            }
        }
        // If the changes overlap, one of those batches is going to collide and be done again.
        let has_overlap =
            ranges.len() > joined.max(1) && !self.gateway.git().combine_changes(&ranges)?.overlaps.is_empty();
        Ok((!has_overlap).then_some(ranges))
    }

    /// Returns the commit from which a lane starts: the group's base, with `changes` added.
    fn start_commit_with(&self, changes: &[CommitRange]) -> Result<CommitId> {
        let git = self.gateway.git();
        let base = self.progress.stretch.as_ref().map_or(self.gateway.work().head(), |group| &group.base);
        if changes.is_empty() {
            return Ok(base.clone());
        }
        git.commit_object(
            &git.tree_with_changes(base, &git.combine_changes(changes)?)?,
            &[base],
            "Add the cards that this one builds on",
        )
    }

    /// Makes a run that is driven by hand wait, if its next batch would run in a lane.
    fn require_no_lane_next(&self) -> Flow<()> {
        if self.is_first_in_task_worktree()
            || self.batches.first().is_none_or(|batch| self.graph.is_alone(batch.position))
        {
            return Ok(());
        }
        let stop = Stop::because("the next batches run in lanes, which are not moved by hand");
        Err(Halt::Waiting(
            stop.hint(format!("to run them one at a time: {}", self.gateway.command_for_hint("run --lanes 1"))),
        ))
    }

    /// Returns whether `batch` has been given a lane, and has not left it.
    fn is_in_a_lane(&self, batch: &PendingBatch<'_>) -> bool {
        self.progress.apart.get(&batch.first_card()).is_some_and(|lane_batch| lane_batch.rest.is_none())
    }

    /// Returns whether the first batch is being worked on in the task's own worktree.
    fn is_first_in_task_worktree(&self) -> bool {
        self.batches.first().zip(self.progress.current.as_ref()).is_some_and(|(batch, current)| batch.matches(current))
    }
}
