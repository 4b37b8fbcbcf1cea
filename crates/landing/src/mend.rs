//! Having a conflict, or a check that fails at the landing, mended.

use formats::ReportStatus;
use gateway::{Assignment, Gateway, GaveUp};
use shed::{Flow, Halt, Stop};
use shuttle::Role;
use task::StepId;

use crate::state::{Mend, State, spent};
use crate::{Landing, Menders, merge};

impl Landing<'_> {
    pub(crate) fn order_mend(
        &self,
        role: Role,
        findings: Vec<String>,
        state: &mut State,
        gateway: &Gateway,
    ) -> Flow<()> {
        let parent = &gateway.terms().parent;
        let folder = gateway.worktree().folder().display();
        let Menders::Agents(mends) = self.menders else {
            let stop = match role {
                Role::Resolve => Stop::because(format!("the merge of {parent} is not resolved"))
                    .hint(format!("edit the files in {folder}, and there: lyx fabric merge-stage PATH")),
                _ => Stop::because(format!("the change cannot land on {parent}")).hint(format!("mend it in {folder}")),
            };
            return Err(Halt::Waiting(stop.with(findings)));
        };
        let findings = [findings, state.excuse.clone()].concat();
        if spent(&state.mends, gateway.record()) >= mends as usize {
            let stop = match role {
                Role::Resolve => {
                    Stop::spent(format!("the merge of {parent} is not resolved, and its attempts are spent"))
                        .hint(format!("to resolve it yourself, edit and `git add` the files in {folder}"))
                }
                _ => Stop::spent(format!("the change cannot land on {parent}, and the attempts to mend it are spent")),
            };
            return Err(Halt::Blocked(stop.with(findings)));
        }
        let cause = findings.iter().filter_map(|finding| finding.lines().next()).take(3);
        log::info!(
            "to land on {parent}, this must be mended: {}",
            sys::text::shorten(&Vec::from_iter(cause).join("; "), 300)
        );
        state.mends.push(gateway.journal().epoch());
        state.pending = Some(Mend { id: StepId::new(format!("mend-{}-{role}", state.mends.len())), role, findings });
        Ok(())
    }

    pub(crate) fn run_pending_mend(&self, state: &mut State, gateway: &mut Gateway) -> Flow<()> {
        let Some(Mend { id, role, findings }) = state.pending.take() else { return Ok(()) };
        // A person may have concluded the merge while the task was stopped.
        if self.menders == Menders::Person || (role == Role::Resolve && !gateway.git().is_merging()?) {
            return Ok(state.save(gateway)?);
        }
        let mut assignment = Assignment::new(id, role, u32::try_from(state.mends.len()).unwrap_or(1));
        assignment.brief.findings = findings;
        assignment.message = Some(if role == Role::Resolve {
            merge::message(gateway.terms().parent.as_str())
        } else {
            "Mend the change for landing".to_owned()
        });
        state.excuse = match gateway.ask(&assignment)? {
            Err(GaveUp(stop)) => stop.lines(),
            Ok(answer) => {
                let report = answer.report()?;
                state.subject = report.subject.filter(|_| role == Role::Recover).or(state.subject.take());
                let excuse = format!("the {role} agent reported `{}`: {}", report.status, report.prose);
                Vec::from_iter((report.status != ReportStatus::Done).then_some(excuse))
            }
        };
        Ok(state.save(gateway)?)
    }
}
