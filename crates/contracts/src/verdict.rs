//! What a verification says.

use serde::Serialize;
use sys::text::{count, one_line, shorten};
use sys::{Code, Error};

use crate::Name;

/// Of a summary, in characters. An agent reads many of them.
const SUMMARY_LIMIT: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Pass,
    CachedPass,
    Fail,
    /// Its tests have given no answer.
    Error,
}

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub name: Name,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Those that it is or rests on, and that nobody has reviewed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inferred: Vec<Name>,
    /// Whether it is an error that says nothing of the code: a test was skipped, or its runner cannot work here.
    #[serde(skip)]
    pub is_untested: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Verified {
    pub results: Vec<Verdict>,
    /// Why a pass was not kept.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The key of each pass that is kept.
    #[serde(skip)]
    pub keys: Vec<(Name, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum State {
    Verified,
    /// Its tests have not passed as they are now.
    Stale,
    SpecOnly,
    Error,
}

/// How a contract stands, without running a test.
#[derive(Debug, Serialize)]
pub struct Standing {
    pub name: Name,
    pub hash: String,
    pub state: State,
    /// What its key covers; or for an error, what is wrong.
    pub detail: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inferred: Vec<Name>,
    #[serde(skip)]
    pub key: Option<String>,
}

impl Status {
    pub fn is_pass(self) -> bool {
        matches!(self, Self::Pass | Self::CachedPass)
    }
}

impl Verified {
    pub fn failures(&self) -> impl Iterator<Item = &Verdict> {
        self.results.iter().filter(|it| !it.status.is_pass())
    }

    pub fn error(&self) -> Option<Error> {
        let first = self.failures().next()?;
        let message = format!("{} of {} did not pass", self.failures().count(), count(self.results.len(), "contract"));
        Some(
            Error::new(Code::Unverified, message)
                .hint(format!("lyx contract get {}", crate::yard::quoted(first.name.as_str()))),
        )
    }
}

pub(crate) fn summary(text: &str) -> String {
    shorten(&one_line(&lazy_regex::regex!(r"\x1b\[[0-9;]*m").replace_all(text, "")), SUMMARY_LIMIT)
}

/// A line for each, the failures first.
impl std::fmt::Display for Verified {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let passes = self.results.iter().filter(|it| it.status.is_pass());
        self.failures().chain(passes).try_for_each(|Verdict { name, status, summary, .. }| {
            writeln!(
                formatter,
                "{name}: {status}{}",
                summary.as_ref().map(|why| format!(": {why}")).unwrap_or_default()
            )
        })
    }
}
