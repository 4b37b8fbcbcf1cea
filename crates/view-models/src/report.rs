//! What has happened since a time, and what needs a person now.

use fabric::{FolderContext, Hub, Slug};
use gateway::Journal;
use git::{Branch, CommitId};
use landing::Landed;
use serde::Serialize;
use shed::State;
use shuttle::{Dollars, PriceList, TokenUsage, TokensByModel};
use status::{Agenda, Item, Stage, Status, TaskState};
use sys::Result;
use sys::clock::Timestamp;
use task::Caveats;

use crate::past::{Counted, Past, Stint, WorkClock, tokens_of};
use crate::reviews::open_findings;
use crate::{Counts, OpenFinding, Share};

#[derive(Debug, Serialize)]
pub struct Report {
    pub project: String,
    /// `None` if it goes back to the start.
    pub since: Option<Timestamp>,
    pub until: Timestamp,
    /// However long ago they stopped.
    pub needs: Vec<Need>,
    /// Oldest first.
    pub landed: Vec<Finished>,
    /// Those that are done without a landing: handed off, answered, or with nothing to land.
    pub finished: Vec<Finished>,
    /// Those that were removed before they were done.
    pub abandoned: Vec<Finished>,
    /// Those that are running or paused.
    pub underway: Vec<Item>,
    pub totals: Totals,
    /// How many draft records wait to be accepted or rejected.
    pub drafts: usize,
    pub faults: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Need {
    #[serde(flatten)]
    pub item: Item,
    pub findings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Finished {
    pub task: Slug,
    pub title: String,
    pub at: Timestamp,
    pub parent: Branch,
    pub landed: Option<CommitId>,
    pub handoff: Option<CommitId>,
    /// The plan's overview; of a question, the answer.
    pub summary: String,
    pub assumptions: Vec<String>,
    /// The planned files that were not written, and what the implementers say that they have left undone.
    pub left_undone: Vec<String>,
    pub open_findings: Vec<OpenFinding>,
    pub notes: Vec<String>,
    pub hints: Vec<String>,
    /// Whether only its archive is left.
    pub is_removed: bool,
    /// Of its whole run.
    #[serde(flatten)]
    pub share: Share,
}

/// The counts are of the tasks as they stand, but for `done`; all else is of the work that began since the report's time.
#[derive(Debug, Default, Serialize)]
pub struct Totals {
    #[serde(flatten)]
    pub counts: Counts,
    pub landed: usize,
    pub agent_steps: usize,
    pub seconds: f64,
    pub cost: Dollars,
    pub usage: TokenUsage,
}

impl Report {
    /// Of the task `only`, or of all.
    pub fn read(place: &FolderContext, since: Option<Timestamp>, only: Option<&Slug>) -> Result<Self> {
        let project = sys::fs::name_of(place.hub.as_ref().map_or(&place.checkout, |hub| &hub.prime));
        let mut report = Self {
            project,
            since,
            until: sys::clock::now(),
            needs: Default::default(),
            landed: Default::default(),
            finished: Default::default(),
            abandoned: Default::default(),
            underway: Default::default(),
            totals: Default::default(),
            drafts: 0,
            faults: Default::default(),
        };
        place.hub.iter().try_for_each(|hub| report.fill(hub, only)).map(|()| report)
    }

    fn fill(&mut self, hub: &Hub, only: Option<&Slug>) -> Result<()> {
        let Agenda { mut tasks, faults, .. } = Agenda::of_hub(hub)?;
        tasks.retain(|item| only.is_none_or(|only| *only == item.slug));
        self.faults = faults;
        let catalog = records::RecordStore::of(hub).catalog().ok().filter(|_| only.is_none());
        self.drafts = catalog.as_ref().map_or(0, crate::recorded::drafts_in);
        let prices = crate::prices_of(hub, &mut self.faults);
        let mut counted = Counted::default();
        let mut tokens = TokensByModel::default();

        let since = self.since.unwrap_or(Timestamp::MIN);
        let unread = Past::for_each(hub, self.since, only, |past, is_removed| {
            let mut recent: Vec<&Stint> = Vec::new();
            for piece in past.pieces.iter().filter(|piece| counted.is_first(&past, &piece.event.name, piece.event.at)) {
                let before = recent.len();
                recent.extend(piece.stints.iter().filter(|stint| stint.began >= since));
                self.totals.agent_steps += usize::from(piece.agent.is_some() && recent.len() > before);
            }
            self.totals.seconds += WorkClock::of(recent.iter().copied()).total();
            tokens = [&tokens, &tokens_of(recent)].into_iter().sum();
            if past.walk.state == State::Done && past.walk.history.last().is_some_and(|last| last.at >= since) {
                let listed = tasks.iter().find(|item| item.slug == past.slug && !is_removed);
                let finished = Finished::of(&past, listed, &prices)?;
                if finished.landed.is_some() { &mut self.landed } else { &mut self.finished }.push(finished);
            } else if is_removed && past.walk.state != State::Done && past.last_at() >= since {
                self.abandoned.push(Finished::of(&past, None, &prices)?);
            }
            Ok(())
        })?;
        let is_listed = |slug: &Slug| tasks.iter().any(|item| item.slug == *slug && item.status == Stage::Broken);
        let unread = unread.into_iter().filter(|(slug, _)| !is_listed(slug));
        self.faults.extend(unread.map(|(slug, error)| format!("{slug} is left out: {error}")));
        [&mut self.landed, &mut self.finished].into_iter().for_each(|list| list.sort_by_key(|it| it.at));

        self.totals = Totals {
            counts: Counts { done: self.landed.len() + self.finished.len(), ..Counts::of(&tasks) },
            landed: self.landed.len(),
            cost: prices.cost(&tokens),
            usage: tokens.usage(),
            ..self.totals
        };
        for item in tasks {
            match item.status {
                _ if item.needs_a_person => self.needs.push(Need::of(item, hub)),
                Stage::Run(TaskState::Running | TaskState::Paused) => self.underway.push(item),
                _ => {}
            }
        }
        Ok(())
    }
}

impl Need {
    fn of(item: Item, hub: &Hub) -> Self {
        Self { findings: Status::glance(&hub.pair(&item.slug)).map(|status| status.findings).unwrap_or_default(), item }
    }
}

impl Finished {
    fn of(past: &Past, listed: Option<&Item>, prices: &PriceList) -> Result<Self> {
        let landed = past.weft.load::<landing::State>(landing::State::PATH)?.and_then(|state| state.landed);
        let handoff = if let Some(Landed::Handoff { commit }) = &landed { Some(commit.clone()) } else { None };
        let plan = past.plan()?;
        let answer = past.text(&Journal::artifact_path("answer"))?;
        let late = listed.and_then(|item| item.reason.clone()).filter(|_| handoff.is_none());
        let notes = past.journal.notes().iter().filter(|note| !past.journal.departures().contains(note));
        Ok(Self {
            task: past.slug.clone(),
            title: plan.as_ref().map_or_else(|| past.title(), |plan| plan.title.clone()),
            at: past.walk.history.last().map_or(past.task.created, |last| last.at),
            parent: past.identity.origin.parent.clone(),
            landed: if let Some(Landed::Merged { commit, .. }) = landed { Some(commit) } else { None },
            summary: answer.or(plan.map(|plan| plan.summary)).unwrap_or_default().trim().to_owned(),
            assumptions: past.assumptions()?,
            left_undone: [past.journal.departures().to_vec(), Caveats::in_reports(&past.weft)?.left_undone].concat(),
            open_findings: open_findings(&past.reviews()?),
            notes: late.into_iter().chain(notes.cloned()).collect(),
            hints: listed.filter(|_| handoff.is_some()).map(|item| item.hints.clone()).unwrap_or_default(),
            handoff,
            is_removed: listed.is_none(),
            share: Share::of(past.stints(), prices),
        })
    }
}
