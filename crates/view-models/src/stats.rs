//! Across runs: which rows bounce, and where the time and the money go.

use std::collections::{BTreeMap, BTreeSet};

use fabric::{Hub, Slug};
use recipe::Descriptor;
use serde::Serialize;
use shed::{Mark, RowName};
use shuttle::{Dollars, PriceList, Role};
use sys::Result;
use sys::clock::Timestamp;
use task::AgentStep;

use crate::Share;
use crate::past::{Counted, Past, Piece, Stint};

#[derive(Debug, Default, Serialize)]
pub struct Stats {
    pub since: Option<Timestamp>,
    pub runs: usize,
    /// Those that bounce most come first.
    pub rows: Vec<RowStats>,
    /// Those that cost most come first. Each agent step is in one of them.
    pub stencils: Vec<StencilStats>,
    pub faults: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct RowStats {
    pub row: RowName,
    pub visits: usize,
    /// How often it has found fault with the work.
    pub bounces: usize,
    pub seconds: f64,
    pub cost: Dollars,
}

/// The steps of one row whose prompts were made of the same stencils, in the same versions.
#[derive(Debug, Serialize)]
pub struct StencilStats {
    pub row: RowName,
    pub role: Role,
    pub versions: BTreeMap<String, String>,
    /// The names in `versions` that tell this prompt from others: the role's, and each that has other versions too.
    pub telling: Vec<String>,
    pub steps: usize,
    /// For a judge, those that blocked; for any other, those whose work an agent had to do again.
    pub bounces: usize,
    /// Those that needed more than one attempt for valid outputs.
    pub retried: usize,
    pub seconds: f64,
    pub cost: Dollars,
    pub last_used: Timestamp,
}

impl Stats {
    /// Of the task `only`, or of all.
    pub fn read(hub: Option<&Hub>, since: Option<Timestamp>, only: Option<&Slug>) -> Result<Self> {
        let mut stats = Self { since, ..Self::default() };
        let Some(hub) = hub else { return Ok(stats) };
        let prices = crate::prices_of(hub, &mut stats.faults);
        let mut counted = Counted::default();
        let unread = Past::for_each(hub, since, only, |past, _| {
            if since.is_none_or(|since| past.last_at() >= since) {
                stats.add(&past, &mut counted, &prices);
            }
            Ok(())
        })?;
        stats.faults.extend(unread.into_iter().map(|(slug, error)| format!("{slug} is left out: {error}")));
        stats.tell_apart();
        let by_weight =
            |one: (Dollars, f64), other: (Dollars, f64)| other.0.0.total_cmp(&one.0.0).then(other.1.total_cmp(&one.1));
        stats.rows.sort_by(|a, b| b.bounces.cmp(&a.bounces).then(by_weight((a.cost, a.seconds), (b.cost, b.seconds))));
        stats.stencils.sort_by(|a, b| by_weight((a.cost, a.seconds), (b.cost, b.seconds)));
        Ok(stats)
    }

    fn add(&mut self, past: &Past, counted: &mut Counted, prices: &PriceList) {
        let since = self.since;
        let mut counts = |name: &str, at| since.is_none_or(|since| at >= since) && counted.is_first(past, name, at);
        self.runs += 1;
        for (entry, number) in past.walk.history.iter().zip(0..) {
            if counts(&format!("row {number}"), entry.at) {
                let hands_back = past.recipe.descriptor(&entry.row).is_some_and(Descriptor::is_a_mender);
                let row = self.row(&entry.row);
                row.visits += 1;
                row.bounces += usize::from(entry.outcome == Mark::Stuck && !hands_back);
            }
        }
        let mut by_row = BTreeMap::<&RowName, Vec<&Stint>>::new();
        for (index, piece) in past.pieces.iter().enumerate() {
            if piece.stints.is_empty() || !counts(&piece.event.name, piece.event.at) {
                continue;
            }
            let Share { seconds, cost, .. } = Share::of(piece.stints.iter(), prices);
            by_row.entry(&piece.row).or_default().extend(&piece.stints);
            if let Some(agent) = &piece.agent {
                let line = self.stencil(piece, agent);
                line.steps = line.steps + 1;
                line.seconds = line.seconds + seconds;
                line.cost = line.cost + cost;
                line.bounces += usize::from(has_bounced(piece, agent, &past.pieces[index + 1..]));
                line.retried += usize::from(agent.results().map(|it| task::tries_in(&it.outcome)).sum::<u32>() > 1);
                line.last_used = line.last_used.max(piece.event.at);
            }
        }
        for (name, stints) in by_row {
            let Share { seconds, cost, .. } = Share::of(stints.into_iter(), prices);
            let row = self.row(name);
            row.seconds = row.seconds + seconds;
            row.cost = row.cost + cost;
        }
    }

    fn row(&mut self, row: &RowName) -> &mut RowStats {
        let new = || RowStats { row: row.clone(), visits: 0, bounces: 0, seconds: 0.0, cost: Dollars(0.0) };
        found_or_added(&mut self.rows, |it| it.row == *row, new)
    }

    fn stencil(&mut self, piece: &Piece, agent: &AgentStep) -> &mut StencilStats {
        let versions = agent.attempts.last().map(|last| last.versions.clone()).unwrap_or_default();
        let new = || {
            let row = piece.row.clone();
            let role = agent.role;
            let versions = versions.clone();
            let last_used = piece.event.at;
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
        let is_it = |it: &StencilStats| (&it.row, it.role, &it.versions) == (&piece.row, agent.role, &versions);
        found_or_added(&mut self.stencils, is_it, new)
    }

    fn tell_apart(&mut self) {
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

/// Whether it is one of the parts that the prompts of several roles include.
fn is_shared(stencil: &str) -> bool {
    stencil.starts_with("format-") || ["conventions", "records", "step"].contains(&stencil)
}

fn has_bounced(piece: &Piece, agent: &AgentStep, later: &[Piece]) -> bool {
    let does_it_again = |other: &Piece| {
        let Some(next) = other.agent.as_ref().filter(|next| next.role != Role::Judge) else { return false };
        match agent.role {
            Role::Implement | Role::Recover if !agent.cards.is_empty() => {
                next.cards.iter().any(|card| agent.cards.contains(card))
            }
            Role::Agent => other.row == piece.row,
            _ => other.phase == piece.phase && [Role::Round, agent.role].contains(&next.role),
        }
    };
    if agent.role == Role::Judge { piece.event.is_adverse } else { later.iter().any(does_it_again) }
}

fn found_or_added<T>(items: &mut Vec<T>, is_it: impl Fn(&T) -> bool, new: impl FnOnce() -> T) -> &mut T {
    let index = items.iter().position(is_it).unwrap_or_else(|| {
        items.push(new());
        items.len() - 1
    });
    &mut items[index]
}
