//! The `Validate` engine: checks the form of the discussion or the plan, with no model.

use formats::FileFault;
use formats::plan::Plan;
use gateway::Gateway;
use recipe::{Descriptor, EngineType, OnResume};
use shed::{Flow, Outcome, Stop};
use shuttle::TaskDocument;

use super::shared::documents::{DOCUMENT_KEYS, phase_of, read_document, unfit_for};
use super::{AnyEngine, Engine, RowContext, RowVisit};

pub(super) const ENGINE: EngineType<AnyEngine> = EngineType {
    name: "Validate",
    keys: DOCUMENT_KEYS,
    read: |config| Some(AnyEngine::new(Validate { document: read_document(config)? })),
};

/// A row that checks the form of the discussion or the plan, with no model.
#[derive(Debug)]
struct Validate {
    document: TaskDocument,
}

impl Engine for Validate {
    fn describe(&self) -> Descriptor {
        Descriptor {
            phase: Some(phase_of(self.document)),
            validates: Some(self.document),
            on_resume: OnResume { repeats_after_edit_of: Some(self.document), ..OnResume::default() },
            ..Descriptor::default()
        }
    }

    fn run(&self, _: RowVisit<'_>, context: &RowContext, gateway: &mut Gateway) -> Flow<Outcome> {
        let document = self.document;
        let record = gateway.record();
        let files = record.document(document)?;
        let mut faults = document.faults(&files, record.journal().work().footing(), gateway.git())?.lines();
        if let (TaskDocument::Plan, Ok(plan)) = (document, Plan::parse(document.path(), &files)) {
            faults.extend(context.knowledge.unknown_contracts(&plan, gateway)?);
            faults.extend(unfit_for(gateway.terms().kind, &plan).as_ref().map(FileFault::to_string));
        }
        if faults.is_empty() {
            return Ok(Outcome::Done);
        }
        let stop =
            Stop::because(format!("the {document} has {}", sys::text::count(faults.len(), "fault"))).with(faults);
        Ok(Outcome::Stuck(
            stop.hint(format!("to mend it yourself, edit {}", record.store().folder().join(document.path()).display())),
        ))
    }
}
