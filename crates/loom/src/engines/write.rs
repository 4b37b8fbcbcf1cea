//! The `Write` engine: has an agent write the discussion or the plan.

use gateway::{Assignment, Gateway};
use recipe::{Descriptor, EngineType};
use shed::{Flow, Outcome};
use shuttle::TaskDocument;
use task::StepId;

use super::shared::documents::{DOCUMENT_KEYS, phase_of, read_document};
use super::{AnyEngine, Engine, RowContext, RowVisit};

pub(super) const ENGINE: EngineType<AnyEngine> = EngineType {
    name: "Write",
    keys: DOCUMENT_KEYS,
    read: |config| Some(AnyEngine::new(Write { document: read_document(config)? })),
};

/// A row that has an agent write the discussion or the plan.
#[derive(Debug)]
struct Write {
    document: TaskDocument,
}

impl Engine for Write {
    fn describe(&self) -> Descriptor {
        Descriptor {
            phase: Some(phase_of(self.document)),
            writes: Some(self.document.to_string()),
            ..Descriptor::default()
        }
    }

    fn run(&self, visit: RowVisit<'_>, _: &RowContext, gateway: &mut Gateway) -> Flow<Outcome> {
        let id = StepId::new(format!("{}-{}", visit.row.name, visit.number));
        let mut assignment = Assignment::new(id, self.document.writer(), visit.number);
        assignment.brief.findings = visit.findings.to_vec();
        assignment.is_validated_later = true;
        gateway.insist(&assignment).map(|_| Outcome::Done)
    }
}
