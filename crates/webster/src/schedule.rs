//! Grouping the plan's cards into batches, which is the work of a recipe's `Batchifier` row.

use std::path::Path;

use evidence::ChangeKind;
use formats::plan::{Card, Plan};
use gateway::{Gateway, TaskWeft, TaskWeftWriter};
use serde::{Deserialize, Serialize};
use shed::{Flow, Halt, Stop};
use shuttle::TaskDocument;
use sys::Result;
use sys::stored::Stored;

/// The most changed paths, and the most bytes of text, that a card may have to share a batch with other cards.
const SMALL_CARD_LIMITS: (usize, usize) = (2, 1500);

/// A plan's cards, grouped into batches in the order in which they run. It is the file `batches.json` in the weft.
#[derive(Debug, Serialize, Deserialize)]
pub struct BatchSchedule {
    /// The hash of the plan from which the schedule was made.
    pub(crate) plan: Option<String>,
    /// The most cards in a batch.
    size: u32,
    /// Whether the first card, as a regression test, has a batch to itself.
    #[serde(default)]
    pub(crate) red_first: bool,
    pub batches: Vec<Batch>,
}

impl Stored for BatchSchedule {
    const VERSION: u32 = 1;
}

/// A group of consecutive cards that one implementer is given together, as the schedule stores it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    /// The numbers of the cards.
    pub cards: Vec<u32>,
    /// The names of the cards, in the same order.
    pub names: Vec<String>,
    /// The numbers of the cards outside this batch that must be finished first.
    pub needs: Vec<u32>,
}

impl BatchSchedule {
    pub(crate) const PATH: &str = "batches.json";

    /// Returns the schedule of `plan`, with at most `size` cards in a batch. The stored schedule is used unless the
    /// plan, the size or `red_first` has changed since; in that case a new one is made and saved.
    pub fn of(plan: &Plan, size: u32, gateway: &mut Gateway) -> Result<Self> {
        let red_first = gateway.settings().kind == ChangeKind::Bugfix;
        let digest = gateway.journal().documents().get(&TaskDocument::Plan).cloned();
        let is_current =
            |schedule: &Self| (&schedule.plan, schedule.size, schedule.red_first) == (&digest, size, red_first);
        if let Some(schedule) = gateway.store().load::<Self>(Self::PATH)?.filter(is_current) {
            return Ok(schedule);
        }
        let mut groups: Vec<Vec<&Card>> = Vec::new();
        for card in &plan.cards {
            let room = if red_first && groups.len() == 1 { 1 } else { size as usize };
            match groups.last_mut().filter(|group| group.len() < room && can_join(card, group)) {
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

/// Returns whether `card` may join the batch `group`: all their cards are small, and `card` builds on a card of the
/// group or changes a file in the same folder as one.
fn can_join(card: &Card, group: &[&Card]) -> bool {
    let is_small =
        |card: &Card| card.changed_paths().count() <= SMALL_CARD_LIMITS.0 && card.text.len() <= SMALL_CARD_LIMITS.1;
    let shares_a_folder = |other: &Card| {
        card.changed_paths()
            .any(|ours| other.changed_paths().any(|theirs| Path::new(ours).parent() == Path::new(theirs).parent()))
    };
    is_small(card)
        && group.iter().all(|other| is_small(other))
        && group.iter().any(|other| card.needs.contains(&other.number) || shares_a_folder(other))
}

/// Reads and parses the task's plan. A plan with faults blocks the run, for a person to mend.
pub fn read_plan(weft: &TaskWeft) -> Flow<Plan> {
    Plan::parse(TaskDocument::Plan.path(), &weft.document(TaskDocument::Plan)?).map_err(|faults| {
        let folder = weft.store().folder().join(TaskDocument::Plan.path());
        Halt::Blocked(
            Stop::because("the plan cannot be run")
                .with_findings(faults.lines())
                .hint(format!("mend it in {}", folder.display())),
        )
    })
}
