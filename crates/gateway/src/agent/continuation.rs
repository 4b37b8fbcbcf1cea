//! Which earlier conversation an attempt starts from.

use shuttle::{AgentEngineName, AttemptEnding, SessionContinuation};
use sys::Result;
use task::{AgentStep, StepId};

use crate::{Assignment, Gateway};

impl Gateway<'_> {
    pub(crate) fn continuation(
        &self,
        assignment: &Assignment,
        step: &AgentStep,
        engine: AgentEngineName,
    ) -> Result<Option<SessionContinuation>> {
        let of = |id: Option<&StepId>, forks: bool| -> Result<_> {
            let earlier = id.map(|id| self.agent_step(id)).transpose()?.flatten().filter(AgentStep::is_accepted);
            // A session from before a rewind or a fork has gone on elsewhere. One that is only ever copied has not.
            let is_ours = |step: &AgentStep| {
                step.attempts.last().is_some_and(|last| last.began.sequence > self.journal().restored_at())
            };
            let earlier = earlier.filter(|step| forks || is_ours(step));
            Ok(earlier
                .and_then(|step| last_session(&step, engine))
                .map(|session| SessionContinuation { session, forks }))
        };
        let mut endings = step.results().rev().map(|result| &result.outcome.ending);
        let is_limited = matches!(endings.clone().next(), Some(AttemptEnding::Limited { .. }));
        // A conversation that has gone wrong twice may itself be the cause.
        let is_spoilt = endings.clone().filter(|ending| ending.spends_budget()).count() > 1;
        let goes_on =
            !is_spoilt && endings.next().is_some_and(|ending| ending.is_cut_off() || ending.question().is_some());
        // A copy, so that the prompts of refused attempts do not pile up in the conversation.
        let own = last_session(step, engine)
            .filter(|_| goes_on)
            .map(|session| SessionContinuation { session, forks: is_limited });
        let handed_back = of(assignment.continues.as_ref().filter(|_| step.spent(None) == 0), false)?;
        Ok(own.or(handed_back).or(of(assignment.forks.as_ref().filter(|_| engine.can_fork_sessions()), true)?))
    }
}

/// The last one in which `engine`'s model has said anything.
fn last_session(step: &AgentStep, engine: AgentEngineName) -> Option<String> {
    let mut attempts =
        step.attempts.iter().rev().filter_map(|attempt| Some((attempt.spec.engine, &attempt.result.as_ref()?.outcome)));
    let (its_engine, outcome) = attempts.find(|(_, outcome)| !outcome.tokens.is_empty())?;
    outcome.session.clone().filter(|_| its_engine == engine)
}
