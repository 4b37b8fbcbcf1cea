//! What each role must write, and may change.

use serde::{Deserialize, Serialize};

/// What an agent is asked to be. Each role has a stencil of its name.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    #[default]
    Discuss,
    Plan,
    Judge,
    Round,
    Implement,
    /// Answers one small card in text, as a local model can.
    Write,
    Recover,
    Resolve,
    Master,
    /// Proposes a recipe.
    Route,
    /// Does what a recipe's own row says.
    Agent,
    /// One prompt, outside any task.
    Solo,
}

/// A file, or for a plan a folder, that an agent must write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Output {
    Discussion,
    Plan,
    Verdict,
    Review,
    Report,
    Route,
    Answer,
}

/// An output that the task keeps, and that later steps and people may revise.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Document {
    Discussion,
    Plan,
}

impl Role {
    /// Those that can be given a model of their own.
    pub const CAST: [Self; 9] = [
        Self::Discuss,
        Self::Plan,
        Self::Judge,
        Self::Round,
        Self::Implement,
        Self::Recover,
        Self::Resolve,
        Self::Route,
        Self::Agent,
    ];

    pub fn activity(self) -> &'static str {
        match self {
            Self::Discuss => "discussing",
            Self::Plan => "planning",
            Self::Judge => "judging",
            Self::Round => "mending",
            Self::Implement => "implementing",
            Self::Write => "writing locally",
            Self::Recover => "recovering",
            Self::Resolve => "resolving conflicts",
            Self::Master => "reading the plan",
            Self::Route => "choosing a recipe",
            Self::Agent | Self::Solo => "working",
        }
    }

    /// What the role writes in every step. An overlay round writes its document too.
    pub fn outputs(self) -> Vec<Output> {
        match self {
            Self::Discuss => vec![Output::Discussion],
            Self::Plan => vec![Output::Plan],
            Self::Judge => vec![Output::Verdict],
            Self::Round => vec![Output::Review, Output::Report],
            Self::Implement | Self::Recover | Self::Resolve | Self::Agent => vec![Output::Report],
            Self::Write => vec![Output::Answer],
            Self::Route => vec![Output::Route],
            Self::Master | Self::Solo => vec![],
        }
    }
}

impl Output {
    /// Its name in an outbox.
    pub fn path(self) -> &'static str {
        match self {
            Self::Discussion => "discussion.md",
            Self::Plan => "plan",
            Self::Verdict => "verdict.md",
            Self::Review => "review.md",
            Self::Report => "report.md",
            Self::Route => "route.md",
            Self::Answer => "answer.md",
        }
    }
}

impl Document {
    pub const ALL: [Self; 2] = [Self::Discussion, Self::Plan];

    pub fn output(self) -> Output {
        match self {
            Self::Discussion => Output::Discussion,
            Self::Plan => Output::Plan,
        }
    }

    pub fn writer(self) -> Role {
        match self {
            Self::Discussion => Role::Discuss,
            Self::Plan => Role::Plan,
        }
    }

    /// Its name in the weft, as in an outbox.
    pub fn path(self) -> &'static str {
        self.output().path()
    }

    /// Whether `file` is this document or a part of it.
    pub fn holds(self, file: &str) -> bool {
        std::path::Path::new(file).starts_with(self.path())
    }
}

/// What a review is of: one of the documents, or the code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum ReviewSubject {
    Discussion,
    Plan,
    Code,
}
