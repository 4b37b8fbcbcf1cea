//! The `Write` engine: has an agent write the discussion or the plan.

use gateway::{AgentAssignment, Gateway};
use recipe::{EngineType, RowDescriptor};
use shed::{Flow, RowOutcome};
use shuttle::TaskDocument;
use task::StepId;

use super::shared::documents::{DOCUMENT_KEYS, phase_of, read_document};
use super::{AnyRowEngine, RowContext, RowEngine, RowVisit};

pub(super) const ENGINE: EngineType<AnyRowEngine> = EngineType {
    name: "Write",
    keys: DOCUMENT_KEYS,
    read: |config| Some(AnyRowEngine::new(WriteRow { document: read_document(config)? })),
};

/// A recipe's row that has an agent write the discussion or the plan.
#[derive(Debug)]
struct WriteRow {
    document: TaskDocument,
}

impl RowEngine for WriteRow {
    fn describe(&self) -> RowDescriptor {
        RowDescriptor {
            phase: Some(phase_of(self.document)),
            writes: Some(self.document.to_string()),
            ..RowDescriptor::default()
        }
    }

    fn run(&self, visit: RowVisit<'_>, _: &RowContext, gateway: &mut Gateway) -> Flow<RowOutcome> {
        let id = StepId::new(format!("{}-{}", visit.row.name, visit.number));
        let mut assignment = AgentAssignment::new(id, self.document.writer(), visit.number);
        assignment.brief.findings = visit.findings.to_vec();
        assignment.is_validated_later = true;
        gateway.ask_agent_or_block(&assignment).map(|_| RowOutcome::Done)
    }
}
