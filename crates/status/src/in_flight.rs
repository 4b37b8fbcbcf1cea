//! The parts of a task's status that describe work in progress: its open agent steps and its lanes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fabric::Pair;
use gateway::Journal;
use git::StoreSnapshot;
use serde::Serialize;
use shuttle::{Attempt, ModelSpec, Role};
use sys::Result;
use sys::clock::Timestamp;
use task::{Step, StepAction, StepId};

/// An agent step that has begun and has not ended, as a task's status shows it.
#[derive(Debug, Clone, Serialize)]
pub struct OpenStep {
    pub id: StepId,
    pub role: Role,
    /// The engine and model of the step's last attempt.
    #[serde(flatten)]
    pub spec: Option<ModelSpec>,
    pub began: Timestamp,
    /// Whether the step's agent is alive.
    pub live: bool,
    /// The file that has the prompt of the last attempt.
    pub prompt: PathBuf,
    /// The paths at which the agent is to write its outputs, by the outputs' names.
    pub outputs: BTreeMap<String, PathBuf>,
    /// The file that describes the step to its agent, who finds the path in the variable `LYX_STEP`.
    pub file: PathBuf,
    /// The command that shows the agent's terminal. `None` unless the agent is alive and has a terminal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attach: Option<String>,
    /// The question that the live agent is waiting for a person to answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
}

/// The state of one lane: an extra worktree in which a batch of the task's cards is implemented in parallel with
/// others.
#[derive(Debug, Serialize)]
pub struct LaneStatus {
    pub number: u32,
    /// The number of the first card in the lane's batch.
    pub card: u32,
    pub worktree: PathBuf,
    /// The agent step that is open in the lane, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<OpenStep>,
}

impl OpenStep {
    /// Describes the step with the id `open`, which runs in `lane` or else in the task's own worktree. Returns `None`
    /// if there is no such step, or if it is not an agent step.
    pub(crate) fn read(
        pair: &Pair,
        weft: &StoreSnapshot,
        open: Option<&StepId>,
        lane: Option<u32>,
    ) -> Result<Option<Self>> {
        let step = open.map(|id| weft.load::<Step>(&id.path())).transpose()?.flatten();
        let Some(Step { id, began, action: StepAction::Agent(step), .. }) = step else { return Ok(None) };
        let attempt = id.attempt_in(&pair.scratch, step.attempts.len());
        let can_attach = attempt.is_live() && attempt.host().is_some_and(|host| host.require_terminal().is_ok());
        let which = lane.map(|number| format!(" --lane {number}"));
        Ok(Some(Self {
            id,
            spec: step.attempts.last().map(|last| last.spec.clone()),
            role: step.role,
            began: began.at,
            live: attempt.is_live(),
            prompt: attempt.prompt(),
            outputs: step.expectation.paths_in(&attempt.outbox()),
            file: attempt.step_file(),
            attach: can_attach.then(|| format!("lyx attach {}{}", pair.slug, which.unwrap_or_default())),
            question: attempt.question(),
        }))
    }
}

impl LaneStatus {
    /// Returns the lanes that have a batch, by ascending number.
    pub(crate) fn all(pair: &Pair, weft: &StoreSnapshot, journal: &Journal) -> Result<Vec<Self>> {
        let mut lanes = Vec::new();
        for (&card, lane_branch) in journal.lane_branches() {
            let Some(number) = lane_branch.lane else { continue };
            let step = OpenStep::read(pair, weft, lane_branch.open.as_ref(), Some(number))?;
            lanes.push(Self { number, card, worktree: pair.lane(number).folder, step });
        }
        lanes.sort_by_key(|lane| lane.number);
        Ok(lanes)
    }

    /// Returns the first open step in `lanes` whose agent is alive, or else the first open step.
    pub(crate) fn first_step(lanes: &[Self]) -> Option<OpenStep> {
        lanes.iter().filter_map(|lane| lane.step.clone()).min_by_key(|step| !step.live)
    }
}

/// Returns the agent attempts that are open in this hub's weft of the task, each with the number of its lane if it is
/// in one. Returns none if the weft cannot be read.
pub fn open_attempts(pair: &Pair) -> Vec<(Option<u32>, Attempt)> {
    let read = || {
        let weft = pair.local_snapshot().ok()?;
        weft.load::<Journal>(Journal::PATH).ok()??.open_attempts(&weft, &pair.scratch).ok()
    };
    read().unwrap_or_default()
}
