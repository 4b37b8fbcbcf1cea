//! Writing the discussion and the plan, validating them, and putting the cards in order.

use evidence::ChangeKind;
use formats::Fault;
use formats::plan::Plan;
use gateway::{Assignment, Gateway, StepId};
use shed::{Flow, Outcome, RowName, Stop, Visit};
use shuttle::Document;
use webster::Schedule;

use crate::recipe::Cards;

pub(super) fn write(document: Document, row: &RowName, visit: &Visit, gateway: &mut Gateway) -> Flow<Outcome> {
    let mut assignment =
        Assignment::new(StepId::new(format!("{row}-{}", visit.number)), document.writer(), visit.number);
    assignment.brief.findings = visit.findings.clone();
    assignment.is_validated_later = true;
    gateway.insist(&assignment).map(|_| Outcome::Done)
}

pub(super) fn validate(document: Document, gateway: &Gateway) -> Flow<Outcome> {
    let record = &gateway.record;
    let files = record.document(document)?;
    let mut faults = document.faults(&files, &record.journal.footing, gateway.worktree.git())?.lines();
    if let (Document::Plan, Ok(plan)) = (document, Plan::parse(document.path(), &files)) {
        faults.extend(gateway.unknown_contracts(&plan)?);
        faults.extend(unfit_for(gateway.terms.kind, &plan).as_ref().map(Fault::to_string));
    }
    if faults.is_empty() {
        return Ok(Outcome::Done);
    }
    let stop = Stop::because(format!("the {document} has {}", sys::text::count(faults.len(), "fault"))).with(faults);
    Ok(Outcome::Stuck(
        stop.hint(format!("to mend it yourself, edit {}", record.store.folder().join(document.path()).display())),
    ))
}

pub(crate) fn unfit_for(kind: ChangeKind, plan: &Plan) -> Option<Fault> {
    let why = "a bugfix needs two cards or more: the first only adds a failing test, and a later one fixes it";
    (kind == ChangeKind::Bugfix && plan.cards.len() < 2).then(|| Fault::in_file(Document::Plan.path(), why))
}

pub(super) fn decompose(cards: Cards, batch_size: u32, gateway: &mut Gateway) -> Flow<Outcome> {
    let plan = match cards {
        Cards::Plan => webster::read_plan(&gateway.record)?,
        Cards::Intent => plan_or_intent(gateway)?,
    };
    Schedule::of(&plan, batch_size, gateway)?;
    Ok(Outcome::Done)
}

/// The task's plan. A task without one gets a plan whose only card is its intent.
pub(super) fn plan_or_intent(gateway: &mut Gateway) -> Flow<Plan> {
    if gateway.record.document(Document::Plan)?.is_empty() {
        let plan_of = if gateway.terms.kind == ChangeKind::Bugfix { Plan::of_bug } else { Plan::of_intent };
        gateway.record.put_document(Document::Plan, &plan_of(Document::Plan.path(), &gateway.terms.intent))?;
    }
    webster::read_plan(&gateway.record)
}
