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
    pub at: Timestamp,
    /// The row that ran the check, the judge's step, or the person who approved.
    pub by: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ran: Option<Ran>,
}

impl Stored for Evidence {
    const VERSION: u32 = 1;
}

impl Claim {
    /// Whether there is evidence for it. A failure is kept for people to read, and never reused.
    pub fn is_proven(&self, store: &Store) -> Result<bool> {
        Ok(store.load::<Evidence>(&self.path())?.is_some_and(|evidence| evidence.passed && evidence.claim == *self))
    }

    pub fn record(self, store: &mut Store, passed: bool, by: &str, ran: Option<Ran>) -> Result<()> {
        store.save(self.path(), &Evidence { claim: self, passed, at: sys::clock::now(), by: by.to_owned(), ran })
    }

    fn path(&self) -> String {
        let (kind, details) = match &self.kind {
            Kind::Check { command, site } => ("check", [command.as_str(), site.into()]),
            Kind::Verdict { rubric } => ("verdict", [rubric.as_str(), ""]),
            Kind::Approval => ("approval", ["", ""]),
        };
        format!("evidence/{kind}-{}.json", sys::text::digest(details.into_iter().chain([self.subject.as_str()])))
    }
}
