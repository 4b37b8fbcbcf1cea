//! The `Webster` engine: has each batch of cards implemented and checked.

use gateway::Gateway;
use recipe::{Descriptor, EngineType, OnResume, Phase, SetUpBy};
use shed::{Flow, Outcome};
use shuttle::TaskDocument;
use webster::Webster;

use super::{AnyEngine, Engine, RowContext, RowVisit};

pub(super) const ENGINE: EngineType<AnyEngine> =
    EngineType { name: "Webster", keys: &[], read: |_| Some(AnyEngine::new(WebsterRow)) };

/// A row that has each batch of cards implemented and checked.
#[derive(Debug)]
struct WebsterRow;

impl Engine for WebsterRow {
    fn describe(&self) -> Descriptor {
        Descriptor {
            phase: Some(Phase::Execute),
            needs: vec![TaskDocument::Plan.to_string()],
            implements_cards: true,
            on_resume: OnResume { set_up: SetUpBy::RowInLanes, repeats_after_edit_of: Some(TaskDocument::Plan) },
            ..Descriptor::default()
        }
    }

    fn run(&self, _: RowVisit<'_>, context: &RowContext, gateway: &mut Gateway) -> Flow<Outcome> {
        let rules = &context.task.rules;
        let has_red_base = context.has_red_base(gateway)?;
        let regression = rules.gates.regression.clone();
        Webster {
            limits: rules.webster,
            has_red_base,
            regression,
            only: context.only,
            knowledge: context.knowledge.clone(),
        }
        .run(gateway)
    }
}
