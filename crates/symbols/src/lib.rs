//! The definitions in a source file, and fingerprints of code that comments and formatting do not change.
//!
//! An [`Outline`] is read by tree-sitter. `language` says which nodes define something, and `layout` which of them
//! a formatter may add or drop. A file in any other language has no symbols, and is read as its lines.
//! `entry_points` finds where a file's code begins to run.

mod entry_points;
mod essence;
mod language;
mod layout;
mod outline;
mod reader;

use std::fmt;

pub use entry_points::{BodyStart, ModuleStart, body_starts, module_start};
pub use essence::essence;
pub use language::{LANGUAGES, has_symbols};
pub use outline::{Lines, Outline, Stretch, Symbol, Unfound};
use twox_hash::XxHash3_64;

/// Records store these, so the way in which they are made must not change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(XxHash3_64::oneshot(bytes.as_ref()))
    }

    fn of_all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::of(parts.into_iter().flat_map(|part| part.0.to_le_bytes()).collect::<Vec<u8>>())
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// A symbol's name as lyx writes it, with dots between its parts.
pub fn dotted(name: &str) -> String {
    name.trim().trim_end_matches("()").replace("::", ".")
}

/// Whether one of the two symbols is the other, or a part of it.
pub fn are_nested(one: &str, other: &str) -> bool {
    let holds =
        |outer: &str, inner: &str| inner.strip_prefix(outer).is_some_and(|it| it.is_empty() || it.starts_with('.'));
    holds(one, other) || holds(other, one)
}
