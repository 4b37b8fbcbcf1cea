//! A run's recipe, with the way that the run has taken through it.

use loom::RecipeRow;
use recipe::Phase;
use serde::Serialize;
use shed::{Mark, RowName, State};
use shuttle::{Dollars, PriceList};

use crate::past::{Past, WorkClock, tokens_of};

#[derive(Debug, Serialize)]
pub struct Station {
    pub name: RowName,
    pub engine: String,
    pub phase: Phase,
    /// Whether a run without a bounce comes here.
    pub is_main: bool,
    pub passage: Passage,
    /// A mender has none, since it only hands back.
    pub on_done: Option<RowName>,
    pub on_stuck: Option<RowName>,
    pub visits: u32,
    /// How often the run has left by `on_done`, and by `on_stuck`.
    pub went_on: usize,
    pub went_back: usize,
    /// How often it has found fault with the work. A mender only hands back, which is none.
    pub bounces: usize,
    /// What it has spent of `max_bounces` since the budgets were renewed.
    pub bounces_spent: u32,
    pub max_bounces: u32,
    pub seconds: f64,
    pub cost: Dollars,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Passage {
    Unvisited,
    Current,
    Passed,
}

impl Past {
    /// In the order of a sound run, each row followed by those that only its bounce leads to.
    pub(super) fn route(&self, prices: &PriceList) -> Vec<Station> {
        self.recipe.graph.in_order().into_iter().map(|(row, is_main)| self.station(row, is_main, prices)).collect()
    }

    fn station(&self, row: &RecipeRow, is_main: bool, prices: &PriceList) -> Station {
        let walk = &self.walk;
        let next_rows = walk.history.iter().skip(1).map(|entry| &entry.row).chain([&walk.row]);
        let exits = walk.history.iter().zip(next_rows).filter(|(entry, _)| entry.row == row.name);
        let stuck = exits.clone().filter(|(entry, _)| entry.outcome == Mark::Stuck);
        let stints = self.pieces.iter().filter(|piece| piece.row == row.name).flat_map(|piece| &piece.stints);
        let visits = walk.visits.get(&row.name).copied().unwrap_or(0);
        Station {
            name: row.name.clone(),
            engine: row.work.engine_name.to_owned(),
            phase: self.phases.of_row(&row.name),
            is_main,
            passage: match visits {
                _ if walk.row == row.name && walk.state != State::Done => Passage::Current,
                0 => Passage::Unvisited,
                _ => Passage::Passed,
            },
            on_done: row.on_done.clone().filter(|_| !row.work.descriptor.is_a_mender()),
            on_stuck: row.on_stuck.clone(),
            visits,
            went_on: exits.filter(|(entry, _)| entry.outcome == Mark::Done).count(),
            went_back: stuck.clone().filter(|(_, next)| Some(*next) == row.on_stuck.as_ref()).count(),
            bounces: if row.work.descriptor.is_a_mender() { 0 } else { stuck.count() },
            bounces_spent: walk.bounces.get(&row.name).copied().unwrap_or(0),
            max_bounces: row.max_bounces,
            seconds: WorkClock::of(stints.clone()).total(),
            cost: prices.cost(&tokens_of(stints)),
        }
    }
}
