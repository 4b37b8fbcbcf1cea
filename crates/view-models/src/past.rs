//! What a run has done, from its record alone, so that of a removed task too.

use std::collections::{BTreeMap, HashSet};

use burler::{Feedback, objections};
use fabric::{Hub, Pair, Slug, TaskIdentity};
use formats::plan::Plan;
use gateway::Journal;
use git::StoreSnapshot;
use loom::Recipe;
use recipe::Phase;
use shed::{RowName, Walk};
use shuttle::{TaskDocument, TokensByModel};
use status::agents;
use status::history::{self, Event};
use sys::clock::{Timestamp, seconds_between};
use sys::{Error, Result};
use task::weft::STATUS;
use task::{Action, AgentStep, Caveats, LaneEvent, Step, Task, Verb};

use crate::phase::Phases;

pub(super) struct Past {
    pub slug: Slug,
    pub weft: StoreSnapshot,
    pub identity: TaskIdentity,
    pub task: Task,
    pub walk: Walk,
    pub journal: Journal,
    pub recipe: Recipe,
    pub phases: Phases,
    /// In the order in which they began.
    pub pieces: Vec<Piece>,
}

/// A step or a check.
pub(super) struct Piece {
    pub event: Event,
    pub row: RowName,
    pub phase: Phase,
    pub lane: Option<u32>,
    pub agent: Option<AgentStep>,
    /// Set if the step is a person's action.
    pub action: Option<Verb>,
    pub stints: Vec<Stint>,
}

/// One attempt, or one run of a command.
#[derive(Debug, Clone)]
pub(super) struct Stint {
    pub began: Timestamp,
    pub seconds: f64,
    pub tokens: TokensByModel,
}

impl Past {
    /// `None` if the record has no run.
    pub fn read(slug: &Slug, weft: StoreSnapshot) -> Result<Option<Self>> {
        let (Some(walk), Some(task), Some(journal), Some(identity)) = (
            weft.load::<Walk>(STATUS)?,
            weft.load::<Task>(Task::PATH)?,
            weft.load::<Journal>(Journal::PATH)?,
            weft.load::<TaskIdentity>(fabric::TaskOrigin::PATH)?,
        ) else {
            return Ok(None);
        };
        let recipe = loom::recipe_in(&weft)?;
        let slug = slug.clone();
        let phases = Phases::of(&recipe);
        let pieces = Vec::new();
        let past = Self { slug, weft, identity, task, walk, journal, recipe, phases, pieces };
        Ok(Some(Self { pieces: past.read_pieces()?, ..past }))
    }

    /// With what its live agents have used until now.
    pub fn of(pair: &Pair) -> Result<Option<Self>> {
        let Some(mut past) = Self::read(&pair.slug, pair.snapshot()?)? else { return Ok(None) };
        let live = agents::live(pair);
        for piece in &mut past.pieces {
            let Some(agent) = &piece.agent else { continue };
            let Some(open) = agent.attempts.last().filter(|last| last.result.is_none()) else { continue };
            let attempt = task::StepId::new(&piece.event.name).attempt_in(&pair.scratch, agent.attempts.len());
            if live.iter().any(|(_, it)| it.folder == attempt.folder) {
                let began = open.began.at;
                let tokens = attempt.tokens();
                piece.stints.push(Stint { began, seconds: attempt.seconds_worked(began), tokens });
            }
        }
        Ok(Some(past))
    }

    /// Has `visit` look at every run of the hub, and at the archived ones that have changed since `since`; or at
    /// those of the task `only`. Its second argument says whether its task is removed. Gives what could not be read.
    pub fn for_each(
        hub: &Hub,
        since: Option<Timestamp>,
        only: Option<&Slug>,
        mut visit: impl FnMut(Self, bool) -> Result<()>,
    ) -> Result<Vec<(Slug, Error)>> {
        let is_wanted = |slug: &Slug| only.is_none_or(|only| only == slug);
        if let Some(pair) = only.map(|slug| hub.pair(slug))
            && !pair.exists()?
            && task::board_of(hub).entry(&pair.slug).is_none()
            && !hub.archives()?.any(|(slug, _)| is_wanted(&slug))
        {
            return Err(pair.not_found_error());
        }
        let here = hub.slugs()?.into_iter().filter(is_wanted).map(|slug| (Self::of(&hub.pair(&slug)), slug, false));
        let is_recent =
            |weft: &StoreSnapshot| since.zip(weft.time()).is_none_or(|(it, at)| at.as_second() >= it.as_second());
        let archives = hub.archives()?.filter(|(slug, weft)| is_wanted(slug) && weft.as_ref().map_or(true, is_recent));
        let archived = archives.map(|(slug, weft)| (weft.and_then(|weft| Self::read(&slug, weft)), slug, true));
        let mut seen = HashSet::new();
        let mut faults = Vec::new();
        for (past, slug, is_removed) in here.chain(archived) {
            let unseen = past.map(|past| past.filter(|past| seen.insert(past.identity.id.clone())));
            let visited = unseen.and_then(|past| past.map_or(Ok(()), |past| visit(past, is_removed)));
            faults.extend(visited.err().map(|error| (slug, error)));
        }
        Ok(faults)
    }

