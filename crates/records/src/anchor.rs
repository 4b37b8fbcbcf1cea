//! Anchors, which tie a record to a place in the code and remember what was there, and the syntax of such places.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use symbols::LineRange;
use sys::{Error, ErrorCode};

/// A place in the project's code: a file or folder, a symbol in a file, or a range of lines. It is written `PATH`,
/// `PATH::SYMBOL` or `PATH:10-20`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CodeTarget {
    /// The path from the repository's top.
    pub path: String,
    pub part: FilePart,
}

/// The part of a file that a [`CodeTarget`] refers to: all of it, one symbol, or a range of lines.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FilePart {
    /// A whole file, or a folder.
    Whole,
    /// A function, a type or another definition, by its dotted name, such as `Cart.total`.
    Symbol(String),
    Lines(LineRange),
}

/// A tie from a record to a place in the code, with hashes of the code and of the record's wording as they were when
/// last confirmed. If either hash no longer matches, the record has drift.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Anchor {
    pub at: CodeTarget,
    /// The hash of the code. It is empty in an anchor that a person has written by hand, until that is confirmed.
    #[serde(default)]
    pub hash: String,
    /// The record's [`wording_hash`](crate::Record::wording_hash) when the anchor was made or last confirmed.
    #[serde(default)]
    pub seen: String,
    /// The commit that was checked out at that time. A file that this commit lacks may be the anchor's file, renamed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The row of a snapshot that the anchor was imported from, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Value>,
}

impl CodeTarget {
    pub fn whole(path: impl Into<String>) -> Self {
        Self { path: path.into(), part: FilePart::Whole }
    }

    /// Returns the target for `symbol` in `path`, or for the whole path if there is no symbol.
    pub fn at(path: &str, symbol: Option<&str>) -> Self {
        Self {
            path: path.to_owned(),
            part: symbol.map_or(FilePart::Whole, |name| FilePart::Symbol(symbols::dotted_name(name))),
        }
    }

    /// Splits a typed target into its path, which is not checked, and its part.
    pub fn split(text: &str) -> (&str, FilePart) {
        let lines = || {
            let (path, lines) = text.rsplit_once("#L").or(text.rsplit_once(':'))?;
            Some((path, FilePart::Lines(LineRange::parse(&lines.replace('L', ""))?)))
        };
        let symbol = text.split_once("::").map(|(path, name)| (path, FilePart::Symbol(symbols::dotted_name(name))));
        symbol.or_else(lines).unwrap_or((text, FilePart::Whole))
    }

    pub fn symbol(&self) -> Option<&str> {
        if let FilePart::Symbol(name) = &self.part { Some(name) } else { None }
    }

    /// Returns whether a person who types this target means `other`. A path means all that is in it, and a symbol may
    /// lack its leading parts, as `total` for `Cart.total`.
    pub fn selects(&self, other: &Self) -> bool {
        match (&self.part, &other.part) {
            (FilePart::Whole, _) => self.covers(&other.path),
            (FilePart::Symbol(short), FilePart::Symbol(whole)) if whole.ends_with(&format!(".{short}")) => {
                self.path == other.path
            }
            _ => self == other,
        }
    }

    /// Returns whether this target's path is `path`, or a folder above it.
    pub fn covers(&self, path: &str) -> bool {
        is_within(path, &self.path)
    }
}

/// Returns whether `path` is `folder` or lies below it.
pub(crate) fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl FromStr for CodeTarget {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (path, part) = Self::split(text.trim());
        let path = match &part {
            _ if text.contains(char::is_control) => Err("holds a control character"),
            FilePart::Symbol(name) if name.is_empty() => Err("names no symbol after `::`"),
            _ => formats::repository_path(path),
        };
        let refuse = |why| {
            Error::new(ErrorCode::BadInput, format!("`{text}` {why}")).hint("give PATH, PATH::SYMBOL or PATH:10-20")
        };
        let target = Self { path: path.map_err(refuse)?, part };
        // An anchor is stored as its text, so the folder `a:3/` would come back as a line of `a`.
        let reads_the_same = Self::split(target.to_string().trim()) == (&target.path, target.part.clone())
            && formats::repository_path(&target.path).as_ref() == Ok(&target.path);
        if reads_the_same { Ok(target) } else { Err(refuse("has a name that an anchor cannot hold")) }
    }
}

impl TryFrom<String> for CodeTarget {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<CodeTarget> for String {
    fn from(target: CodeTarget) -> Self {
        target.to_string()
    }
}

impl fmt::Display for CodeTarget {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.part {
            FilePart::Whole => write!(formatter, "{}", self.path),
            FilePart::Symbol(name) => write!(formatter, "{}::{name}", self.path),
            FilePart::Lines(lines) => write!(formatter, "{}:{lines}", self.path),
        }
    }
}
