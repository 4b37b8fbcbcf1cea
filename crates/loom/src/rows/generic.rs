//! The rows that operators make their own recipes of: an agent, and a command.

use formats::ReportStatus;
use gateway::{Assignment, Gateway, StepId};
use shed::{Flow, Outcome, Row, RowName, Stop, Visit};
use shuttle::Role;

use crate::recipe::{Errand, Script, Work};

pub(super) fn run_errand(errand: &Errand, row: &Row<Work>, visit: &Visit, gateway: &mut Gateway) -> Flow<Outcome> {
    let mut assignment =
        Assignment::new(StepId::new(format!("{}-{}", row.name, visit.number)), Role::Agent, visit.number);
    assignment.brief = errand.filling(assignment.brief);
    assignment.brief.findings = visit.findings.clone();
    assignment.artifact = errand.writes.clone();
    assignment.message = errand.edits.then(|| subject_of(&row.name));
    let first = assignment.id.clone();
    let epoch = gateway.record.journal.epoch.to_string();
    assignment.subject.clone_from(&epoch);
    let mut tries = 1;
    loop {
        let answer = gateway.insist(&assignment)?;
        let report = answer.report()?;
        if report.status == ReportStatus::Done {
            return Ok(Outcome::Done);
        }
        // Where there is no row to bounce to, `loom retry` has the agent try again.
        if answer.subject == epoch || row.on_stuck.is_some() {
            let stop = Stop::spent(format!("the agent reported `{}`", report.status));
            return Ok(Outcome::Stuck(stop.with([report.prose])));
        }
        tries += 1;
        assignment.id = StepId::new(format!("{first}.{tries}"));
    }
}

pub(super) fn run_script(script: &Script, row: &RowName, gateway: &mut Gateway) -> Flow<Outcome> {
    let command = gateway.worktree.origin.at_the_top(&script.command);
    let failure = if script.edits { gateway.edit_by(&command, &subject_of(row)) } else { gateway.check(&command) }?;
    Ok(failure.map_or(Outcome::Done, |failure| Outcome::Stuck(Stop::because("its command fails").with([failure]))))
}

fn subject_of(row: &RowName) -> String {
    format!("Do the row {row}")
}
