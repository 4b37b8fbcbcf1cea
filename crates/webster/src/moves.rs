//! The loop one move at a time, for a person or an agent to drive.

use gateway::{Journal, Record, Step};
use git::Snapshot;
use serde::Serialize;
use sys::Result;

use crate::progress::{Progress, Stage};
use crate::{Batch, Limits, Schedule};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Move {
    /// Start the next agent.
    Begin,
    /// Take its report.
    Await,
    /// Run the checks, and finish the batch if they pass.
    Record,
}

impl Move {
    /// Why a run waits once it has made this move.
    pub(crate) fn reason(self) -> &'static str {
        match self {
            Self::Begin => "a batch is begun by hand",
            Self::Await => "a batch's report is taken by hand",
            Self::Record => "a batch's checks are run by hand",
        }
    }

    /// Whether a run that has stopped for `reason` has made it.
    pub fn is_made(self, reason: Option<&str>) -> bool {
        reason == Some(self.reason())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    Pending,
    /// It is next, and no agent is on it.
    Ready,
    Begun,
    /// Its agent has reported it done.
    Reported,
    /// Its attempts are spent.
    Stuck,
    Finished,
}

/// How one batch stands.
#[derive(Debug, Serialize)]
pub struct Standing {
    #[serde(flatten)]
    pub batch: Batch,
    pub phase: Phase,
    /// What went wrong last.
    pub findings: Vec<String>,
}

impl Standing {
    /// Empty until the cards are put in order.
    pub fn of_all(weft: &Snapshot, journal: &Journal) -> Result<Vec<Self>> {
        let batches = weft.load::<Schedule>(Schedule::PATH)?.map(|schedule| schedule.batches).unwrap_or_default();
        let current = weft.load::<Progress>(Progress::PATH)?.and_then(|progress| progress.current);
        let phase = match current.as_ref().map(|current| &current.stage) {
            Some(Stage::Work { id, .. }) if weft.load::<Step>(&id.path())?.is_some() => Phase::Begun,
            Some(Stage::Check) => Phase::Reported,
            Some(Stage::Spent { .. }) => Phase::Stuck,
            _ => Phase::Ready,
        };
        let mut in_hand = Some((phase, current.map(|current| current.findings).unwrap_or_default()));
        let standing = |batch: Batch| {
            let (phase, findings) = match batch.names.iter().all(|name| journal.footing.finished.contains(name)) {
                true => (Phase::Finished, Vec::new()),
                false => in_hand.take().unwrap_or((Phase::Pending, Vec::new())),
            };
            Self { batch, phase, findings }
        };
        Ok(batches.into_iter().map(standing).collect())
    }
}

/// Has a fresh recovery agent take the batch in hand next, in place of its implementer.
pub fn call_recovery(record: &mut Record, limits: Limits) -> Result<()> {
    let mut progress: Progress = record.store.load(Progress::PATH)?.unwrap_or_default();
    if let Some(current) = &mut progress.current {
        (current.stage, current.rung, current.epoch) = (Stage::Climb, limits.first_recovery(), record.journal.epoch);
    }
    record.store.save(Progress::PATH, &progress)
}
