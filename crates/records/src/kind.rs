//! The words that records are described in.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray, VariantNames};
use sys::{Code, Error};

/// A record's name, which is that of its file.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Id(String);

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
pub enum Kind {
    #[default]
    Requirement,
    Spec,
    Pattern,
    TestSpec,
    Finding,
    Hypothesis,
    Methodology,
    Rule,
    Contract,
    /// Any other type of OKF, such as a metric or a table.
    Concept,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    /// Nobody has accepted it yet.
    #[default]
    Draft,
    Pending,
    InProgress,
    Implemented,
    Verified,
    Proposed,
    Approved,
    Testing,
    Confirmed,
    /// Of a contract that was read off the code, and that nobody has reviewed.
    Inferred,
    Refined,
    Falsified,
    Adopted,
    Active,
    Deprecated,
    Superseded,
    Archived,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Relation {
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

impl Id {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The ids that a record of this kind and `seed` may have, the first choice first.
    pub(crate) fn candidates(kind: Kind, seed: &str) -> impl Iterator<Item = Self> + use<> {
        let digits = sys::text::sha256(seed);
        (8..=40).step_by(2).map(move |length| Self(format!("{}-{digits:.length$}", kind.prefix())))
    }
}

impl FromStr for Id {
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
        Err(Error::new(Code::BadInput, message).hint("lyx record list"))
    }
}

impl TryFrom<String> for Id {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl Kind {
    /// The one that a person has typed, in any case, or that is an OKF type.
    pub fn named(text: &str) -> Option<Self> {
        match text.trim().to_lowercase().replace(['-', ' '], "_").as_str() {
            "specification" => Some(Self::Spec),
            "process_rule" => Some(Self::Rule),
            "testspec" => Some(Self::TestSpec),
            name => name.parse().ok(),
        }
    }

    /// Its `type` in OKF.
    pub fn title(self) -> &'static str {
        self.words()[0]
    }

    pub(crate) fn prefix(self) -> &'static str {
        self.words()[1]
    }

    /// Its folder in a bundle.
    pub(crate) fn folder(self) -> String {
        self.to_string().replace('_', "-")
    }

    fn words(self) -> [&'static str; 2] {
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

    /// Its own states, the first being that of a new one. Any record can also be a draft, superseded or archived.
    pub fn states(self) -> &'static [State] {
        use State::*;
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

    pub fn first_state(self) -> State {
        self.states()[0]
    }

    pub fn can_be(self, state: State) -> bool {
        self.states().contains(&state) || matches!(state, State::Draft | State::Superseded | State::Archived)
    }
}

impl State {
    /// Whether agents are held to a record in it.
    pub fn is_in_force(self) -> bool {
        self.in_okf() == "stable"
    }

    pub(crate) fn in_okf(self) -> &'static str {
        match self {
            Self::Draft => "draft",
            Self::Falsified | Self::Deprecated | Self::Superseded | Self::Archived => "deprecated",
            _ => "stable",
        }
    }
}

impl Relation {
    /// Whether the record that is linked to is upstream, so that a change in it is drift.
    pub fn leads_upstream(self) -> bool {
        matches!(self, Self::Implements | Self::Refines | Self::DerivedFrom | Self::DependsOn | Self::Validates)
    }

    /// What a link between these kinds most likely means.
    pub fn between(from: Kind, to: Kind) -> Self {
        match (from, to) {
            (Kind::Spec, Kind::Requirement | Kind::Pattern) => Self::Implements,
            (Kind::TestSpec, _) => Self::Validates,
            (Kind::Finding, _) => Self::Supports,
            _ => Self::DerivedFrom,
        }
    }
}
