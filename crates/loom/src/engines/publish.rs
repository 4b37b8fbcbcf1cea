//! The `Publish` engine: gets the change its reviews and its approval, before the parent's lock is taken.
//!
//! The work is in `shared::requirements` and `shared::summary`. Read `finalize` next.

use burler::ChangeFeedback;
use evidence::{Obligation, TestingStatus};
use gateway::Gateway;
use landing::LandingRequirements;
use recipe::{EngineType, RowDescriptor, RunPhase};
use shed::{Flow, RowOutcome};

use super::{AnyRowEngine, RowContext, RowEngine, RowVisit};

pub(super) const ENGINE: EngineType<AnyRowEngine> =
    EngineType { name: "Publish", keys: &[], read: |_| Some(AnyRowEngine::new(PublishRow)) };

/// A recipe's row that gets the change its remaining reviews and its approval, and writes its summary. It comes before
/// the landing, so that the parent's lock is not held meanwhile.
#[derive(Debug)]
struct PublishRow;

impl RowEngine for PublishRow {
    fn describe(&self) -> RowDescriptor {
        RowDescriptor { phase: Some(RunPhase::Publish), ..RowDescriptor::default() }
    }

    fn run(&self, _: RowVisit<'_>, context: &RowContext, gateway: &mut Gateway) -> Flow<RowOutcome> {
        ChangeFeedback::mend_unanswered_round(gateway)?;
        context.require_a_change(gateway)?;
        context.run_owed_reviews(gateway)?;
        let commands = context.commands(gateway)?;
        context.summarize(gateway)?;
        // A person is asked last. If a check is left for the landing to run, the landing asks them after that check.
        let obligations = context.obligations(gateway);
        let is_tested = matches!(obligations.assess_risk()?.testing, TestingStatus::Ineffective(_))
            || obligations.evidence_for(Obligation::Tests)?.is_ok();
        if commands.iter().all(|command| is_tested && Some(command) == gateway.settings().verify.as_ref()) {
            context.require_approval(gateway)?;
        }
        Ok(RowOutcome::Done)
    }
}
