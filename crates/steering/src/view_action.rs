//! What a person can do to a task from a view. Each deed is the function of the verb of that name.

use evidence::Obligation;
use fabric::{FolderContext, Pair};
use serde::{Deserialize, Serialize};
use status::{Met, Status, TaskState};
use sys::{Machine, Result};
use task::{Flags, Verb};

use crate::approval::{self, Sight};
use crate::{Request, operate};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(tag = "deed", rename_all = "lowercase")]
pub enum Deed {
    Pause,
    /// `lyx run --detach`, which also starts a task from the board.
    #[serde(alias = "start")]
    Resume,
    Approve(Sight),
    Reject {
        text: String,
    },
    Answer {
        text: String,
    },
    Retry,
}

/// A deed that makes sense for a task as it stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Offer {
    Answer,
    Approve,
    Reject,
    Retry,
    Resume,
    Start,
    Pause,
}

impl Deed {
    /// Gives a sentence that says what has happened.
    pub fn perform(&self, machine: &Machine, pair: &Pair) -> Result<String> {
        if matches!(self, Self::Approve(_) | Self::Reject { .. }) {
            task::require_operator(machine, &pair.hub)?;
        }
        match self {
            Self::Pause => operate::pause(pair)?.map(|held| held.detach(machine)).transpose().map(drop),
            Self::Resume => resume(machine, pair),
            Self::Approve(sight) => approval::approve_as_seen(pair, sight),
            Self::Reject { text } => approval::reject(pair, &words(text, "reason")?),
            Self::Answer { text } => operate::answer(pair, &words(text, "answer")?),
            Self::Retry => operate::retry(pair),
        }?;
        let status = Status::glance(pair)?;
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

fn words(text: &str, what: &str) -> Result<String> {
    sys::text::require_text(text, what)
        .map_err(|error| sys::Error { hints: vec!["type some words".to_owned()], ..error })
}

fn resume(machine: &Machine, pair: &Pair) -> Result<()> {
    let folder = &pair.hub.prime;
    let slug = Some(pair.slug.clone());
    let flags = Flags::default();
    let place = &FolderContext::of(folder)?;
    let held =
        crate::prepare(&Request { machine, place, folder, intent: None, slug, flags, takes_over: false, until: None })?;
    if Status::glance(pair)?.is_done() { Ok(()) } else { held.detach(machine).map(drop) }
}

impl Offer {
    /// `last_decision` is a person's approval or rejection, if the run has not gone on since.
    pub fn all(status: &Status, has_question: bool, last_decision: Option<&Verb>) -> Vec<Self> {
        let is_rejected = matches!(last_decision, Some(Verb::Reject { .. }));
        let is_owed = status.obligations.iter().any(|it| it.name == Obligation::Approval && it.state == Met::Open);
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
