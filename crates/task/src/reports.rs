//! What the agents who changed the code have said of their work.

use formats::AgentReport;
use git::StoreSnapshot;
use shuttle::{AgentOutput, Role};
use sys::Result;

use crate::{Action, Step, StepId};

/// The reports of a task's implementers, and of those who recovered or merged their work, oldest first.
pub fn reports_in(weft: &StoreSnapshot) -> Result<Vec<(StepId, AgentReport)>> {
    let mut reports = Vec::new();
    for name in weft.names_in("steps")? {
        let step = weft.load::<Step>(&StepId::new(name).path())?;
        let Some(Step { id, began, action: Action::Agent(step), .. }) = step else { continue };
        if step.is_accepted() && matches!(step.role, Role::Implement | Role::Recover | Role::Resolve) {
            let path = id.attempt_path(step.attempts.len(), &format!("outputs/{}", AgentOutput::Report.path()));
            let report = AgentReport::parse(&path, &weft.read(&path)?.unwrap_or_default());
            reports.extend(report.ok().map(|report| (began.sequence, id, report)));
        }
    }
    reports.sort_by_key(|(sequence, ..)| *sequence);
    Ok(reports.into_iter().map(|(_, id, report)| (id, report)).collect())
}

/// What those reports say was assumed, and what was left undone.
#[derive(Debug, Default)]
pub struct Caveats {
    pub assumed: Vec<String>,
    pub left_undone: Vec<String>,
}

impl Caveats {
    /// Of the work that was called done. What stood in the way of a `stuck` agent has been mended since.
    pub fn in_reports(weft: &StoreSnapshot) -> Result<Self> {
        let add = |list: &mut Vec<String>, items: Vec<String>| {
            let new = Vec::from_iter(items.into_iter().filter(|item| !list.contains(item)));
            list.extend(new);
        };
        let mut caveats = Self::default();
        for (_, report) in reports_in(weft)?.iter().filter(|(_, it)| it.status == formats::ReportStatus::Done) {
            add(&mut caveats.assumed, report.assumed());
            add(&mut caveats.left_undone, report.left_undone());
        }
        Ok(caveats)
    }
}
