use std::collections::BTreeMap;
use std::sync::Arc;

use fabric::{Hub, Pair, Slug};
use git::CommitId;
use recipe::Phase;
use serde::Serialize;
use shuttle::Dollars;
use status::{Agenda, Item, Stage, TaskState};
use sys::Result;
use sys::clock::Timestamp;

use crate::past::{Past, Stint, WorkClock, tokens_of};

/// Every task of a hub: first those that need a person, and last those that are done, the latest first.
#[derive(Debug, Default, Serialize)]
pub struct Overview {
    /// The name of the project's folder.
    pub project: String,
    pub tasks: Vec<TaskLine>,
    pub notes: Vec<Item>,
    pub counts: Counts,
    pub cost: Dollars,
    pub faults: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct TaskLine {
    #[serde(flatten)]
    pub item: Item,
    /// `None` before its run, and after it.
    pub phase: Option<Phase>,
    /// For how long an agent or a check has been at work.
    pub seconds: Option<f64>,
    pub cost: Option<Dollars>,
    /// When it last did anything.
    pub at: Option<Timestamp>,
}

#[derive(Debug, Default, Clone, Copy, Serialize)]
pub struct Counts {
    pub need_a_person: usize,
    pub running: usize,
    pub paused: usize,
    /// Those that have yet to be started.
    pub queued: usize,
    pub done: usize,
}

/// Reads overviews again and again, and a task's record only when that has changed.
#[derive(Default)]
pub struct Lookout(BTreeMap<Slug, (CommitId, Option<Gist>)>);

#[derive(Clone)]
struct Gist {
    phase: Phase,
    seconds: f64,
    /// Those that have used tokens.
    stints: Arc<[Stint]>,
    at: Timestamp,
}

impl Lookout {
    /// The overview of a checkout that has no hub yet is empty.
    pub fn look(&mut self, place: &fabric::FolderContext) -> Result<Overview> {
        let project = sys::fs::name_of(place.hub.as_ref().map_or(&place.checkout, |hub| &hub.prime));
        Ok(Overview { project, ..place.hub.as_ref().map(|hub| self.look_at(hub)).transpose()?.unwrap_or_default() })
    }

    fn look_at(&mut self, hub: &Hub) -> Result<Overview> {
        let Agenda { tasks, notes, mut faults } = Agenda::of_hub(hub)?;
        let tips = hub.current_task_tips()?;
        let prices = crate::prices_of(hub, &mut faults);
        self.0.retain(|slug, _| tips.contains_key(slug));
        // By its time, so that a step which a fork shares with its source counts once.
        let mut spent = BTreeMap::new();
        let line = |item: Item| {
            // The agenda has said why a record cannot be read.
            let gist =
                tips.get(&item.slug).and_then(|tip| self.gist(&hub.pair(&item.slug), tip.as_ref(), &item).ok()?);
            spent.extend(gist.iter().flat_map(|gist| &*gist.stints).map(|stint| (stint.began, stint.tokens.clone())));
            TaskLine {
                phase: gist.as_ref().map(|gist| gist.phase).filter(|_| !item.is_done()),
                seconds: gist.as_ref().map(|gist| gist.seconds),
                cost: gist.as_ref().map(|gist| prices.cost(&tokens_of(&*gist.stints))),
                at: gist.map(|gist| gist.at),
                item,
            }
        };
        let mut tasks: Vec<TaskLine> = tasks.into_iter().map(line).collect();
        let open = tasks.partition_point(|line| !line.item.is_done() && line.item.status != Stage::Abandoned);
        tasks[open..].sort_by_key(|line| std::cmp::Reverse(line.at));
        let counts = Counts::of(tasks.iter().map(|line| &line.item));
        let cost = prices.cost(&spent.values().sum());
        Ok(Overview { project: String::new(), tasks, notes, counts, cost, faults })
    }

    fn gist(&mut self, pair: &Pair, tip: Option<&CommitId>, item: &Item) -> Result<Option<Gist>> {
        let tip = tip.cloned().map_or_else(|| pair.snapshot().map(|weft| weft.commit()), |tip| Ok(Some(tip)))?;
        // A live agent's time and tokens grow without a commit.
        let is_at_rest = !matches!(item.status, Stage::Run(TaskState::Running | TaskState::Interrupted));
        if let Some((_, gist)) = self.0.get(&pair.slug).filter(|(known, _)| is_at_rest && Some(known) == tip.as_ref()) {
            return Ok(gist.clone());
        }
        let gist = Past::of(pair)?.map(|past| Gist {
            phase: past.phases.of_row(&past.walk.row),
            seconds: WorkClock::of(past.stints()).total(),
            stints: past.stints().filter(|stint| !stint.tokens.0.is_empty()).cloned().collect(),
            at: past.last_at(),
        });
        self.0.extend(tip.filter(|_| is_at_rest).map(|tip| (pair.slug.clone(), (tip, gist.clone()))));
        Ok(gist)
    }
}

impl Counts {
    pub(super) fn of<'a>(items: impl IntoIterator<Item = &'a Item>) -> Self {
        let mut counts = Self::default();
        for item in items {
            *match item.status {
                _ if item.needs_a_person => &mut counts.need_a_person,
                Stage::Run(TaskState::Running) => &mut counts.running,
                Stage::Run(TaskState::Done) => &mut counts.done,
                Stage::Run(_) => &mut counts.paused,
                Stage::Ready | Stage::Held => &mut counts.queued,
                _ => continue,
            } += 1;
        }
        counts
    }
}
