//! What lyx has seen for itself: a check that passed, a verdict, an approval.
//!
//! Evidence is filed under a hash of what it is about. When that changes, the evidence is no longer found, and so
//! it lapses without anyone having to withdraw it.
//!
//! [`Stakes`] says what a change owes, and [`Policy`] who may approve it. [`Checker`] runs a command in an
//! enclosure, and [`Suite`] reads what a change does to the tests. A [`Survey`] infers a project's commands from its files.

mod approval;
mod check;
mod excerpt;
mod infer;
mod output;
mod patterns;
mod ran;
mod risk;
mod suite;
mod tests_passed;
mod tests_run;
mod toolchain;

use git::Shelf;
use serde::{Deserialize, Serialize};
use sys::Result;
use sys::clock::Timestamp;
use sys::stored::Stored;

pub use approval::{Approval, Policy};
pub use check::{Checker, Conditions, Job, JobKind, Slot};
pub use infer::{Proposal, Survey, is_manifest};
pub use output::missing_program;
pub use patterns::Patterns;
pub use ran::{Flake, Ran};
pub use risk::{ChangeKind, Obligation, PathRules, Risk, Stakes, Testing};
pub use suite::{Reversal, Reversals, RunnerFiles, Suite};
pub use tests_run::TestsRun;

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
    Check {
        command: String,
        site: Site,
    },
    /// The command fails, and for the reason that its test was written for.
    Red {
        command: String,
    },
    /// The command fails when source files are broken on purpose.
    Probe {
        command: String,
    },
    /// The command passes with the tests, and the runner's files, as the base has them.
    #[serde(rename = "base_tests")]
    BaseTests {
        command: String,
    },
    Verdict {
        rubric: String,
    },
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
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
    const VERSION: u32 = 2;
}

impl Claim {
    pub fn approval_of(revision: &str) -> Self {
        Self { kind: Kind::Approval, subject: revision.to_owned() }
    }

    /// The evidence for or against it.
    pub fn evidence(&self, weft: &impl Shelf) -> Result<Option<Evidence>> {
        Ok(weft.load::<Evidence>(&self.path())?.filter(|evidence| evidence.claim == *self))
    }

    /// The evidence for it. A failure is kept for people to read, and never reused.
    pub fn proof(&self, weft: &impl Shelf) -> Result<Option<Evidence>> {
        Ok(self.evidence(weft)?.filter(|evidence| evidence.passed))
    }

    pub fn is_proven(&self, weft: &impl Shelf) -> Result<bool> {
        Ok(self.proof(weft)?.is_some())
    }

    pub fn path(&self) -> String {
        let (kind, details) = match &self.kind {
            Kind::Check { command, site } => ("check", [command.as_str(), site.into()]),
            Kind::Red { command } => ("red", [command.as_str(), ""]),
            Kind::Probe { command } => ("probe", [command.as_str(), ""]),
            Kind::BaseTests { command } => ("base-tests", [command.as_str(), ""]),
            Kind::Verdict { rubric } => ("verdict", [rubric.as_str(), ""]),
            Kind::Approval => ("approval", ["", ""]),
        };
        format!("{FOLDER}/{kind}-{}.json", sys::text::digest(details.into_iter().chain([self.subject.as_str()])))
    }
}
