//! Finds the definitions in a source file, and hashes code so that comments and formatting do not change the hash.
//!
//! - `outline` has [`FileOutline`], the symbols and fingerprints of one file, which `reader` builds with tree-sitter.
//! - `language` has the grammars, and says which syntax nodes define a symbol. A file in any other language has no
//!   symbols, and is read as its lines.
//! - `layout` says which tokens a formatter may add or drop.
//! - `significant_tokens` reduces a file to the tokens that a compiler acts on.
//! - `entry_points` finds where a file's code begins to run.

mod entry_points;
mod language;
mod layout;
mod outline;
mod reader;
mod significant_tokens;

use std::fmt;

pub use entry_points::{BodyStart, ModuleStart, body_starts, module_start};
pub use language::{LANGUAGES, has_symbols};
pub use outline::{FileOutline, LineRange, Symbol, SymbolLookupError, TokenRun};
pub use significant_tokens::significant_tokens;
use twox_hash::XxHash3_64;

/// A 64-bit hash of a piece of code, by which lyx tells whether that code has changed.
///
/// Records store fingerprints, so the way in which they are made must not change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// Hashes `bytes` exactly as they are.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(XxHash3_64::oneshot(bytes.as_ref()))
    }

    /// Combines fingerprints into one, which depends on their order.
    fn of_all(parts: impl IntoIterator<Item = Self>) -> Self {
        Self::of(parts.into_iter().flat_map(|part| part.0.to_le_bytes()).collect::<Vec<u8>>())
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// Returns a symbol's name as lyx writes it, with dots between its parts: `Cart::total()` becomes `Cart.total`.
pub fn dotted_name(name: &str) -> String {
    name.trim().trim_end_matches("()").replace("::", ".")
}

/// Returns whether two dotted names are the same, or one names a symbol inside the other.
pub fn are_nested(one: &str, other: &str) -> bool {
    let holds =
        |outer: &str, inner: &str| inner.strip_prefix(outer).is_some_and(|it| it.is_empty() || it.starts_with('.'));
    holds(one, other) || holds(other, one)
}
