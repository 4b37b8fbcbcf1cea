//! Writing the discussion and the plan, validating them, and putting the cards in order.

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
    let faults = document.faults(&record.document(document)?, &record.journal.footing, gateway.worktree.git())?.lines();
    if faults.is_empty() {
        return Ok(Outcome::Done);
    }
    let stop = Stop::because(format!("the {document} has {}", sys::text::count(faults.len(), "fault"))).with(faults);
    Ok(Outcome::Stuck(
        stop.hint(format!("to mend it yourself, edit {}", record.store.folder().join(document.path()).display())),
    ))
}

pub(super) fn decompose(cards: Cards, batch_size: u32, gateway: &mut Gateway) -> Flow<Outcome> {
    let plan = match cards {
        Cards::Plan => webster::read_plan(&gateway.record)?,
        Cards::Intent => plan_or_intent(gateway)?,
    };
    Schedule::of(&plan, batch_size, &mut gateway.record)?;
    Ok(Outcome::Done)
}

/// The task's plan. A task without one gets a plan whose only card is its intent.
pub(super) fn plan_or_intent(gateway: &mut Gateway) -> Flow<Plan> {
    if gateway.record.document(Document::Plan)?.is_empty() {
        gateway.record.put_document(Document::Plan, &Plan::of_intent(Document::Plan.path(), &gateway.terms.intent))?;
    }
    webster::read_plan(&gateway.record)
}
