//! The actions that a person can take on a task from a view. Each calls the same function as the command of its name.

use evidence::Obligation;
use fabric::Pair;
use serde::{Deserialize, Serialize};
use status::{ObligationState, TaskState, TaskStatus};
use sys::{Machine, Result};
use task::{OperatorAction, TaskFlags};

use crate::approval::{self, ShownChange};
use crate::{operate, prepare_by_slug};

/// An action that a person has asked for on a task from the console or the web view, with the input that it needs.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(tag = "deed", rename_all = "lowercase")]
pub enum ViewAction {
    /// Pauses the task after its current step.
    Pause,
    /// Resumes the task in the background, or starts it from the board, as `lyx run --detach` does.
    #[serde(alias = "start")]
    Resume,
    /// Approves the change, provided that it is still the one that the view has shown.
    Approve(ShownChange),
    /// Rejects the change, with `text` as the reason.
    Reject { text: String },
    /// Answers an agent's open question with `text`.
    Answer { text: String },
    /// Renews the task's budgets.
    Retry,
}

/// An action that a view offers for a task in its current state, as a button or a key. Choosing it leads to a
/// [`ViewAction`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum OfferedAction {
    Answer,
    Approve,
    Reject,
    Retry,
    Resume,
    /// Starts a task from the board that has no run yet.
    Start,
    Pause,
}

impl ViewAction {
    /// Performs the action on the task. Returns a sentence that tells the person what has happened.
    pub fn perform(&self, machine: &Machine, pair: &Pair) -> Result<String> {
        if matches!(self, Self::Approve(_) | Self::Reject { .. }) {
            task::require_operator(machine, &pair.hub)?;
        }
        match self {
            Self::Pause => operate::pause(pair)?.map(|locked| locked.detach(machine)).transpose().map(drop),
            Self::Resume => resume(machine, pair),
            Self::Approve(shown) => approval::approve_as_shown(pair, shown),
            Self::Reject { text } => approval::reject(pair, &require_typed_text(text, "reason")?),
            Self::Answer { text } => operate::answer(pair, &require_typed_text(text, "answer")?),
            Self::Retry => operate::retry(pair),
        }?;
        let status = TaskStatus::read_without_obligations(pair)?;
        let task = &status.task;
        let is_running = status.state == TaskState::Running;
        let done = match self {
            Self::Pause if status.pause_requested => return Ok(format!("{task} will pause after its current step.")),
            Self::Resume if !status.is_done() => {
                return Ok(format!("{task} was handed to a driver in the background."));
            }
            Self::Pause | Self::Resume => return Ok(format!("{task} is {}.", status.state)),
            Self::Approve(_) => "is approved",
            Self::Reject { .. } => "is rejected",
            Self::Answer { .. } => "has your answer",
            Self::Retry => "has new budgets",
        };
        Ok(format!("{task} {done}.{}", if is_running { "" } else { " Resume it to go on." }))
    }
}

/// Returns the text that a person has typed, or fails if it has no words. `what` names the text in the error.
fn require_typed_text(text: &str, what: &str) -> Result<String> {
    sys::text::require_text(text, what)
        .map_err(|error| sys::Error { hints: vec!["type some words".to_owned()], ..error })
}

/// Starts or resumes the task with a driver in the background, unless it is done.
fn resume(machine: &Machine, pair: &Pair) -> Result<()> {
    let locked = prepare_by_slug(machine, &pair.hub, &pair.slug, TaskFlags::default())?;
    if TaskStatus::read_without_obligations(pair)?.is_done() { Ok(()) } else { locked.detach(machine).map(drop) }
}

impl OfferedAction {
    /// Returns the actions to offer for a task that has a run; none if another hub holds it. `last_decision` is a
    /// person's approval or rejection, if the run has not gone on since.
    pub fn all(status: &TaskStatus, has_question: bool, last_decision: Option<&OperatorAction>) -> Vec<Self> {
        let is_rejected = matches!(last_decision, Some(OperatorAction::Reject { .. }));
        let is_owed =
            status.obligations.iter().any(|it| it.name == Obligation::Approval && it.state == ObligationState::Open);
        let is_undecided = status.awaits_approval && (last_decision.is_none() || (!is_rejected && is_owed));
        let is_stopped = !matches!(status.state, TaskState::Running | TaskState::Done);
        let offers = [
            (Self::Answer, has_question),
            (Self::Approve, is_undecided),
            (Self::Reject, status.awaits_approval && !is_rejected && !status.by_hand),
            (Self::Retry, status.can_retry && !status.by_hand),
            (Self::Resume, is_stopped && !status.by_hand),
            (
                Self::Pause,
                matches!(status.state, TaskState::Running | TaskState::Interrupted) && !status.pause_requested,
            ),
        ];
        offers.into_iter().filter(|(_, holds)| *holds && status.claimed_by.is_none()).map(|(offer, _)| offer).collect()
    }
}
