//! What the engines that work on the discussion and the plan have in common.

use evidence::ChangeKind;
use formats::FileFault;
use formats::plan::Plan;
use formats::yaml::Fields;
use gateway::Gateway;
use recipe::{Key, Phase, ValueType};
use shed::Flow;
use shuttle::TaskDocument;
use strum::VariantNames;

pub const DOCUMENT_KEYS: &[Key] =
    &[Key::required("document", ValueType::OneOf(TaskDocument::VARIANTS), "Which document.")];

pub fn read_document(config: &Fields<'_>) -> Option<TaskDocument> {
    config.require("document", "plan")?.word()
}

pub fn phase_of(document: TaskDocument) -> Phase {
    match document {
        TaskDocument::Discussion => Phase::Discussion,
        TaskDocument::Plan => Phase::Plan,
    }
}

/// Why `plan` cannot serve a change of this kind, if it cannot.
pub fn unfit_for(kind: ChangeKind, plan: &Plan) -> Option<FileFault> {
    let why = "a bugfix needs two cards or more: the first only adds a failing test, and a later one fixes it";
    (kind == ChangeKind::Bugfix && plan.cards.len() < 2).then(|| FileFault::in_file(TaskDocument::Plan.path(), why))
}

/// The task's plan. A task without one gets a plan whose only card is its intent.
pub fn plan_or_intent(gateway: &mut Gateway) -> Flow<Plan> {
    if gateway.record().document(TaskDocument::Plan)?.is_empty() {
        let plan_of =
            if gateway.terms().kind == ChangeKind::Bugfix { Plan::files_for_bugfix } else { Plan::files_for_intent };
        gateway.put_document(TaskDocument::Plan, &plan_of(TaskDocument::Plan.path(), &gateway.terms().intent))?;
    }
    webster::read_plan(gateway.record())
}
