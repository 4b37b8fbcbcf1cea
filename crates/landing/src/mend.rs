//! Having an agent mend a conflict, or a check that fails at the landing.

use formats::ReportStatus;
use gateway::{AgentAssignment, AttemptsExhausted, Gateway};
use shed::{Flow, Halt, Stop};
use shuttle::Role;
use task::StepId;

use crate::state::{LandingState, PendingMend, count_in_this_epoch};
use crate::{Landing, MendPolicy, merge};

impl Landing<'_> {
    /// Notes in `state` that an agent with `role` is to mend `findings` next. Halts the run instead if a person is to
    /// mend them, or if the attempts are spent.
    pub(crate) fn schedule_mend(
        &self,
        role: Role,
        findings: Vec<String>,
        state: &mut LandingState,
        gateway: &Gateway,
    ) -> Flow<()> {
        let parent = &gateway.settings().parent;
        let folder = gateway.worktree().folder().display();
        let MendPolicy::Agents(mends) = self.mend_policy else {
            let stop = match role {
                Role::Resolve => Stop::because(format!("the merge of {parent} is not resolved"))
                    .hint(format!("edit the files in {folder}, and there: lyx fabric merge-stage PATH")),
                _ => Stop::because(format!("the change cannot land on {parent}")).hint(format!("mend it in {folder}")),
            };
            return Err(Halt::Waiting(stop.with_findings(findings)));
        };
        let findings = [findings, state.mender_failure.clone()].concat();
        if count_in_this_epoch(&state.mends, gateway.weft()) >= mends as usize {
            let stop = match role {
                Role::Resolve => {
                    Stop::out_of_budget(format!("the merge of {parent} is not resolved, and its attempts are spent"))
                        .hint(format!("to resolve it yourself, edit and `git add` the files in {folder}"))
                }
                _ => Stop::out_of_budget(format!(
                    "the change cannot land on {parent}, and the attempts to mend it are spent"
                )),
            };
            return Err(Halt::Blocked(stop.with_findings(findings)));
        }
        let cause = findings.iter().filter_map(|finding| finding.lines().next()).take(3);
        log::info!(
            "to land on {parent}, this must be mended: {}",
            sys::text::shorten(&Vec::from_iter(cause).join("; "), 300)
        );
        state.mends.push(gateway.journal().epoch());
        state.pending =
            Some(PendingMend { id: StepId::new(format!("mend-{}-{role}", state.mends.len())), role, findings });
        Ok(())
    }

    /// Runs the mending step that `state` has pending, if any, and saves what its agent has reported.
    pub(crate) fn run_pending_mend(&self, state: &mut LandingState, gateway: &mut Gateway) -> Flow<()> {
        let Some(PendingMend { id, role, findings }) = state.pending.take() else { return Ok(()) };
        // A person may have concluded the merge while the task was stopped.
        if self.mend_policy == MendPolicy::Person || (role == Role::Resolve && !gateway.git().is_merging()?) {
            return Ok(state.save(gateway)?);
        }
        let mut assignment = AgentAssignment::new(id, role, u32::try_from(state.mends.len()).unwrap_or(1));
        assignment.brief.findings = findings;
        assignment.commit_message = Some(if role == Role::Resolve {
            merge::message(gateway.settings().parent.as_str())
        } else {
            "Mend the change for landing".to_owned()
        });
        state.mender_failure = match gateway.ask_agent(&assignment)? {
            Err(AttemptsExhausted(stop)) => stop.lines(),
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
