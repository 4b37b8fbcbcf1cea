//! Statistics across runs: which rows send work back, and where the time and the money go.

use std::collections::{BTreeMap, BTreeSet};

use fabric::{Hub, Slug};
use recipe::RowDescriptor;
use serde::Serialize;
use shed::{RowName, RowOutcomeKind};
use shuttle::{Dollars, PriceList, Role};
use sys::Result;
use sys::clock::Timestamp;
use task::AgentStep;

use crate::TimeAndCost;
use crate::run_history::{CountedEvents, RunActivity, RunHistory, WorkInterval};

/// Statistics over a hub's runs, by recipe row and by stencil version, as `lyx report --stats` shows them.
#[derive(Debug, Default, Serialize)]
pub struct HubStats {
    /// The time from which work is counted. `None` if all work is counted.
    pub since: Option<Timestamp>,
    /// The number of runs that were counted.
    pub runs: usize,
    /// The statistics of each row, with the rows that bounce most first.
    pub rows: Vec<RowStats>,
    /// The statistics of each prompt, with the most costly first. Each agent step counts in exactly one of them.
    pub stencils: Vec<StencilStats>,
    /// Messages about a broken config, and about runs that could not be read.
    pub faults: Vec<String>,
}

/// The totals of all recipe rows of one name, across runs.
#[derive(Debug, Serialize)]
pub struct RowStats {
    pub row: RowName,
    pub visits: usize,
    /// How often the row has found fault with the work.
    pub bounces: usize,
    /// How long agents and checks have worked in the row.
    pub seconds: f64,
    pub cost: Dollars,
}

/// The totals of the agent steps of one row and role whose prompts were made of the same stencils, in the same
/// versions.
#[derive(Debug, Serialize)]
pub struct StencilStats {
    pub row: RowName,
    pub role: Role,
    /// The version of each stencil in the prompt, by the stencil's name.
    pub versions: BTreeMap<String, String>,
    /// The names in `versions` that tell this prompt from others: the role's own stencil first, and then each stencil
    /// that is not shared between roles or that was also used in another version.
    pub telling: Vec<String>,
    pub steps: usize,
    /// For a judge, the number of steps that blocked the work. For any other role, the number of steps whose work an
    /// agent had to do again.
    pub bounces: usize,
    /// The number of steps that needed more than one try to write valid outputs.
    pub retried: usize,
    pub seconds: f64,
    pub cost: Dollars,
    pub last_used: Timestamp,
}

impl HubStats {
    /// Adds up the work done since `since` by the task `only`, or by all tasks. Without a hub, the result is empty.
    pub fn read(hub: Option<&Hub>, since: Option<Timestamp>, only: Option<&Slug>) -> Result<Self> {
        let mut stats = Self { since, ..Self::default() };
        let Some(hub) = hub else { return Ok(stats) };
        let prices = crate::prices_of(hub, &mut stats.faults);
        let mut counted = CountedEvents::default();
        let unread = RunHistory::for_each(hub, since, only, |run, _| {
            if since.is_none_or(|since| run.last_at() >= since) {
                stats.add(&run, &mut counted, &prices);
            }
            Ok(())
        })?;
        stats.faults.extend(unread.into_iter().map(|(slug, error)| format!("{slug} is left out: {error}")));
        stats.find_distinguishing_stencils();
        let by_weight =
            |one: (Dollars, f64), other: (Dollars, f64)| other.0.0.total_cmp(&one.0.0).then(other.1.total_cmp(&one.1));
        stats.rows.sort_by(|a, b| b.bounces.cmp(&a.bounces).then(by_weight((a.cost, a.seconds), (b.cost, b.seconds))));
        stats.stencils.sort_by(|a, b| by_weight((a.cost, a.seconds), (b.cost, b.seconds)));
        Ok(stats)
    }

