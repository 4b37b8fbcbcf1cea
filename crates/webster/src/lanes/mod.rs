//! Running the batches of a stretch side by side.
//!
//! What a batch starts from, and where its change goes, depend on the plan alone, and not on who finishes first.
//! A batch that collides, or stalls, or ends a stretch, is handed on to the task's own worktree.

mod graph;

use std::collections::BTreeSet;
use std::task::Poll;

use gateway::{Gateway, RecordWriter, Turn};
use git::{CommitId, CommitRange};
use shed::{Flow, Halt, Stop};
use sys::Result;
use task::{Action, LaneEvent};

use crate::Webster;
use crate::batch::Hand;
use crate::progress::{Apart, Progress, Rest, Stage, Stretch};
use crate::work::End;

pub(crate) use self::graph::Graph;

pub(crate) struct Weave<'a, 'plan, 'run> {
    webster: &'a Webster,
    graph: &'a Graph,
    /// The unfinished batches of the stretch.
    hands: &'a [Hand<'plan>],
    progress: &'a mut Progress,
    gateway: &'a mut Gateway<'run>,
    /// Why the run stops, once all that is in flight has ended.
    halt: Option<Halt>,
    /// The cards whose lanes have stopped.
    halted: BTreeSet<u32>,
    /// Whether a move was refused in this pass, as not being next in a replay.
    is_held_back: bool,
}

