//! Names for what is judged or approved: a change to the code, or a set of documents.

use std::fmt;
use std::str::FromStr;

use git::{CommitId, TreeId};
use serde::{Deserialize, Serialize};

/// A task's change to the code: the files that it has made of the parent's commit. It is stored as `BASE..TREE`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Revision {
    /// The parent's commit that the task had taken in.
    pub base: CommitId,
    /// The task's files.
    pub tree: TreeId,
}

/// What a verdict or an approval is about. It lapses once the task has other content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Content {
    Code(Revision),
    /// A hash of the documents that were read, which is only ever compared.
    Documents(String),
}

impl Content {
    /// Whether it is this change to the code.
    pub fn is(&self, revision: &Revision) -> bool {
        matches!(self, Self::Code(own) if own == revision)
    }
}

impl FromStr for Revision {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = |(base, tree)| Some(Self { base: CommitId::from_hex(base)?, tree: TreeId::from_hex(tree)? });
        text.split_once("..").and_then(read).ok_or_else(|| format!("`{text}` is not of the form BASE..TREE"))
    }
}

impl TryFrom<String> for Revision {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        text.parse().map_or(Self::Documents(text), Self::Code)
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}..{}", self.base, self.tree)
    }
}

impl fmt::Display for Content {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(revision) => revision.fmt(formatter),
            Self::Documents(hash) => hash.fmt(formatter),
        }
    }
}

impl From<Revision> for String {
    fn from(revision: Revision) -> Self {
        revision.to_string()
    }
}

impl From<Content> for String {
    fn from(content: Content) -> Self {
        content.to_string()
    }
}
