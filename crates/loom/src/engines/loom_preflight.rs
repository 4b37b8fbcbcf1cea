//! The `Loom-Preflight` engine: checks that the pair is what the record says, and that the run's stencils render.

use gateway::Gateway;
use recipe::{Descriptor, EngineType, Phase};
use shed::{Flow, Halt, Outcome, Stop};

use super::{AnyEngine, Engine, RowContext, RowVisit};

pub(super) const ENGINE: EngineType<AnyEngine> =
    EngineType { name: "Loom-Preflight", keys: &[], read: |_| Some(AnyEngine::new(LoomPreflight)) };

/// A row that checks that the pair is what the record says, and that the run's stencils render.
#[derive(Debug)]
struct LoomPreflight;

impl Engine for LoomPreflight {
    fn describe(&self) -> Descriptor {
        Descriptor { phase: Some(Phase::Preflight), ..Descriptor::default() }
    }

    fn run(&self, _: RowVisit<'_>, context: &RowContext, gateway: &mut Gateway) -> Flow<Outcome> {
        gateway.require_branch()?;
        let git = gateway.git();
        let base = gateway.work().base();
        if !git.is_ancestor(base, &git.head()?)? {
            let stop = Stop::because(format!("the task's branch does not contain its base, {}", base.short()));
            return Ok(Outcome::Stuck(stop.hint(format!(
                "in {}: git merge {}",
                context.pair.warp.display(),
                base.short()
            ))));
        }
        // A set-up command may have cleaned the links away.
        context.pair.wire()?;
        if let Some(stencils) = &context.stencils {
            stencils.check_with(&context.recipe.briefs()).map_err(|error| Halt::Waiting(error.into()))?;
            settings::mention_updates(&context.pair.hub);
        }
        Ok(Outcome::Done)
    }
}