    /// Adds the rows and steps of one run, leaving out those before `self.since` and those that are already counted.
    fn add(&mut self, run: &RunHistory, counted: &mut CountedEvents, prices: &PriceList) {
        let since = self.since;
        let mut counts = |name: &str, at| since.is_none_or(|since| at >= since) && counted.mark_if_new(run, name, at);
        self.runs += 1;
        for (entry, number) in run.walk.history.iter().zip(0..) {
            if counts(&format!("row {number}"), entry.at) {
                let hands_back = run.recipe.descriptor(&entry.row).is_some_and(RowDescriptor::is_a_mender);
                let row = self.row(&entry.row);
                row.visits += 1;
                row.bounces += usize::from(entry.outcome == RowOutcomeKind::Stuck && !hands_back);
            }
        }
        let mut by_row = BTreeMap::<&RowName, Vec<&WorkInterval>>::new();
        for (index, activity) in run.activities.iter().enumerate() {
            if activity.intervals.is_empty() || !counts(&activity.event.name, activity.event.at) {
                continue;
            }
            let TimeAndCost { seconds, cost, .. } = TimeAndCost::of(activity.intervals.iter(), prices);
            by_row.entry(&activity.row).or_default().extend(&activity.intervals);
            if let Some(agent) = &activity.agent {
                let line = self.stencil(activity, agent);
                line.steps += 1;
                line.seconds += seconds;
                line.cost = line.cost + cost;
                line.bounces += usize::from(has_bounced(activity, agent, &run.activities[index + 1..]));
                line.retried += usize::from(agent.results().map(|it| task::tries_in(&it.outcome)).sum::<u32>() > 1);
                line.last_used = line.last_used.max(activity.event.at);
            }
        }
        for (name, intervals) in by_row {
            let TimeAndCost { seconds, cost, .. } = TimeAndCost::of(intervals.into_iter(), prices);
            let row = self.row(name);
            row.seconds += seconds;
            row.cost = row.cost + cost;
        }
    }

    /// Returns the statistics of `row`, which are added if they are missing.
    fn row(&mut self, row: &RowName) -> &mut RowStats {
        let new = || RowStats { row: row.clone(), visits: 0, bounces: 0, seconds: 0.0, cost: Dollars(0.0) };
        find_or_add(&mut self.rows, |it| it.row == *row, new)
    }

    /// Returns the statistics that an agent step counts in, which are added if they are missing.
    fn stencil(&mut self, activity: &RunActivity, agent: &AgentStep) -> &mut StencilStats {
        let versions = agent.attempts.last().map(|last| last.versions.clone()).unwrap_or_default();
        let new = || {
            let row = activity.row.clone();
            let role = agent.role;
            let versions = versions.clone();
            let last_used = activity.event.at;
            StencilStats {
                row,
                role,
                versions,
                telling: Default::default(),
                steps: Default::default(),
                bounces: Default::default(),
                retried: Default::default(),
                seconds: Default::default(),
                cost: Default::default(),
                last_used,
            }
        };
        let is_wanted = |it: &StencilStats| (&it.row, it.role, &it.versions) == (&activity.row, agent.role, &versions);
        find_or_add(&mut self.stencils, is_wanted, new)
    }

    /// Fills in [`StencilStats::telling`] for every prompt.
    fn find_distinguishing_stencils(&mut self) {
        let all: BTreeSet<(String, String)> = self.stencils.iter().flat_map(|line| line.versions.clone()).collect();
        let has_others = |name: &String| all.iter().filter(|(other, _)| other == name).count() > 1;
        for line in &mut self.stencils {
            let own = line.role.to_string();
            line.telling = line
                .versions
                .keys()
                .filter(|name| **name == own || !is_shared(name) || has_others(name))
                .cloned()
                .collect();
            line.telling.sort_by_key(|name| *name != own);
        }
    }
}

/// Returns whether `stencil` is one of the parts that the prompts of several roles include.
fn is_shared(stencil: &str) -> bool {
    stencil.starts_with("format-") || ["conventions", "records", "step"].contains(&stencil)
}

/// Returns whether an agent step counts as a bounce: a judge's step if it blocked, and any other step if one of the
/// `later` steps did its work again.
fn has_bounced(activity: &RunActivity, agent: &AgentStep, later: &[RunActivity]) -> bool {
    let does_it_again = |other: &RunActivity| {
        let Some(next) = other.agent.as_ref().filter(|next| next.role != Role::Judge) else { return false };
        match agent.role {
            Role::Implement | Role::Recover if !agent.cards.is_empty() => {
                next.cards.iter().any(|card| agent.cards.contains(card))
            }
            Role::Agent => other.row == activity.row,
            _ => other.phase == activity.phase && [Role::Round, agent.role].contains(&next.role),
        }
    };
    if agent.role == Role::Judge { activity.event.is_adverse } else { later.iter().any(does_it_again) }
}

/// Returns the first item that `is_wanted` accepts. If there is none, it appends `new()` and returns that.
fn find_or_add<T>(items: &mut Vec<T>, is_wanted: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> &mut T {
    let index = items.iter().position(is_wanted).unwrap_or_else(|| {
        items.push(new());
        items.len() - 1
    });
    &mut items[index]
}
