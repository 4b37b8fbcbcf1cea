use formats::plan::Plan;
use gateway::Record;
use serde::{Deserialize, Serialize};
use shed::{Flow, Halt, Stop};
use shuttle::Document;
use sys::Result;
use sys::stored::Stored;

const PATH: &str = "batches.json";

/// `batches.json`: the plan's cards, in the order and the groups in which they run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Schedule {
    /// The hash of the plan that it was made of.
    plan: Option<String>,
    pub batches: Vec<Batch>,
}

impl Stored for Schedule {
    const VERSION: u32 = 1;
}

/// What one implementer does in one go.
#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    pub cards: Vec<u32>,
    /// The cards that must be finished first.
    pub needs: Vec<u32>,
}

impl Schedule {
    /// The recorded schedule, made anew if the plan has changed since.
    pub fn of(plan: &Plan, record: &mut Record) -> Result<Self> {
        let digest = record.journal.documents.get(&Document::Plan).cloned();
        if let Some(schedule) = record.store.load::<Self>(PATH)?.filter(|schedule| schedule.plan == digest) {
            return Ok(schedule);
        }
        let batches = plan.cards.iter().map(|card| Batch { cards: vec![card.number], needs: card.needs.clone() });
        let schedule = Self { plan: digest, batches: batches.collect() };
        record.store.save(PATH, &schedule).map(|()| schedule)
    }
}

/// The task's plan. One that cannot be read stops the run for a person.
pub fn read_plan(record: &Record) -> Flow<Plan> {
    Plan::parse(Document::Plan.path(), &record.document(Document::Plan)?).map_err(|faults| {
        let folder = record.store.folder().join(Document::Plan.path());
        Halt::Blocked(
            Stop::because("the plan cannot be run")
                .with(faults.lines())
                .hint(format!("mend it in {}", folder.display())),
        )
    })
}
