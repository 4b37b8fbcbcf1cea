//! Identifiers for what is judged or approved: a change to the code, or a set of documents.

use std::fmt;
use std::str::FromStr;

use git::{CommitId, TreeId};
use serde::{Deserialize, Serialize};

/// The identifier of one version of a task's change to the code: the commit that it builds on, and the tree of files
/// that results. It is stored as `BASE..TREE`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CodeRevision {
    /// The commit of the parent branch that the change builds on.
    pub base: CommitId,
    /// The project's files with the change applied.
    pub tree: TreeId,
}

/// The identifier of the exact code or documents that a verdict or an approval is about. The verdict or approval lapses
/// once the task has other content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum ReviewedContent {
    /// One version of the task's change to the code.
    Code(CodeRevision),
    /// A hash of the documents that were read. It is only ever compared with another.
    Documents(String),
}

impl ReviewedContent {
    /// Returns whether the content is this version of the change to the code.
    pub fn is_revision(&self, revision: &CodeRevision) -> bool {
        matches!(self, Self::Code(own) if own == revision)
    }
}

impl FromStr for CodeRevision {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = |(base, tree)| Some(Self { base: CommitId::from_hex(base)?, tree: TreeId::from_hex(tree)? });
        text.split_once("..").and_then(read).ok_or_else(|| format!("`{text}` is not of the form BASE..TREE"))
    }
}

impl TryFrom<String> for CodeRevision {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<String> for ReviewedContent {
    fn from(text: String) -> Self {
        text.parse().map_or(Self::Documents(text), Self::Code)
    }
}

impl fmt::Display for CodeRevision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}..{}", self.base, self.tree)
    }
}

impl fmt::Display for ReviewedContent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(revision) => revision.fmt(formatter),
            Self::Documents(hash) => hash.fmt(formatter),
        }
    }
}

impl From<CodeRevision> for String {
    fn from(revision: CodeRevision) -> Self {
        revision.to_string()
    }
}

impl From<ReviewedContent> for String {
    fn from(content: ReviewedContent) -> Self {
        content.to_string()
    }
}