impl<'a, 'plan, 'run> Weave<'a, 'plan, 'run> {
    /// For the stretch that the first of `left` is in.
    pub fn new(
        webster: &'a Webster,
        graph: &'a Graph,
        left: &'a [Hand<'plan>],
        progress: &'a mut Progress,
        gateway: &'a mut Gateway<'run>,
    ) -> Self {
        let end = left.first().map_or(0, |first| graph.end_of_stretch(first.place));
        let hands = left.split_at(left.partition_point(|hand| hand.place <= end)).0;
        Self { webster, graph, hands, progress, gateway, halt: None, halted: BTreeSet::new(), is_held_back: false }
    }

    /// Goes on until the next batch is for the task's own worktree, and says how many it has finished.
    pub fn run(mut self) -> Flow<usize> {
        let before = self.hands.len();
        self.weave().inspect_err(|_| self.gateway.stop_lanes())?;
        Ok(before - self.hands.len())
    }

    fn weave(&mut self) -> Flow<()> {
        self.drop_outdated()?;
        self.follow_the_task();
        if self.webster.only.is_some() {
            return self.require_no_lane_next();
        }
        loop {
            self.is_held_back = false;
            // Lanes are filled before anything is joined, since agents take longer than joins.
            if self.attempt(Self::work)? || self.attempt(Self::take)? || self.attempt(Self::join)? {
                self.gateway.save(Progress::PATH, self.progress)?;
            } else if self.gateway.are_lanes_busy() {
                // The wait may be long, and the status shows only what is committed.
                self.gateway.commit("Wait for the lanes")?;
                self.attempt(|weave| weave.gateway.await_lanes().map(|()| false))?;
            } else {
                let is_cut_short = self.is_held_back || self.hands.iter().any(|hand| self.is_in_a_lane(hand));
                return self.halt.take().or(is_cut_short.then_some(Halt::Paused)).map_or(Ok(()), Err);
            }
        }
    }

    /// Says whether `next` has got anywhere. If it stops the run, the other lanes first end what they have begun.
    fn attempt(&mut self, next: impl FnOnce(&mut Self) -> Flow<bool>) -> Flow<bool> {
        match next(self) {
            Err(halt) if !matches!(halt, Halt::Failed(_)) => {
                self.gateway.drain_lanes();
                self.halt.get_or_insert(halt);
                Ok(true)
            }
            other => other,
        }
    }

    /// Takes each lane as far as it goes without waiting, and says whether one has become free.
    fn work(&mut self) -> Flow<bool> {
        let in_lanes = self.hands.iter().filter(|hand| self.is_in_a_lane(hand));
        let mut is_freed = false;
        for hand in Vec::from_iter(in_lanes.take(self.webster.limits.lanes as usize)) {
            let card = hand.first_card();
            if self.halted.contains(&card) {
                continue;
            }
            let webster = self.webster;
            let graph = self.graph;
            let progress = &mut *self.progress;
            let ended = self.gateway.in_lane(card, graph.needed_names(hand.place), |gateway| {
                let end = webster.work_on(&Hand { is_last: false, ..hand.clone() }, progress, gateway)?;
                let refused = gateway.set_refused_work_aside()?;
                progress.apart.entry(card).and_modify(|apart| apart.current.findings.extend(refused));
                Ok(end)
            });
            if let Poll::Ready(end) = ended.inspect_err(|_| self.halted.extend([card]))? {
                let rest = if let End::Finished = end { Rest::Finished } else { Rest::Stalled };
                self.progress.apart.entry(card).and_modify(|apart| apart.rest = Some(rest));
                self.gateway.leave_lane(card)?;
                is_freed = true;
            }
        }
        Ok(is_freed)
    }

    /// Gives a free lane to the first batch that can start.
    fn take(&mut self) -> Flow<bool> {
        let busy = self.hands.iter().filter(|hand| self.is_in_a_lane(hand)).count();
        if self.halt.is_some() || busy >= self.webster.limits.lanes as usize || self.webster.limits.lanes == 1 {
            return Ok(false);
        }
        for (index, hand) in self.hands.iter().enumerate().filter(|(_, hand)| !self.graph.is_alone(hand.place)) {
            let card = hand.first_card();
            if self.progress.apart.contains_key(&card) || (index == 0 && self.is_at_home()) {
                continue;
            }
            let needs = self.graph.needs(hand.place);
            let Some(changes) = self.changes_of(&needs)? else { continue };
            self.gateway.boundary()?;
            if !self.gateway.is_turn_of(Turn::Take(card)) {
                self.is_held_back = true;
                continue;
            }
            let start = self.start_with(&changes)?;
            self.gateway.begin_strand(card, start)?;
            let current = hand.take_up(None, self.gateway);
            self.progress.apart.insert(card, Apart { current, needs, rest: None });
            return Ok(true);
        }
        Ok(false)
    }

    /// Joins the first batch, if it has left its lane.
    fn join(&mut self) -> Flow<bool> {
        let Some((hand, later)) = self.hands.split_first() else { return Ok(false) };
        let card = hand.first_card();
        let apart = self.progress.apart.get(&card).filter(|apart| apart.rest.is_some() && !self.halted.contains(&card));
        let Some(apart) = apart.cloned() else { return Ok(false) };
        self.join_first(hand, apart, later).inspect_err(|_| self.halted.extend([card]))
    }

    fn join_first(&mut self, hand: &Hand<'_>, apart: Apart, later: &'a [Hand<'plan>]) -> Flow<bool> {
        let card = hand.first_card();
        let Apart { mut current, rest, .. } = apart;
        self.gateway.take_in_code()?;
        self.follow_the_task();
        if !self.gateway.is_turn_of(Turn::Join(card)) {
            self.is_held_back = true;
            return Ok(false);
        }
        match self.gateway.change_to_join(card)? {
            Ok(change) => self.gateway.join(card, &change)?,
            Err(collisions) => return self.redo(hand, collisions).map(|()| true),
        }
        self.progress.apart.remove(&card);

        if rest == Some(Rest::Finished) && !later.is_empty() {
            hand.finish(self.gateway);
            self.progress.stretch.iter_mut().for_each(|stretch| stretch.grow(card, self.gateway.work().head()));
            self.hands = later;
        } else {
            // The last one's checks are run again, on what all of them have made together.
            if let Stage::Spent { revision, .. } = &mut current.stage {
                revision.clone_from(self.gateway.work().revision());
            }
            current.last_step = None;
            self.progress.current = Some(current);
        }
        self.gateway.save(Progress::PATH, self.progress)?;
        self.gateway.conclude_join(card)?;
        Ok(true)
    }

    fn redo(&mut self, hand: &Hand<'_>, collisions: Vec<String>) -> Flow<()> {
        let card = hand.first_card();
        let paths = sys::text::list_first_few(&collisions);
        let mut current = hand.take_up(None, self.gateway);
        current.findings.push(format!(
            "A first try at this work was made beside other cards, and was not kept, because they have changed \
             {paths} too. Do it again, on the code as it is now."
        ));
        self.drop_all(|other, apart| other == card || apart.needs.contains(&card))?;
        self.gateway.add_step(Action::Lane { card, event: LaneEvent::Collision { paths: collisions } })?;
        self.progress.current = Some(current);
        self.gateway.journal_mut().note(format!("card {card} collided in its lane ({paths}), and is done again"));
        Ok(())
    }

    /// Forgets the work that a new plan has no place for.
    fn drop_outdated(&mut self) -> Flow<()> {
        let hands = self.hands;
        let graph = self.graph;
        let mut outdated = BTreeSet::new();
        let is_current = |apart: &Apart| {
            hands.iter().any(|hand| hand.matches(&apart.current) && graph.needs(hand.place) == apart.needs)
        };
        outdated.extend(self.progress.apart.iter().filter(|(_, apart)| !is_current(apart)).map(|(card, _)| *card));
        for (card, span) in
            self.drop_all(|card, apart| outdated.contains(&card) || !apart.needs.is_disjoint(&outdated))?
        {
            let commit = span.to.short();
            self.gateway
                .journal_mut()
                .note(format!("the plan has changed, so a lane's work on card {card} ({commit}) is left out"));
        }
        Ok(())
    }

    /// Gives what each had changed.
    fn drop_all(&mut self, is_dropped: impl Fn(u32, &Apart) -> bool) -> Flow<Vec<(u32, CommitRange)>> {
        let cards = self.progress.apart.iter().filter(|(card, apart)| is_dropped(**card, apart)).map(|(card, _)| *card);
        let cards = Vec::from_iter(cards);
        let mut changes = Vec::new();
        // Stopping commits the record, and a crash must find all of them dropped or none.
        cards.iter().try_for_each(|card| self.gateway.stop_strand(*card))?;
        for card in cards {
            changes.extend(self.gateway.drop_strand(card)?.map(|span| (card, span)));
            // Whether it had come as far as to choose its next step is a matter of timing, which no id may depend on.
            if let Some(Stage::Work { id, .. }) = self.progress.apart.remove(&card).map(|apart| apart.current.stage)
                && self.gateway.record().step(&id)?.is_none()
            {
                self.progress.steps.entry(card).and_modify(|steps| *steps -= 1);
            }
            self.halted.remove(&card);
            self.gateway.save(Progress::PATH, self.progress)?;
        }
        Ok(changes)
    }

    /// Starts the stretch afresh if it is a new one, or if a person has changed the code since its last batch.
    fn follow_the_task(&mut self) {
        let name = self.graph.name_of_stretch(self.hands.first().map_or(0, |hand| hand.place));
        let head = self.gateway.work().head();
        let is_at_home = self.is_at_home();
        if !self.progress.stretch.as_ref().is_some_and(|it| it.name == name && (is_at_home || it.tip() == head)) {
            self.progress.stretch = Some(Stretch { name, base: head.clone(), finished: Vec::new() });
        }
    }

    /// What these cards have changed since the base, unless that cannot be known yet.
    fn changes_of(&self, needs: &BTreeSet<u32>) -> Result<Option<Vec<CommitRange>>> {
        let finished = self.progress.stretch.iter().flat_map(|stretch| &stretch.finished);
        let mut spans = Vec::from_iter(finished.filter(|(card, _)| needs.contains(card)).map(|(_, span)| span.clone()));
        let joined = spans.len();
        for card in self.hands.iter().map(Hand::first_card).filter(|card| needs.contains(card)) {
            let rest = self.progress.apart.get(&card).and_then(|apart| apart.rest);
            match self.gateway.journal().strands().get(&card).filter(|_| rest == Some(Rest::Finished)) {
                Some(strand) => spans.push(strand.span.clone()),
                None => return Ok(None),
            }
        }
        // One of them is going to collide.
        let is_torn = spans.len() > joined.max(1) && !self.gateway.git().combine_changes(&spans)?.overlaps.is_empty();
        Ok((!is_torn).then_some(spans))
    }

    fn start_with(&self, changes: &[CommitRange]) -> Result<CommitId> {
        let git = self.gateway.git();
        let base = self.progress.stretch.as_ref().map_or(self.gateway.work().head(), |stretch| &stretch.base);
        if changes.is_empty() {
            return Ok(base.clone());
        }
        git.commit_object(
            &git.tree_with_changes(base, &git.combine_changes(changes)?)?,
            &[base],
            "Add the cards that this one builds on",
        )
    }

    fn require_no_lane_next(&self) -> Flow<()> {
        if self.is_at_home() || self.hands.first().is_none_or(|hand| self.graph.is_alone(hand.place)) {
            return Ok(());
        }
        let stop = Stop::because("the next batches run in lanes, which are not moved by hand");
        Err(Halt::Waiting(stop.hint(format!("to run them one at a time: {}", self.gateway.command("run --lanes 1")))))
    }

    fn is_in_a_lane(&self, hand: &Hand<'_>) -> bool {
        self.progress.apart.get(&hand.first_card()).is_some_and(|apart| apart.rest.is_none())
    }

    /// Whether the first batch is in hand in the task's own worktree.
    fn is_at_home(&self) -> bool {
        self.hands.first().zip(self.progress.current.as_ref()).is_some_and(|(hand, current)| hand.matches(current))
    }
}
