//! What lyx has seen for itself: a check that passed, a verdict, an approval.
//!
//! Evidence is filed under a hash of what it is about. When that changes, the evidence is no longer found, and so
//! it lapses without anyone having to withdraw it.

mod check;
mod propose;

use git::Store;
use serde::{Deserialize, Serialize};
use sys::Result;
use sys::clock::Timestamp;
use sys::stored::Stored;

pub use check::{Checker, Confinement, Ran};
pub use propose::{Proposal, propose};

pub const FOLDER: &str = "evidence";

/// A statement that evidence can be for or against.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    #[serde(flatten)]
    pub kind: Kind,
    /// The tree, or the hash of the document, that it is about.
    pub subject: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Kind {
    Check { command: String, site: Site },
    Verdict { rubric: String },
    Approval,
}

/// Where a check ran. A pass in one place says nothing of the other, since ignored files differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
pub enum Site {
    Task,
    Landing,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Evidence {
    #[serde(flatten)]
    pub claim: Claim,
    pub passed: bool,
    #[serde(flatten)]
    pub moment: Moment,
    /// The row that ran the check, the judge's step, or the person who approved.
    pub by: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ran: Option<Ran>,
}

/// A place in a run, by which its record is ordered whatever the clock does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    /// The number of the last step or attempt that was begun.
    pub sequence: u32,
    /// How many entries the run's history had.
    pub rows_done: usize,
    /// How often the run had stopped as blocked.
    pub blocks: u32,
    /// Whether an agent's answer was recorded, and its row had yet to act on it.
    pub answer_unread: bool,
    /// Whether a check had failed since the step before.
    pub check_failed: bool,
    pub at: Timestamp,
}

impl Stored for Evidence {
    const VERSION: u32 = 1;
}

impl Claim {
    /// Whether there is evidence for it. A failure is kept for people to read, and never reused.
    pub fn is_proven(&self, store: &Store) -> Result<bool> {
        Ok(store.load::<Evidence>(&self.path())?.is_some_and(|evidence| evidence.passed && evidence.claim == *self))
    }

    pub fn path(&self) -> String {
        let (kind, details) = match &self.kind {
            Kind::Check { command, site } => ("check", [command.as_str(), site.into()]),
            Kind::Verdict { rubric } => ("verdict", [rubric.as_str(), ""]),
            Kind::Approval => ("approval", ["", ""]),
        };
        format!("{FOLDER}/{kind}-{}.json", sys::text::digest(details.into_iter().chain([self.subject.as_str()])))
    }
}
