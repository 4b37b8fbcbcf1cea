use std::path::PathBuf;

use fabric::Slug;
use formats::entry::{Grammar, Text};
use formats::yaml::{items_of, word_in};
use formats::{Fault, Faults};
use git::CommitId;
use serde::{Deserialize, Serialize};
use sys::clock::Timestamp;
use sys::stored::{self, Stored};
use sys::{Result, fs};

use crate::Board;

const OWN_KEYS: [&str; 3] = ["priority", "after", "added"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Task,
    Note,
}

/// The first is taken first.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Priority {
    Urgent,
    High,
    #[default]
    Normal,
    Low,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub kind: Kind,
    pub slug: Slug,
    pub path: PathBuf,
    pub text: Text,
    pub priority: Priority,
    pub after: Vec<Slug>,
    pub added: Option<Timestamp>,
    /// What keeps it from being run. A file that cannot be read has its slug for a title.
    pub faults: Faults,
    pub outcome: Option<Outcome>,
}

/// `tasks/.runs/<slug>.json`: how the task's run last stood. It outlasts the run's own record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub state: String,
    pub reason: Option<String>,
    /// What a task that comes after it must start from.
    pub commit: Option<CommitId>,
    pub has_landed: bool,
}

impl Stored for Outcome {
    const VERSION: u32 = 1;
}

impl Outcome {
    pub(crate) fn path(slug: &Slug) -> String {
        format!("tasks/.runs/{slug}.json")
    }

    pub fn is_done(&self) -> bool {
        self.state == "done"
    }
}

impl Kind {
    pub(crate) fn path(self, slug: &Slug) -> String {
        format!("{self}s/{slug}.md")
    }
}

impl Entry {
    /// Its flags of `run`, by their keys.
    pub fn flags(&self) -> impl Iterator<Item = (&str, &str)> {
        self.text
            .fields
            .iter()
            .map(|(key, text)| (key.as_str(), text.as_str()))
            .filter(|(key, _)| !OWN_KEYS.contains(key))
    }

    pub fn is_done(&self) -> bool {
        self.outcome.as_ref().is_some_and(Outcome::is_done)
    }
}

impl Board {
    pub fn with_grammar<T>(&self, read: impl FnOnce(&Grammar<'_>) -> T) -> T {
        let check = |key: &str, text: &str| match key {
            "priority" => word_in::<Priority>(key, text).map(drop),
            "after" => slugs_in(text).map(drop).map_err(|error| error.message),
            "slug" => text.parse::<Slug>().map(drop).map_err(|error| error.message),
            "added" => text
                .parse::<Timestamp>()
                .map(drop)
                .map_err(|_| "`added` must be a time such as 2026-01-31T18:00:00Z".into()),
            _ => (self.check_flag)(key, text),
        };
        read(&Grammar { keys: [&OWN_KEYS, self.flags].concat(), check: &check })
    }

    /// The task or the note of that name, without a look at the others.
    pub fn entry(&self, slug: &Slug) -> Option<Entry> {
        let mut kinds = [Kind::Task, Kind::Note].into_iter().filter(|_| !is_reserved(slug));
        kinds.find(|kind| self.hub.board_folder().join(kind.path(slug)).is_file()).map(|kind| self.read(kind, slug))
    }

    pub(crate) fn read(&self, kind: Kind, slug: &Slug) -> Entry {
        self.parse(kind, slug, fs::read_text(&self.hub.board_folder().join(kind.path(slug))))
    }

    pub(crate) fn parse(&self, kind: Kind, slug: &Slug, file: Result<String>) -> Entry {
        let board = self.hub.board_folder();
        let mut faults = Faults::default();
        let path = board.join(kind.path(slug));
        let name = path.to_string_lossy().into_owned();
        let as_fault =
            |error: sys::Error| Faults::from(Fault::in_file(&name, error.message.trim_start_matches(&name).trim()));
        let text =
            file.map_err(as_fault).and_then(|file| self.with_grammar(|grammar| Text::parse(&name, &file, grammar)));
        let text = faults.gather(text).unwrap_or(Text { title: slug.to_string(), ..Text::default() });
        let outcome = faults.gather(stored::load(&board.join(Outcome::path(slug))).map_err(as_fault)).flatten();
        let field = |key| text.fields.get(key).map(String::as_str).unwrap_or_default();
        Entry {
            priority: word_in("", field("priority")).unwrap_or_default(),
            after: slugs_in(field("after")).unwrap_or_default(),
            added: field("added").parse().ok(),
            slug: slug.clone(),
            kind,
            path,
            text,
            faults,
            outcome,
        }
    }
}

/// A folder's own page.
pub(crate) fn is_reserved(slug: &Slug) -> bool {
    slug.as_str().eq_ignore_ascii_case("readme")
}

fn slugs_in(text: &str) -> Result<Vec<Slug>> {
    items_of(text).iter().flat_map(|item| item.split_whitespace()).map(str::parse).collect()
}
