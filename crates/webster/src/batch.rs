//! The batches that are still to do.

use std::collections::{BTreeMap, BTreeSet};

use evidence::ChangeKind;
use formats::plan::{Card, Plan};
use gateway::Gateway;
use shuttle::BriefCard;

use crate::Schedule;
use crate::progress::{Current, Stage};

/// The longest subject that linters of commit messages commonly take.
const SUBJECT_WIDTH: usize = 72;

/// The unfinished cards of a batch.
#[derive(Clone)]
pub(crate) struct Hand<'a> {
    pub cards: Vec<&'a Card>,
    /// Its place in the schedule.
    pub place: usize,
    pub is_last: bool,
    /// It is a bugfix's regression test.
    pub is_red: bool,
}

impl<'a> Hand<'a> {
    pub fn all(plan: &'a Plan, schedule: &Schedule, gateway: &Gateway) -> Vec<Self> {
        let finished = BTreeSet::from_iter(gateway.work().finished_cards());
        let open = plan.cards.iter().filter(|card| !finished.contains(&card.name));
        let open = BTreeMap::from_iter(open.map(|card| (card.number, card)));
        let hand = |(place, batch): (usize, &crate::Batch)| {
            let cards = Vec::from_iter(batch.cards.iter().filter_map(|number| open.get(number).copied()));
            (!cards.is_empty()).then_some(Self { cards, place, is_last: false, is_red: false })
        };
        let mut hands = Vec::from_iter(schedule.batches.iter().enumerate().filter_map(hand));
        if let Some(last) = hands.last_mut() {
            last.is_last = true;
        }
        if let Some(first) = hands.first_mut() {
            first.is_red = gateway.terms().kind == ChangeKind::Bugfix && finished.is_empty();
        }
        hands
    }

    pub fn first_card(&self) -> u32 {
        self.cards.first().map_or(0, |card| card.number)
    }

    pub fn texts(&self) -> Vec<BriefCard> {
        let text = |card: &&Card| BriefCard {
            number: card.number,
            name: card.name.clone(),
            title: card.title.clone(),
            text: card.text.clone(),
        };
        self.cards.iter().map(text).collect()
    }

    /// For the commit of its work. Titles that would make too long a subject together go into the body.
    pub fn message(&self) -> String {
        let titles = Vec::from_iter(self.cards.iter().map(|card| card.title.as_str()));
        let subject = titles.join("; ");
        if subject.chars().count() <= SUBJECT_WIDTH { subject } else { titles.join("\n\n") }
    }

    /// Whether `current` is of these cards, as they are written now.
    pub fn matches(&self, current: &Current) -> bool {
        current.cards == self.digest()
    }

    /// Goes on with the saved state if it is of these cards, and otherwise starts them.
    pub fn take_up(&self, saved: Option<&Current>, gateway: &Gateway) -> Current {
        let Some(mut current) = saved.filter(|saved| self.matches(saved)).cloned() else {
            return Current {
                cards: self.digest(),
                first_card: self.first_card(),
                stage: Stage::Climb,
                rung: 0,
                epoch: gateway.journal().epoch(),
                findings: Vec::new(),
                last_step: None,
                local_tries: 0,
                local_answer: String::new(),
            };
        };
        if let Stage::Spent { revision, claimed_done } = &current.stage {
            // A person may have mended the code or the machine. But untouched code that nobody called done is not done.
            current.stage =
                if *claimed_done || revision != gateway.work().revision() { Stage::Check } else { Stage::Climb };
        }
        current
    }

    /// Records it as finished, at the task's present commit.
    pub fn finish(&self, gateway: &mut Gateway) {
        gateway.work_mut().finish_cards(self.cards.iter().map(|card| card.name.clone()));
    }

    fn digest(&self) -> String {
        sys::text::digest(self.cards.iter().flat_map(|card| [&card.name, &card.text]))
    }
}
