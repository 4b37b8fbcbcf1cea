//! A place in the code, and what was there when a record was tied to it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use symbols::Lines;
use sys::{Code, Error};

/// Written `PATH`, `PATH::SYMBOL` or `PATH:10-20`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Target {
    /// From the repository's top.
    pub path: String,
    pub part: Part,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part {
    /// A whole file, or a folder.
    Whole,
    Symbol(String),
    Lines(Lines),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Anchor {
    pub at: Target,
    /// Of the code. One that a person has written by hand has none until it is confirmed.
    #[serde(default)]
    pub hash: String,
    /// Of the record's words.
    #[serde(default)]
    pub seen: String,
    /// The checkout's at the time. A file that this commit lacks can be the anchor's own, renamed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The row of a snapshot that it was imported from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<Value>,
}

impl Target {
    pub fn whole(path: impl Into<String>) -> Self {
        Self { path: path.into(), part: Part::Whole }
    }

    pub fn at(path: &str, symbol: Option<&str>) -> Self {
        Self { path: path.to_owned(), part: symbol.map_or(Part::Whole, |name| Part::Symbol(symbols::dotted(name))) }
    }

    /// The path as it is typed, and the part.
    pub fn split(text: &str) -> (&str, Part) {
        let lines = || {
            let (path, lines) = text.rsplit_once("#L").or(text.rsplit_once(':'))?;
            Some((path, Part::Lines(Lines::parse(&lines.replace('L', ""))?)))
        };
        let symbol = text.split_once("::").map(|(path, name)| (path, Part::Symbol(symbols::dotted(name))));
        symbol.or_else(lines).unwrap_or((text, Part::Whole))
    }

    pub fn symbol(&self) -> Option<&str> {
        if let Part::Symbol(name) = &self.part { Some(name) } else { None }
    }

    /// Whether a person who types this means `other`: a path means all that is in it, and a symbol may be cut short.
    pub fn names(&self, other: &Self) -> bool {
        match (&self.part, &other.part) {
            (Part::Whole, _) => self.covers(&other.path),
            (Part::Symbol(short), Part::Symbol(whole)) if whole.ends_with(&format!(".{short}")) => {
                self.path == other.path
            }
            _ => self == other,
        }
    }

    /// Whether it is `path`, or a folder above that.
    pub fn covers(&self, path: &str) -> bool {
        is_within(path, &self.path)
    }
}

pub(crate) fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (path, part) = Self::split(text.trim());
        let path = match &part {
            _ if text.contains(char::is_control) => Err("holds a control character"),
            Part::Symbol(name) if name.is_empty() => Err("names no symbol after `::`"),
            _ => formats::repository_path(path),
        };
        let refuse =
            |why| Error::new(Code::BadInput, format!("`{text}` {why}")).hint("give PATH, PATH::SYMBOL or PATH:10-20");
        let target = Self { path: path.map_err(refuse)?, part };
        // An anchor is stored as its text, so the folder `a:3/` would come back as a line of `a`.
        let reads_the_same = Self::split(target.to_string().trim()) == (&target.path, target.part.clone())
            && formats::repository_path(&target.path).as_ref() == Ok(&target.path);
        if reads_the_same { Ok(target) } else { Err(refuse("has a name that an anchor cannot hold")) }
    }
}

impl TryFrom<String> for Target {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.part {
            Part::Whole => write!(formatter, "{}", self.path),
            Part::Symbol(name) => write!(formatter, "{}::{name}", self.path),
            Part::Lines(lines) => write!(formatter, "{}:{lines}", self.path),
        }
    }
}