    fn read_pieces(&self) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        let mut lanes = BTreeMap::new();
        for step in task::weft::steps(&self.weft)? {
            let event = Event::of_step(&step, &self.weft)?;
            let Step { row, action, .. } = step;
            let of_a_person = if let Action::Verb(action) = &action { Some(action.clone()) } else { None };
            let (lane, agent) = match action {
                Action::Lane { card, event: LaneEvent::Take { lane } } => {
                    (Some(*lanes.entry(card).insert_entry(lane).get()), None)
                }
                Action::Lane { card, .. } => (lanes.remove(&card), None),
                Action::Agent(agent) => (agent.cards.first().and_then(|card| lanes.get(card)).copied(), Some(agent)),
                _ => (None, None),
            };
            let stint = |attempt: &task::AttemptRecord| {
                let tokens = attempt.result.as_ref()?.outcome.tokens.clone();
                Some(Stint { began: attempt.began.at, seconds: history::seconds_of(attempt)?, tokens })
            };
            let stints = agent.iter().flat_map(|agent| &agent.attempts).filter_map(stint).collect();
            pieces.push(Piece {
                event,
                phase: self.phases.of_row(&row),
                row,
                lane,
                agent,
                action: of_a_person,
                stints,
            });
        }
        for event in history::checks(&self.weft)? {
            let row = self.walk.history.get(event.moment.rows_done).map_or(&self.walk.row, |entry| &entry.row).clone();
            // A check is recorded when it ends.
            let seconds = event.seconds.unwrap_or_default();
            let began = sys::clock::seconds_before(event.at, seconds);
            let stints = vec![Stint { began, seconds, tokens: TokensByModel::default() }];
            pieces.push(Piece {
                event,
                phase: self.phases.of_row(&row),
                row,
                lane: None,
                agent: None,
                action: None,
                stints,
            });
        }
        pieces.sort_by_key(|piece| piece.event.place());
        Ok(pieces)
    }

    pub fn stints(&self) -> impl Iterator<Item = &Stint> + Clone {
        self.pieces.iter().flat_map(|piece| &piece.stints)
    }

    /// When it last did anything.
    pub fn last_at(&self) -> Timestamp {
        let rows = self.walk.history.iter().map(|entry| entry.at);
        rows.chain(self.pieces.iter().map(|piece| piece.event.at)).max().unwrap_or(self.task.created)
    }

    pub fn title(&self) -> String {
        self.task.intent.lines().next().unwrap_or_default().to_owned()
    }

    /// Unless there is none that can be read.
    pub fn plan(&self) -> Result<Option<Plan>> {
        Ok(Plan::parse(TaskDocument::Plan.path(), &self.weft.read_all(TaskDocument::Plan.path())?).ok())
    }

    pub fn text(&self, path: &str) -> Result<Option<String>> {
        Ok(self.weft.read(path)?.map(|bytes| sys::text::decode_for_view(&bytes, path)))
    }

    pub fn assumptions(&self) -> Result<Vec<String>> {
        let discussion = self.weft.read(TaskDocument::Discussion.path())?.unwrap_or_default();
        let assumed =
            [formats::discussion::assumptions(&discussion), Caveats::in_reports(&self.weft)?.assumed].concat();
        let amended =
            self.task.amendments.iter().map(|text| format!("Amended since, which goes before the above: {text}"));
        let asked = objections(&Feedback::in_snapshot(&self.weft)?);
        let asked = asked.iter().map(|text| format!("Asked for since, which goes before the above: {text}"));
        Ok(if assumed.is_empty() { assumed } else { assumed.into_iter().chain(amended).chain(asked).collect() })
    }
}

/// Tells what a fork shares with its source, so that it counts once. The two have the same first step.
#[derive(Default)]
pub(super) struct Counted(HashSet<(Timestamp, String, Timestamp)>);

impl Counted {
    pub fn is_first(&mut self, past: &Past, name: &str, at: Timestamp) -> bool {
        let made = past.pieces.first().map_or(past.task.created, |first| first.event.at);
        self.0.insert((made, name.to_owned(), at))
    }
}

pub(super) fn tokens_of<'a>(stints: impl IntoIterator<Item = &'a Stint>) -> TokensByModel {
    stints.into_iter().map(|stint| &stint.tokens).sum()
}

/// A clock that runs only while an agent or a check does, so not while a task waits, and once for all its lanes.
pub(super) struct WorkClock {
    /// The stretches of work, in order and apart: when each began, and how long it was.
    stretches: Vec<(Timestamp, f64)>,
}

impl WorkClock {
    pub fn of<'a>(stints: impl IntoIterator<Item = &'a Stint>) -> Self {
        let mut stints: Vec<&Stint> = stints.into_iter().collect();
        stints.sort_by_key(|stint| stint.began);
        let mut stretches: Vec<(Timestamp, f64)> = Vec::new();
        for stint in stints {
            match stretches.last_mut().filter(|(began, seconds)| seconds_between(*began, stint.began) <= *seconds) {
                Some((began, seconds)) => *seconds = seconds.max(seconds_between(*began, stint.began) + stint.seconds),
                None => stretches.push((stint.began, stint.seconds)),
            }
        }
        Self { stretches }
    }

    pub fn at(&self, moment: Timestamp) -> f64 {
        self.stretches.iter().fold(0.0, |sum, (began, seconds)| sum + seconds_between(*began, moment).min(*seconds))
    }

    pub fn total(&self) -> f64 {
        self.at(Timestamp::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_skips_waits_and_counts_lanes_once() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let stint = |(began, seconds)| Stint { began: at(began), seconds, tokens: TokensByModel::default() };
        let clock = WorkClock::of(&[(9000, 5.0), (100, 60.0), (110, 10.0), (130, 40.0)].map(stint));
        assert_eq!([clock.at(at(130)), clock.at(at(9000)), clock.total()], [30.0, 70.0, 75.0]);
    }
}
