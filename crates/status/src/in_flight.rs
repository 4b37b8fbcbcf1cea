//! What a task's status says of the steps that are open.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fabric::Pair;
use gateway::Journal;
use git::StoreSnapshot;
use serde::Serialize;
use shuttle::{Attempt, ModelSpec, Role};
use sys::Result;
use sys::clock::Timestamp;
use task::{Action, Step, StepId};

#[derive(Debug, Clone, Serialize)]
pub struct OpenStep {
    pub id: StepId,
    pub role: Role,
    #[serde(flatten)]
    pub spec: Option<ModelSpec>,
    pub began: Timestamp,
    /// Whether its agent is alive.
    pub live: bool,
    pub prompt: PathBuf,
    pub outputs: BTreeMap<String, PathBuf>,
    /// The file that `LYX_STEP` names.
    pub file: PathBuf,
    /// The command that shows the agent's terminal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attach: Option<String>,
    /// What the live agent waits for a person to answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct LaneStatus {
    pub number: u32,
    /// The first of its batch.
    pub card: u32,
    pub worktree: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<OpenStep>,
}

impl OpenStep {
    pub(crate) fn read(
        pair: &Pair,
        weft: &StoreSnapshot,
        open: Option<&StepId>,
        lane: Option<u32>,
    ) -> Result<Option<Self>> {
        let step = open.map(|id| weft.load::<Step>(&id.path())).transpose()?.flatten();
        let Some(Step { id, began, action: Action::Agent(step), .. }) = step else { return Ok(None) };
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
    pub(crate) fn all(pair: &Pair, weft: &StoreSnapshot, journal: &Journal) -> Result<Vec<Self>> {
        let mut lanes = Vec::new();
        for (&card, strand) in journal.strands() {
            let Some(number) = strand.lane else { continue };
            let step = OpenStep::read(pair, weft, strand.open.as_ref(), Some(number))?;
            lanes.push(Self { number, card, worktree: pair.lane(number).folder, step });
        }
        lanes.sort_by_key(|lane| lane.number);
        Ok(lanes)
    }

    /// A live one, if there is any.
    pub(crate) fn first_step(lanes: &[Self]) -> Option<OpenStep> {
        lanes.iter().filter_map(|lane| lane.step.clone()).min_by_key(|step| !step.live)
    }
}

/// The agent attempts that this hub's record has open, with their lanes. A record that cannot be read has none.
pub fn open_attempts(pair: &Pair) -> Vec<(Option<u32>, Attempt)> {
    let read = || {
        let weft = pair.local_snapshot().ok()?;
        weft.load::<Journal>(Journal::PATH).ok()??.open_attempts(&weft, &pair.scratch).ok()
    };
    read().unwrap_or_default()
}
