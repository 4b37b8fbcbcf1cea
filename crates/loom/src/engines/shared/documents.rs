//! What the engines that work on the discussion and the plan have in common.

use evidence::ChangeKind;
use formats::FileFault;
use formats::plan::Plan;
use formats::yaml::Fields;
use gateway::Gateway;
use recipe::{Key, Phase, ValueType};
use shed::Flow;
use shuttle::Document;
use strum::VariantNames;

pub const DOCUMENT_KEYS: &[Key] = &[Key::required("document", ValueType::OneOf(Document::VARIANTS), "Which document.")];

pub fn read_document(config: &Fields<'_>) -> Option<Document> {
    config.require("document", "plan")?.word()
}

pub fn phase_of(document: Document) -> Phase {
    match document {
        Document::Discussion => Phase::Discussion,
        Document::Plan => Phase::Plan,
    }
}

/// Why `plan` cannot serve a change of this kind, if it cannot.
pub fn unfit_for(kind: ChangeKind, plan: &Plan) -> Option<FileFault> {
    let why = "a bugfix needs two cards or more: the first only adds a failing test, and a later one fixes it";
    (kind == ChangeKind::Bugfix && plan.cards.len() < 2).then(|| FileFault::in_file(Document::Plan.path(), why))
}

/// The task's plan. A task without one gets a plan whose only card is its intent.
pub fn plan_or_intent(gateway: &mut Gateway) -> Flow<Plan> {
    if gateway.record().document(Document::Plan)?.is_empty() {
        let plan_of =
            if gateway.terms().kind == ChangeKind::Bugfix { Plan::files_for_bugfix } else { Plan::files_for_intent };
        gateway.put_document(Document::Plan, &plan_of(Document::Plan.path(), &gateway.terms().intent))?;
    }
    webster::read_plan(gateway.record())
}
