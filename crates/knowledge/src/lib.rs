//! Brings a project's records (its written decisions) and contracts (its specifications of code) into a run: as text in
//! the agents' prompts, as findings of drift, and as quicker checks.
//!
//! - [`ProjectKnowledge`] is the entry point.
//! - `records` picks the records that are relevant to a step, and `contracts` picks the contracts.
//! - `radius` checks a batch by running the tests of the contracts that it touches.

mod contracts;
mod radius;
mod records;

use ::contracts::ContractVerifier;
use ::records::{PacketBuilder, RecordStore};
use formats::plan::Plan;
use gateway::{BriefEnricher, SessionExtras, StepContext, TaskWeft};
use shuttle::{Brief, TaskDocument};
use sys::Result;

pub use self::radius::BlastRadiusResult;

/// A run's access to the project's records (written decisions) and contracts (specifications of code), which it adds to
/// agents' prompts and uses to check batches. The default has neither, as where there is no hub.
#[derive(Clone, Default)]
pub struct ProjectKnowledge {
    /// The builder of the packets that tell an agent of records. `None` keeps records out of the prompts.
    pub records: Option<PacketBuilder>,
    /// The hub's contracts. `None` keeps contracts out of the prompts and the checks.
    pub contracts: Option<HubContracts>,
}

/// The store that holds a hub's contracts (specifications of code), with the verifier that runs their tests.
#[derive(Clone)]
pub struct HubContracts {
    /// The record store from which the contracts are read.
    pub store: RecordStore,
    pub verifier: ContractVerifier,
}

impl BriefEnricher for ProjectKnowledge {
    fn enrich(&self, brief: &mut Brief, context: &StepContext<'_>) -> Result<SessionExtras> {
        let graph = self.contract_graph()?;
        let contracts_in_prompt = self.add_contracts_to_brief(&graph, brief, context.weft)?;
        let edit_hook = self.add_records_to_brief(brief, &contracts_in_prompt, context)?;
        Ok(SessionExtras { edit_hook, has_tools: graph.all().next().is_some() })
    }
}

/// Returns the task's plan, or `None` if it has none that can be parsed.
fn plan_in(weft: &TaskWeft) -> Result<Option<Plan>> {
    Ok(Plan::parse(TaskDocument::Plan.path(), &weft.document(TaskDocument::Plan)?).ok())
}
