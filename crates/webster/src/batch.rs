//! The batches of a plan that are still to do.

use std::collections::{BTreeMap, BTreeSet};

use evidence::ChangeKind;
use formats::plan::{Card, Plan};
use gateway::Gateway;
use shuttle::BriefCard;

use crate::BatchSchedule;
use crate::progress::{BatchProgress, BatchStage};

/// The longest subject that linters of commit messages commonly take.
const SUBJECT_WIDTH: usize = 72;

/// A batch that is still to be implemented: its unfinished cards, and its position in the schedule.
#[derive(Clone)]
pub(crate) struct PendingBatch<'a> {
    pub cards: Vec<&'a Card>,
    /// The batch's index in the schedule.
    pub position: usize,
    /// Whether no unfinished batch comes after this one.
    pub is_last: bool,
    /// Whether this is the first batch of a bugfix, which only adds a test that must fail.
    pub is_regression_test: bool,
}

impl<'a> PendingBatch<'a> {
    /// Returns each batch of `schedule` that has an unfinished card, in order.
    pub fn all(plan: &'a Plan, schedule: &BatchSchedule, gateway: &Gateway) -> Vec<Self> {
        let finished = BTreeSet::from_iter(gateway.work().finished_cards());
        let open = plan.cards.iter().filter(|card| !finished.contains(&card.name));
        let open = BTreeMap::from_iter(open.map(|card| (card.number, card)));
        let pending = |(position, batch): (usize, &crate::Batch)| {
            let cards = Vec::from_iter(batch.cards.iter().filter_map(|number| open.get(number).copied()));
            (!cards.is_empty()).then_some(Self { cards, position, is_last: false, is_regression_test: false })
        };
        let mut batches = Vec::from_iter(schedule.batches.iter().enumerate().filter_map(pending));
        if let Some(last) = batches.last_mut() {
            last.is_last = true;
        }
        if let Some(first) = batches.first_mut() {
            first.is_regression_test = gateway.settings().kind == ChangeKind::Bugfix && finished.is_empty();
        }
        batches
    }

    /// Returns the number of the first unfinished card, by which the batch is known in step ids and in lanes.
    pub fn first_card(&self) -> u32 {
        self.cards.first().map_or(0, |card| card.number)
    }

    /// Returns the cards in the form that an agent's brief has.
    pub fn brief_cards(&self) -> Vec<BriefCard> {
        let text = |card: &&Card| BriefCard {
            number: card.number,
            name: card.name.clone(),
            title: card.title.clone(),
            text: card.text.clone(),
        };
        self.cards.iter().map(text).collect()
    }

    /// Returns the message for the commit of the batch's work, which is made of the cards' titles. If they would make
    /// too long a subject together, all but the first go into the body.
    pub fn commit_message(&self) -> String {
        let titles = Vec::from_iter(self.cards.iter().map(|card| card.title.as_str()));
        let subject = titles.join("; ");
        if subject.chars().count() <= SUBJECT_WIDTH { subject } else { titles.join("\n\n") }
    }

    /// Returns whether `current` is the progress of exactly these cards, with the text that they have now.
    pub fn matches(&self, current: &BatchProgress) -> bool {
        current.cards == self.digest()
    }

    /// Returns the progress from which work on the batch goes on: `saved` if that is of these cards, and otherwise a
    /// fresh start. A batch that had spent its attempts is made ready for another check or another agent.
    pub fn resume_or_start(&self, saved: Option<&BatchProgress>, gateway: &Gateway) -> BatchProgress {
        let Some(mut current) = saved.filter(|saved| self.matches(saved)).cloned() else {
            return BatchProgress {
                cards: self.digest(),
                first_card: self.first_card(),
                stage: BatchStage::ChooseAgent,
                rung: 0,
                epoch: gateway.journal().epoch(),
                findings: Vec::new(),
                last_step: None,
                local_tries: 0,
                local_answer: String::new(),
            };
        };
        if let BatchStage::Spent { revision, claimed_done } = &current.stage {
            // A person may have mended the code or the machine, so the checks run again. But if the code is untouched
            // and no agent has called it done, passing checks would not mean that it is done.
            current.stage = if *claimed_done || revision != gateway.work().revision() {
                BatchStage::Check
            } else {
                BatchStage::ChooseAgent
            };
        }
        current
    }

    /// Records the cards as finished, at the task's present commit.
    pub fn mark_finished(&self, gateway: &mut Gateway) {
        gateway.work_mut().finish_cards(self.cards.iter().map(|card| card.name.clone()));
    }

    /// Returns a hash of the cards' names and texts.
    fn digest(&self) -> String {
        sys::text::digest(self.cards.iter().flat_map(|card| [&card.name, &card.text]))
    }
}
