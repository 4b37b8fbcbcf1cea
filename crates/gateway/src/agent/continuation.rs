//! Choosing the earlier agent session that an attempt continues, or starts from a copy of.

use shuttle::{AgentEngineName, AttemptEnding, SessionContinuation};
use sys::Result;
use task::{AgentStep, StepId};

use crate::{AgentAssignment, Gateway};

impl Gateway<'_> {
    /// Returns the session that the next attempt starts from, or `None` for a new one. The step's own interrupted
    /// session comes first, then the one that the assignment continues, and then the one that it forks.
    pub(crate) fn continuation(
        &self,
        assignment: &AgentAssignment,
        step: &AgentStep,
        engine: AgentEngineName,
    ) -> Result<Option<SessionContinuation>> {
        let of = |id: Option<&StepId>, forks: bool| -> Result<_> {
            let earlier = id.map(|id| self.agent_step(id)).transpose()?.flatten().filter(AgentStep::is_accepted);
            // A session from before a rewind or a fork of the task may have gone on elsewhere, so it is not continued.
            // A session that is only ever copied has not changed.
            let is_ours = |step: &AgentStep| {
                step.attempts.last().is_some_and(|last| last.began.sequence > self.journal().restored_at())
            };
            let earlier = earlier.filter(|step| forks || is_ours(step));
            Ok(earlier
                .and_then(|step| last_session(&step, engine))
                .map(|session| SessionContinuation { session, forks }))
        };
        // The provider may refuse something in the conversation, which any session that this one came from has too.
        if step.unrecognised_refusals() == 2 {
            return Ok(None);
        }
        let mut endings = step.results().rev().map(|result| &result.outcome.ending);
        let is_limited = matches!(endings.clone().next(), Some(AttemptEnding::Limited { .. }));
        // A conversation that has gone wrong twice may itself be the cause.
        let has_failed_twice = endings.clone().filter(|ending| ending.spends_budget()).count() > 1;
        let goes_on = !has_failed_twice
            && endings.next().is_some_and(|ending| ending.is_cut_off() || ending.question().is_some());
        // After a usage limit the session is copied, so that the prompts of refused attempts do not pile up in it.
        let own = last_session(step, engine)
            .filter(|_| goes_on)
            .map(|session| SessionContinuation { session, forks: is_limited });
        let handed_back = of(assignment.continues.as_ref().filter(|_| step.tries_spent(None) == 0), false)?;
        Ok(own.or(handed_back).or(of(assignment.forks.as_ref().filter(|_| engine.can_fork_sessions()), true)?))
    }
}

/// Returns the id of the step's last session in which a model has said anything, if `engine` ran that session.
fn last_session(step: &AgentStep, engine: AgentEngineName) -> Option<String> {
    let mut attempts =
        step.attempts.iter().rev().filter_map(|attempt| Some((attempt.spec.engine, &attempt.result.as_ref()?.outcome)));
    let (its_engine, outcome) = attempts.find(|(_, outcome)| !outcome.tokens.is_empty())?;
    outcome.session.clone().filter(|_| its_engine == engine)
}
