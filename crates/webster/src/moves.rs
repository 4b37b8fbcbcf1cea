//! The loop one move at a time, for a person or an agent to drive.

use gateway::{Journal, Record, RecordWriter};
use git::StoreSnapshot;
use serde::Serialize;
use sys::Result;
use task::{Limits, Step};

use crate::progress::{Current, Progress, Stage};
use crate::{Batch, Schedule};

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
    pub fn of_all(weft: &StoreSnapshot, journal: &Journal) -> Result<Vec<Self>> {
        let batches = weft.load::<Schedule>(Schedule::PATH)?.map(|schedule| schedule.batches).unwrap_or_default();
        let progress = weft.load::<Progress>(Progress::PATH)?.unwrap_or_default();
        let phase_of = |current: &Current| {
            Ok::<_, sys::Error>(match &current.stage {
                Stage::Work { id, .. } if weft.load::<Step>(&id.path())?.is_some() => Phase::Begun,
                Stage::Check => Phase::Reported,
                Stage::Spent { .. } => Phase::Stuck,
                _ => Phase::Ready,
            })
        };
        let mut is_first = true;
        let standing = |batch: Batch| {
            if batch.names.iter().all(|name| journal.work().finished_cards().contains(name)) {
                return Ok(Self { batch, phase: Phase::Finished, findings: Vec::new() });
            }
            let is_in_hand = std::mem::take(&mut is_first);
            let apart = batch.cards.iter().find_map(|card| progress.apart.get(card)).map(|apart| &apart.current);
            let current = apart.or(progress.current.as_ref().filter(|_| is_in_hand));
            let phase = current.map_or(Ok(if is_in_hand { Phase::Ready } else { Phase::Pending }), phase_of)?;
            Ok(Self { batch, phase, findings: current.map(|current| current.findings.clone()).unwrap_or_default() })
        };
        batches.into_iter().map(standing).collect()
    }
}

/// Has a fresh recovery agent take the batch in hand next, in place of its implementer.
pub fn call_recovery(record: &mut Record, limits: Limits) -> Result<()> {
    let mut progress: Progress = record.store().load(Progress::PATH)?.unwrap_or_default();
    if let Some(current) = &mut progress.current {
        current.stage = Stage::Climb;
        current.rung = limits.first_recovery();
        current.epoch = record.journal().epoch();
    }
    record.save(Progress::PATH, &progress)
}
