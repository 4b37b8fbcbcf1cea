//! What a project's records and contracts add to a run: text for its prompts, findings of drift, and quicker checks.
//!
//! `records` picks the records that bear on a step, and `contracts` the contracts. `radius` checks a batch by the tests
//! of the contracts that it touches.

mod contracts;
mod radius;
mod records;

use ::contracts::ContractVerifier;
use ::records::{PacketBuilder, RecordStore};
use formats::plan::Plan;
use gateway::{BriefEnricher, Enrichment, Record, StepScene};
use shuttle::{Brief, TaskDocument};
use sys::Result;

pub use self::radius::Radius;

/// A hub's records and contracts, as a run uses them. The default has neither, as where there is no hub.
#[derive(Clone, Default)]
pub struct Knowledge {
    pub records: Option<PacketBuilder>,
    pub contracts: Option<Contracts>,
}

/// Where a hub's contracts are kept, and what verifies them.
#[derive(Clone)]
pub struct Contracts {
    pub library: RecordStore,
    pub verifier: ContractVerifier,
}

impl BriefEnricher for Knowledge {
    fn enrich(&self, brief: &mut Brief, scene: &StepScene<'_>) -> Result<Enrichment> {
        let book = self.book()?;
        let told = self.tell_of_contracts(&book, brief, scene.record)?;
        let reminder = self.tell_of_records(brief, &told, scene)?;
        Ok(Enrichment { reminder, has_tools: book.all().next().is_some() })
    }
}

/// The task's plan, unless it has none that can be read.
fn plan_in(record: &Record) -> Result<Option<Plan>> {
    Ok(Plan::parse(TaskDocument::Plan.path(), &record.document(TaskDocument::Plan)?).ok())
}
