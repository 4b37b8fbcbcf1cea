//! Putting the cards in order, and in batches.

use std::path::Path;

use evidence::ChangeKind;
use formats::plan::{Card, Plan};
use gateway::{Gateway, Record, RecordWriter};
use serde::{Deserialize, Serialize};
use shed::{Flow, Halt, Stop};
use shuttle::TaskDocument;
use sys::Result;
use sys::stored::Stored;

/// A card is small if it changes no more paths than this, and its text has no more bytes than that.
const SMALL: (usize, usize) = (2, 1500);

/// `batches.json`: the plan's cards, in the order and the groups in which they run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Schedule {
    /// The hash of the plan that it was made of.
    pub(crate) plan: Option<String>,
    /// The most cards in a batch.
    size: u32,
    /// Whether the first card, as a regression test, has a batch to itself.
    #[serde(default)]
    pub(crate) red_first: bool,
    pub batches: Vec<Batch>,
}

impl Stored for Schedule {
    const VERSION: u32 = 1;
}

/// What one implementer does in one go.
#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    pub cards: Vec<u32>,
    pub names: Vec<String>,
    /// The cards that must be finished first.
    pub needs: Vec<u32>,
}

impl Schedule {
    pub(crate) const PATH: &str = "batches.json";

    /// The recorded schedule, made anew if the plan or the size has changed since.
    pub fn of(plan: &Plan, size: u32, gateway: &mut Gateway) -> Result<Self> {
        let red_first = gateway.terms().kind == ChangeKind::Bugfix;
        let digest = gateway.journal().documents().get(&TaskDocument::Plan).cloned();
        let is_current =
            |schedule: &Self| (&schedule.plan, schedule.size, schedule.red_first) == (&digest, size, red_first);
        if let Some(schedule) = gateway.weft().load::<Self>(Self::PATH)?.filter(is_current) {
            return Ok(schedule);
        }
        let mut groups: Vec<Vec<&Card>> = Vec::new();
        for card in &plan.cards {
            let room = if red_first && groups.len() == 1 { 1 } else { size as usize };
            match groups.last_mut().filter(|group| group.len() < room && belongs(card, group)) {
                Some(group) => group.push(card),
                None => groups.push(vec![card]),
            }
        }
        let schedule =
            Self { plan: digest, size, red_first, batches: groups.iter().map(|group| Batch::of(group)).collect() };
        gateway.save(Self::PATH, &schedule).map(|()| schedule)
    }
}

impl Batch {
    fn of(group: &[&Card]) -> Self {
        let cards: Vec<u32> = group.iter().map(|card| card.number).collect();
        let needs = group.iter().flat_map(|card| &card.needs).filter(|need| !cards.contains(need)).copied();
        let needs = Vec::from_iter(std::collections::BTreeSet::from_iter(needs));
        Self { names: group.iter().map(|card| card.name.clone()).collect(), cards, needs }
    }
}

/// Whether all are small, and `card` builds on one of `group` or works in a folder of theirs.
fn belongs(card: &Card, group: &[&Card]) -> bool {
    let is_small = |card: &Card| card.changed_paths().count() <= SMALL.0 && card.text.len() <= SMALL.1;
    let shares_a_folder = |other: &Card| {
        card.changed_paths()
            .any(|ours| other.changed_paths().any(|theirs| Path::new(ours).parent() == Path::new(theirs).parent()))
    };
    is_small(card)
        && group.iter().all(|other| is_small(other))
        && group.iter().any(|other| card.needs.contains(&other.number) || shares_a_folder(other))
}

/// The task's plan. One that cannot be read stops the run for a person.
pub fn read_plan(record: &Record) -> Flow<Plan> {
    Plan::parse(TaskDocument::Plan.path(), &record.document(TaskDocument::Plan)?).map_err(|faults| {
        let folder = record.store().folder().join(TaskDocument::Plan.path());
        Halt::Blocked(
            Stop::because("the plan cannot be run")
                .with(faults.lines())
                .hint(format!("mend it in {}", folder.display())),
        )
    })
}
