//! The `Finalize` engine: lands the change: on the parent, in a pull request, or on the task's own branch.

use gateway::Gateway;
use landing::{Landing, Menders};
use recipe::{Descriptor, EngineType, Phase, RecipeEnding};
use shed::{Flow, Outcome};
use task::Mode;

use super::{AnyEngine, Engine, RowContext, RowVisit};

pub(super) const ENGINE: EngineType<AnyEngine> =
    EngineType { name: "Finalize", keys: &[], read: |_| Some(AnyEngine::new(Finalize)) };

/// A row that lands the change: on the parent, in a pull request, or on the task's own branch.
#[derive(Debug)]
struct Finalize;

impl Engine for Finalize {
    fn describe(&self) -> Descriptor {
        Descriptor { phase: Some(Phase::Publish), ending: Some(RecipeEnding::Lands), ..Descriptor::default() }
    }

    fn run(&self, _: RowVisit<'_>, context: &RowContext, gateway: &mut Gateway) -> Flow<Outcome> {
        context.require_a_change(gateway)?;
        let (mode, menders) = match context.task.by_hand {
            Some(_) => (Mode::Merge, Menders::Person),
            None => (context.task.flags.land.unwrap_or_default(), Menders::Agents(context.task.rules.mends)),
        };
        let tenure = context.tenure.as_deref();
        let pr_target = context.pr_target.as_ref();
        let style = context.task.rules.gates.style;
        Landing { hub: &context.pair.hub, tenure, mode, style, pr_target, menders, gates: context }
            .land(gateway)
            .map(|()| Outcome::Done)
    }
}
