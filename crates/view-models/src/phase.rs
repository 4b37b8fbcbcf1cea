use std::collections::BTreeMap;

use loom::Recipe;
use recipe::Phase;
use shed::RowName;

/// The phase of each row of a recipe.
#[derive(Debug, Clone)]
pub(super) struct Phases(BTreeMap<RowName, Phase>);

impl Phases {
    /// An operator's own row belongs to the phase of the row before it; after the preflight, it is the work itself.
    pub fn of(recipe: &Recipe) -> Self {
        let mut last = Phase::Preflight;
        let phases = recipe.graph.in_order().into_iter().map(|(row, is_main)| {
            let phase =
                row.work.descriptor.phase.unwrap_or(if last == Phase::Preflight { Phase::Execute } else { last });
            last = if is_main { phase } else { last };
            (row.name.clone(), phase)
        });
        Self(phases.collect())
    }

    /// A run can have passed rows that its recipe lacks: a router's, and the landing of `fabric merge`.
    pub fn of_row(&self, row: &RowName) -> Phase {
        let by_hand = || loom::by_hand_recipe().ok()?.descriptor(row)?.phase;
        self.0.get(row).copied().or_else(by_hand).unwrap_or(Phase::Preflight)
    }
}
