//! What a person or an agent needs to drive the batch loop by hand, one move at a time, with `lyx webster`.

use gateway::{Journal, TaskWeft, TaskWeftWriter};
use git::StoreSnapshot;
use serde::Serialize;
use sys::Result;
use task::{ImplementationLimits, Step};

use crate::progress::{BatchProgress, BatchStage, WebsterProgress};
use crate::{Batch, BatchSchedule};

/// One of the three moves by which a batch is driven by hand. The run makes that move, and then waits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BatchMove {
    /// Start the next agent.
    Begin,
    /// Wait for that agent, and take its report.
    Await,
    /// Run the checks, and finish the batch if they pass.
    Record,
}

impl BatchMove {
    /// Returns the reason that a run gives for waiting once it has made this move.
    pub(crate) fn reason(self) -> &'static str {
        match self {
            Self::Begin => "a batch is begun by hand",
            Self::Await => "a batch's report is taken by hand",
            Self::Record => "a batch's checks are run by hand",
        }
    }
}

/// How far one batch has come, as it is shown to the user.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum BatchPhase {
    /// The batch waits for earlier ones.
    Pending,
    /// The batch is next or has a lane, and no agent is working on it.
    Ready,
    /// An agent has been started on the batch.
    Begun,
    /// The agent has reported the batch done, and the checks have yet to pass.
    Reported,
    /// The batch has spent its attempts.
    Stuck,
    /// All the batch's cards are recorded as finished.
    Finished,
}

/// The status of one batch, for showing: its cards, its phase, and its last failure.
#[derive(Debug, Serialize)]
pub struct BatchStatus {
    #[serde(flatten)]
    pub batch: Batch,
    pub phase: BatchPhase,
    /// What went wrong in the batch's last attempt or check.
    pub findings: Vec<String>,
}

impl BatchStatus {
    /// Returns the status of each batch of the schedule, in order. The list is empty until there is a schedule.
    pub fn of_all(weft: &StoreSnapshot, journal: &Journal) -> Result<Vec<Self>> {
        let batches =
            weft.load::<BatchSchedule>(BatchSchedule::PATH)?.map(|schedule| schedule.batches).unwrap_or_default();
        let progress = weft.load::<WebsterProgress>(WebsterProgress::PATH)?.unwrap_or_default();
        let phase_of = |current: &BatchProgress| {
            Ok::<_, sys::Error>(match &current.stage {
                BatchStage::Work { id, .. } if weft.load::<Step>(&id.path())?.is_some() => BatchPhase::Begun,
                BatchStage::Check => BatchPhase::Reported,
                BatchStage::Spent { .. } => BatchPhase::Stuck,
                _ => BatchPhase::Ready,
            })
        };
        let mut is_first = true;
        let status_of = |batch: Batch| {
            if batch.names.iter().all(|name| journal.work().finished_cards().contains(name)) {
                return Ok(Self { batch, phase: BatchPhase::Finished, findings: Vec::new() });
            }
            let is_next = std::mem::take(&mut is_first);
            let lane_batch =
                batch.cards.iter().find_map(|card| progress.apart.get(card)).map(|lane_batch| &lane_batch.current);
            let current = lane_batch.or(progress.current.as_ref().filter(|_| is_next));
            let phase = current.map_or(Ok(if is_next { BatchPhase::Ready } else { BatchPhase::Pending }), phase_of)?;
            Ok(Self { batch, phase, findings: current.map(|current| current.findings.clone()).unwrap_or_default() })
        };
        batches.into_iter().map(status_of).collect()
    }
}

/// Makes a fresh recovery agent, and not the implementer, the next to work on the batch in the task's own worktree.
pub fn hand_to_recovery_agent(weft: &mut TaskWeft, limits: ImplementationLimits) -> Result<()> {
    let mut progress: WebsterProgress = weft.store().load(WebsterProgress::PATH)?.unwrap_or_default();
    if let Some(current) = &mut progress.current {
        current.stage = BatchStage::ChooseAgent;
        current.rung = limits.first_recovery_try();
        current.epoch = weft.journal().epoch();
    }
    weft.save(WebsterProgress::PATH, &progress)
}
