//! The `Publish` engine: gets the change its reviews and its approval, before the parent's lock is taken.

use burler::Feedback;
use evidence::{Obligation, TestingStatus};
use gateway::Gateway;
use landing::Gates;
use recipe::{Descriptor, EngineType, Phase};
use shed::{Flow, Outcome};

use super::{AnyEngine, Engine, RowContext, RowVisit};

pub(super) const ENGINE: EngineType<AnyEngine> =
    EngineType { name: "Publish", keys: &[], read: |_| Some(AnyEngine::new(Publish)) };

/// A row that gets the change its reviews and its approval, before the parent's lock is taken.
#[derive(Debug)]
struct Publish;

impl Engine for Publish {
    fn describe(&self) -> Descriptor {
        Descriptor { phase: Some(Phase::Publish), ..Descriptor::default() }
    }

    fn run(&self, _: RowVisit<'_>, context: &RowContext, gateway: &mut Gateway) -> Flow<Outcome> {
        Feedback::answer(gateway)?;
        context.require_a_change(gateway)?;
        context.review(gateway)?;
        let commands = context.commands(gateway)?;
        context.summarize(gateway)?;
        // A person is asked last, so after any check that is left for the landing to run.
        let account = context.account(gateway);
        let is_tested = matches!(account.stakes()?.testing, TestingStatus::Ineffective(_))
            || account.evidence_for(Obligation::Tests)?.is_ok();
        if commands.iter().all(|command| is_tested && Some(command) == gateway.terms().verify.as_ref()) {
            context.require_approval(gateway)?;
        }
        Ok(Outcome::Done)
    }
}
