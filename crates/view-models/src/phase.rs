//! Grouping a recipe's rows into phases.

use std::collections::BTreeMap;

use loom::Recipe;
use recipe::RunPhase;
use shed::RowName;

/// A map from each row of a recipe to the phase, such as `Preflight` or `Execute`, that the row belongs to.
#[derive(Debug, Clone)]
pub(super) struct RowPhases(BTreeMap<RowName, RunPhase>);

impl RowPhases {
    /// Finds the phase of each row. A row whose engine names no phase gets that of the main row before it, or `Execute`
    /// if that phase is `Preflight`.
    pub fn of(recipe: &Recipe) -> Self {
        let mut last = RunPhase::Preflight;
        let phases = recipe.graph.in_order().into_iter().map(|(row, is_main)| {
            let phase =
                row.work.descriptor.phase.unwrap_or(if last == RunPhase::Preflight { RunPhase::Execute } else { last });
            last = if is_main { phase } else { last };
            (row.name.clone(), phase)
        });
        Self(phases.collect())
    }

    /// Returns the phase of `row`. A run can have passed rows that its recipe lacks: a router's row counts as
    /// `Preflight`, and the rows of `lyx fabric merge` have their own phase.
    pub fn of_row(&self, row: &RowName) -> RunPhase {
        let by_hand = || loom::landing_only_recipe().ok()?.descriptor(row)?.phase;
        self.0.get(row).copied().or_else(by_hand).unwrap_or(RunPhase::Preflight)
    }
}
