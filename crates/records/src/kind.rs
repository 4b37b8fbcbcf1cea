//! The small types that describe a record: its id, its kind, its state, and the relations that its links can have.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray, VariantNames};
use sys::{Error, ErrorCode};

/// The unique name of a record, such as `REQ-1a2b3c4d`. It is also the name of the record's file, without `.md`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RecordId(String);

/// The sort of decision that a record holds, such as a requirement, a spec or a rule. It determines the prefix of the
/// record's id and the states that the record can be in.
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
    Deserialize,
    Display,
    EnumString,
    VariantNames,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RecordKind {
    #[default]
    Requirement,
    /// How a requirement or a pattern is met.
    Spec,
    Pattern,
    /// How another record is tested.
    TestSpec,
    Finding,
    Hypothesis,
    Methodology,
    /// A rule for the work. One without an anchor applies to all code.
    Rule,
    /// What one unit of code promises, with the tests that check it.
    Contract,
    /// Any other type of the Open Knowledge Format (OKF), such as a metric or a table.
    Concept,
}

/// The stage of its lifecycle that a record is in, such as draft, implemented or archived. [`RecordKind::states`] says
/// which states each kind of record can have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RecordState {
    /// Nobody has accepted the record yet.
    #[default]
    Draft,
    /// Work on a requirement has not begun.
    Pending,
    /// Code is tied to a requirement, or to its spec.
    InProgress,
    /// A requirement or a spec is met. lyx sets this when it sees the record's test pass.
    Implemented,
    /// A requirement has been implemented and without drift for some time.
    Verified,
    Proposed,
    Approved,
    Testing,
    Confirmed,
    /// A contract was derived from existing code, and nobody has reviewed it.
    Inferred,
    Refined,
    Falsified,
    Adopted,
    Active,
    Deprecated,
    /// The record has been replaced. This state is final.
    Superseded,
    Archived,
}

/// The meaning of a link from one record to another, read as "this record implements (refines, blocks, ...) that one".
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LinkRelation {
    Implements,
    Refines,
    DerivedFrom,
    DependsOn,
    Validates,
    Supports,
    Contradicts,
    Supersedes,
    Caused,
    Influenced,
    Blocks,
    Fixes,
    Precedes,
    RelatedTo,
}

impl RecordId {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the ids that a new record of this kind may take, in order of preference: the kind's prefix with ever
    /// more digits of the hash of `seed`.
    pub(crate) fn candidates(kind: RecordKind, seed: &str) -> impl Iterator<Item = Self> + use<> {
        let digits = sys::text::sha256(seed);
        (8..=40).step_by(2).map(move |length| Self(format!("{}-{digits:.length$}", kind.prefix())))
    }
}

impl FromStr for RecordId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        let is_reserved = ["index", "log", "readme", "agents"].contains(&text.to_lowercase().as_str());
        if text.len() <= 64
            && text.starts_with(|it: char| it.is_ascii_alphanumeric())
            && text.chars().all(is_allowed)
            && !is_reserved
        {
            return Ok(Self(text.to_owned()));
        }
        let message = format!(
            "`{}` is no record's id, which is up to 64 letters, digits, `-` and `_`",
            sys::text::shorten(text, 80)
        );
        Err(Error::new(ErrorCode::BadInput, message).hint("lyx record list"))
    }
}

impl TryFrom<String> for RecordId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl RecordKind {
    /// Returns the kind that `text` names, as a person types it (in any case) or as an OKF `type`.
    pub fn named(text: &str) -> Option<Self> {
        match text.trim().to_lowercase().replace(['-', ' '], "_").as_str() {
            "specification" => Some(Self::Spec),
            "process_rule" => Some(Self::Rule),
            "testspec" => Some(Self::TestSpec),
            name => name.parse().ok(),
        }
    }

    /// Returns the kind as it is written in the front matter's `type`, such as `Test Spec`.
    pub fn okf_type(self) -> &'static str {
        self.okf_type_and_prefix()[0]
    }

    /// Returns the start of the ids of this kind, such as `REQ`.
    pub(crate) fn prefix(self) -> &'static str {
        self.okf_type_and_prefix()[1]
    }

    /// Returns the folder of an exported bundle that records of this kind go into.
    pub(crate) fn folder(self) -> String {
        self.to_string().replace('_', "-")
    }

    fn okf_type_and_prefix(self) -> [&'static str; 2] {
        match self {
            Self::Requirement => ["Requirement", "REQ"],
            Self::Spec => ["Spec", "SPEC"],
            Self::Pattern => ["Pattern", "PAT"],
            Self::TestSpec => ["Test Spec", "TEST"],
            Self::Finding => ["Finding", "FIND"],
            Self::Hypothesis => ["Hypothesis", "HYP"],
            Self::Methodology => ["Methodology", "METH"],
            Self::Rule => ["Rule", "RULE"],
            Self::Contract => ["Contract", "CTR"],
            Self::Concept => ["Concept", "CON"],
        }
    }

    /// Returns the states that are specific to this kind; a new record starts in the first. Any record can also be a
    /// draft, superseded or archived.
    pub fn states(self) -> &'static [RecordState] {
        use RecordState::*;
        match self {
            Self::Requirement => &[Pending, InProgress, Implemented, Verified],
            Self::Spec => &[Proposed, Approved, Implemented],
            Self::Pattern | Self::TestSpec | Self::Concept => &[Active, Deprecated],
            Self::Finding => &[Proposed, Confirmed, Refined, Falsified],
            Self::Hypothesis => &[Proposed, Testing, Confirmed, Falsified],
            Self::Methodology => &[Proposed, Adopted, Deprecated],
            Self::Rule => &[Active, Proposed, Deprecated],
            Self::Contract => &[Confirmed, Inferred, Deprecated],
        }
    }

    pub fn first_state(self) -> RecordState {
        self.states()[0]
    }

    pub fn can_be(self, state: RecordState) -> bool {
        self.states().contains(&state)
            || matches!(state, RecordState::Draft | RecordState::Superseded | RecordState::Archived)
    }
}

impl RecordState {
    /// Returns whether agents are held to a record in this state. They are, unless it is a draft, falsified,
    /// deprecated, superseded or archived.
    pub fn is_in_force(self) -> bool {
        self.okf_status() == "stable"
    }

    /// Returns the value of OKF's `status` key that stands for this state.
    pub(crate) fn okf_status(self) -> &'static str {
        match self {
            Self::Draft => "draft",
            Self::Falsified | Self::Deprecated | Self::Superseded | Self::Archived => "deprecated",
            _ => "stable",
        }
    }
}

impl LinkRelation {
    /// Returns whether the linking record is based on the linked one, which is then called upstream. A change in an
    /// upstream record is drift.
    pub fn leads_upstream(self) -> bool {
        matches!(self, Self::Implements | Self::Refines | Self::DerivedFrom | Self::DependsOn | Self::Validates)
    }

    /// Returns the most likely relation for a link from a record of kind `from` to one of kind `to`.
    pub fn between(from: RecordKind, to: RecordKind) -> Self {
        match (from, to) {
            (RecordKind::Spec, RecordKind::Requirement | RecordKind::Pattern) => Self::Implements,
            (RecordKind::TestSpec, _) => Self::Validates,
            (RecordKind::Finding, _) => Self::Supports,
            _ => Self::DerivedFrom,
        }
    }
}
