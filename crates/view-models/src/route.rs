//! The rows of a run's recipe, with the way that the run has taken through them.

use loom::RecipeRow;
use recipe::RunPhase;
use serde::Serialize;
use shed::{RowName, RowOutcomeKind, WalkState};
use shuttle::{Dollars, PriceList};

use crate::run_history::{RunHistory, WorkClock, tokens_of};

/// One row of a run's recipe, with how often the run has visited and left it, and the time and money spent there.
///
/// A row *bounces* when it finds fault with the work and ends as stuck. A *mender* is a row that fixes a review's
/// findings, and then always hands the work back through `on_stuck`.
#[derive(Debug, Serialize)]
pub struct RowProgress {
    pub name: RowName,
    /// The name of the engine that does the row's work.
    pub engine: String,
    pub phase: RunPhase,
    /// Whether the row is on the main path, which a run without a bounce takes.
    pub is_main: bool,
    /// Whether the run is at this row, has passed it, or has not come to it.
    pub passage: RowVisitState,
    /// The row that follows when this one is done. `None` for the last row, and for a mender, which only hands back.
    pub on_done: Option<RowName>,
    /// The row that follows when this one is stuck.
    pub on_stuck: Option<RowName>,
    pub visits: u32,
    /// How often the run has left the row by `on_done`.
    pub went_on: usize,
    /// How often the run has left the row by `on_stuck`.
    pub went_back: usize,
    /// How often the row has found fault with the work. Always 0 for a mender.
    pub bounces: usize,
    /// How many of `max_bounces` the row has used since the budgets were last renewed.
    pub bounces_spent: u32,
    /// How many bounces the recipe allows the row.
    pub max_bounces: u32,
    /// How long agents and checks have worked in this row.
    pub seconds: f64,
    pub cost: Dollars,
}

/// Whether a run has come to a row of its recipe yet, and whether it is still there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RowVisitState {
    /// The run has never been at the row.
    Unvisited,
    /// The run is at the row, and is not done.
    Current,
    /// The run has been at the row, and has left it.
    Passed,
}

impl RunHistory {
    /// Returns the recipe's rows: those of the main path in order, each followed by the rows that only its bounce leads
    /// to.
    pub(super) fn route(&self, prices: &PriceList) -> Vec<RowProgress> {
        self.recipe.graph.in_order().into_iter().map(|(row, is_main)| self.route_row(row, is_main, prices)).collect()
    }

    fn route_row(&self, row: &RecipeRow, is_main: bool, prices: &PriceList) -> RowProgress {
        let walk = &self.walk;
        let next_rows = walk.history.iter().skip(1).map(|entry| &entry.row).chain([&walk.row]);
        let exits = walk.history.iter().zip(next_rows).filter(|(entry, _)| entry.row == row.name);
        let stuck = exits.clone().filter(|(entry, _)| entry.outcome == RowOutcomeKind::Stuck);
        let intervals =
            self.activities.iter().filter(|activity| activity.row == row.name).flat_map(|activity| &activity.intervals);
        let visits = walk.visits.get(&row.name).copied().unwrap_or(0);
        RowProgress {
            name: row.name.clone(),
            engine: row.work.engine_name.to_owned(),
            phase: self.phases.of_row(&row.name),
            is_main,
            passage: match visits {
                _ if walk.row == row.name && walk.state != WalkState::Done => RowVisitState::Current,
                0 => RowVisitState::Unvisited,
                _ => RowVisitState::Passed,
            },
            on_done: row.on_done.clone().filter(|_| !row.work.descriptor.is_a_mender()),
            on_stuck: row.on_stuck.clone(),
            visits,
            went_on: exits.filter(|(entry, _)| entry.outcome == RowOutcomeKind::Done).count(),
            went_back: stuck.clone().filter(|(_, next)| Some(*next) == row.on_stuck.as_ref()).count(),
            bounces: if row.work.descriptor.is_a_mender() { 0 } else { stuck.count() },
            bounces_spent: walk.bounces.get(&row.name).copied().unwrap_or(0),
            max_bounces: row.max_bounces,
            seconds: WorkClock::of(intervals.clone()).total(),
            cost: prices.cost(&tokens_of(intervals)),
        }
    }
}
