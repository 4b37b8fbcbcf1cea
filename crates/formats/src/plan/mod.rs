//! The plan: an overview, and numbered cards that each say what to change.

mod card;
mod ground;
mod order;
#[cfg(test)]
mod tests;

use sys::fs::Files;

pub use self::card::{Card, Touch, repository_path};
pub use self::ground::{Ground, SymbolCheck};
use crate::markdown::Page;
use crate::{Fault, Faults};

pub const OVERVIEW: &str = "00-overview.md";
pub const CARD_LIMIT: usize = 999;

#[derive(Debug, Clone)]
pub struct Plan {
    /// The landing commit's subject.
    pub title: String,
    /// The landing commit's body.
    pub summary: String,
    /// In the order in which they run: each after all that it depends on, and otherwise by number.
    pub cards: Vec<Card>,
}

impl Plan {
    /// Reads a plan well enough to run it. The names of `files` start with `folder`.
    pub fn parse(folder: &str, files: &Files) -> Result<Self, Faults> {
        let (plan, faults) = Self::read(folder, files);
        faults.or(Some(plan))
    }

    /// As [`Plan::parse`], and checks too that each card can be carried out on `ground`.
    pub fn validate(folder: &str, files: &Files, ground: Ground) -> Result<Self, Faults> {
        Self::validate_with(folder, files, ground, &|_, _| None)
    }

    /// As [`Plan::validate`], and checks the symbols that cards name.
    pub fn validate_with(folder: &str, files: &Files, ground: Ground, check: SymbolCheck<'_>) -> Result<Self, Faults> {
        let (plan, mut faults) = Self::read(folder, files);
        ground.check_symbols(&plan.cards, check, &mut faults);
        ground.walk(&plan.cards, &mut faults);
        faults.or(Some(plan))
    }

    /// The files of a plan whose only card is `intent`.
    pub fn of_intent(folder: &str, intent: &str) -> Files {
        Files::from([OVERVIEW, "01-intent.md"].map(|name| (format!("{folder}/{name}"), page_of(intent).into_bytes())))
    }

    /// As [`Plan::of_intent`], with a card for the regression test before it.
    pub fn of_bug(folder: &str, intent: &str) -> Files {
        let test =
            page_of("Add a regression test\nWrite a test that fails because of the bug that the user describes.");
        let pages = [(OVERVIEW, page_of(intent)), ("01-regression-test.md", test), ("02-intent.md", page_of(intent))];
        Files::from(pages.map(|(name, page)| (format!("{folder}/{name}"), page.into_bytes())))
    }

    /// Adds a card that says `text` to the files of a plan.
    pub fn add_card(folder: &str, files: &mut Files, text: &str) {
        let number = Self::read(folder, files).0.cards.len() + 1;
        files.insert(format!("{folder}/{number:02}-amendment.md"), page_of(text).into_bytes());
    }

    fn read(folder: &str, files: &Files) -> (Self, Faults) {
        let mut faults = Faults::default();
        let mut overview = None;
        let mut cards = Vec::new();
        if files.len() > CARD_LIMIT + 1 {
            faults.push(Fault::in_file(folder, format!("has more than the limit of {CARD_LIMIT} cards")));
        }
        for (file, bytes) in files.iter().filter(|(file, _)| !is_debris(file)).take(CARD_LIMIT + 1) {
            let name = file.strip_prefix(folder).unwrap_or(file).trim_start_matches('/');
            if name.eq_ignore_ascii_case(OVERVIEW) {
                let page = crate::text_of(file, bytes).and_then(|text| Page::split(file, &text));
                overview = Some(faults.gather(page.and_then(|page| page.title_and_prose(file))).unwrap_or_default());
            } else {
                cards.extend(Card::parse(file, name, bytes, &mut faults));
            }
        }
        if overview.is_none() {
            let message = "is missing; write it, with `# Title` and then a summary of the change";
            faults.push(Fault::in_file(&format!("{folder}/{OVERVIEW}"), message));
        }
        if cards.is_empty() {
            faults.push(Fault::in_file(folder, "has no card; write at least one, named like 01-add-export.md"));
        }
        let (title, summary) = overview.unwrap_or_default();
        let cards = order::arrange(cards, &mut faults);
        (Self { title, summary, cards }, faults)
    }
}

/// `text` under a title, which is its first line.
fn page_of(text: &str) -> String {
    let text = text.trim();
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let first = first.trim_start_matches('#').strip_prefix(' ').unwrap_or(first).trim();
    let title = if first.trim_matches('#').is_empty() { "Change".to_owned() } else { sys::text::shorten(first, 72) };
    format!("# {title}\n\n{}\n", if title == first { rest.trim() } else { text })
}

/// What editors and file managers leave in a folder.
pub fn is_debris(name: &str) -> bool {
    name.split('/').any(|part| part.starts_with(['.', '#']) || part.ends_with('~') || part == "Thumbs.db")
}
