//! The faults that parsers find in files, and hints for mending them.

use std::fmt;

use serde::Serialize;
use sys::{Error, ErrorCode};

/// One thing that is wrong with a file that an agent or a person wrote, with its place. It displays as
/// `file:line: message`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FileFault {
    pub file: String,
    /// The line, counted from 1. `None` if the fault is of the whole file, or its line is not known.
    pub line: Option<usize>,
    /// What is wrong and, where possible, what would be right.
    pub message: String,
}

/// A list of the things that are wrong with one or more files. It is the error type of the parsers, which collect all
/// faults so that the author can mend them at once.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct FileFaults(pub Vec<FileFault>);

impl FileFault {
    /// Makes a fault on `line` of `file`.
    pub fn at(file: &str, line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), ..Self::in_file(file, message) }
    }

    /// Makes a fault of `file` that has no line. A very long message is shortened.
    pub fn in_file(file: &str, message: impl Into<String>) -> Self {
        Self { file: file.to_owned(), line: None, message: sys::text::shorten(&message.into(), 600) }
    }
}

impl FileFaults {
    pub fn push(&mut self, fault: FileFault) {
        self.0.push(fault);
    }

    /// Returns the value of `result`, or adds its faults to this list and returns `None`.
    pub fn ok_or_collect<T>(&mut self, result: Result<T, FileFaults>) -> Option<T> {
        result.map_err(|faults| self.0.extend(faults.0)).ok()
    }

    /// Returns `value` if there is one and this list is empty. Otherwise returns the faults, sorted by file and line,
    /// each once.
    pub fn into_result<T>(mut self, value: Option<T>) -> Result<T, Self> {
        self.0.sort();
        self.0.dedup();
        value.filter(|_| self.0.is_empty()).ok_or(self)
    }

    /// Returns each fault as it is displayed.
    pub fn lines(&self) -> Vec<String> {
        self.0.iter().map(FileFault::to_string).collect()
    }

    /// Turns the faults into one error, whose message lists them.
    pub fn into_error(self, code: ErrorCode) -> Error {
        Error::new(code, self.lines().join("\n"))
    }
}

impl From<FileFault> for FileFaults {
    fn from(fault: FileFault) -> Self {
        Self(vec![fault])
    }
}

impl fmt::Display for FileFault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(formatter, "{}:{line}: {}", self.file, self.message),
            None => write!(formatter, "{}: {}", self.file, self.message),
        }
    }
}

/// Returns a hint for an unknown `word`: the known word that it is probably a typo of, or else a list of all known
/// words.
pub fn did_you_mean<T: AsRef<str>>(word: &str, known: impl IntoIterator<Item = T>) -> String {
    let known: Vec<String> = known.into_iter().map(|name| name.as_ref().to_owned()).collect();
    match nearest(word, &known) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "there is none to choose from".to_owned(),
        None => format!("use one of: {}", known.join(", ")),
    }
}

/// Returns a remark to append to a message if `text` holds a no-break space, which the eye cannot see. Otherwise
/// returns an empty text.
pub(crate) fn no_break_space_hint(text: &str) -> &'static str {
    if text.contains('\u{a0}') { " (the text holds a no-break space; retype it as a plain one)" } else { "" }
}

/// Returns the known word that is most like `word`, if it is near enough for `word` to be a typo of it. Letter case is
/// ignored.
pub(crate) fn nearest<'a, T: AsRef<str>>(word: &str, known: &'a [T]) -> Option<&'a str> {
    let word = sys::text::shorten(word, 100).to_lowercase();
    let distances =
        known.iter().map(|name| (strsim::osa_distance(&word, &name.as_ref().to_lowercase()), name.as_ref()));
    distances.filter(|(distance, name)| *distance <= name.len().div_ceil(4)).min().map(|(_, name)| name)
}
