//! One parser for each file that an agent or a person writes. `specs/` describes the formats.
//!
//! A parser reports every fault that it can find, each with its file, its line and what would be right.
//!
//! - From agents: [`discussion`], [`plan`], [`Verdict`], [`Report`], [`Route`], and a local model's [`answer`].
//! - From people: a board's [`entry`] or [`import`], a [`concept`] and a [`contract`].
//! - Under all of them lie [`yaml`] and `markdown`. [`references`] and [`secrets`] find things in any text.

pub mod answer;
pub mod concept;
pub mod contract;
pub mod discussion;
pub mod entry;
mod fault;
pub mod import;
mod markdown;
pub mod plan;
mod references;
mod report;
mod route;
pub mod secrets;
mod verdict;
pub mod yaml;

pub use fault::{Fault, Faults, did_you_mean};
pub use plan::repository_path;
pub use references::{Reference, ReferenceKind, references};
pub use report::{Report, ReportStatus};
pub use route::Route;
pub use verdict::{Finding, Severity, Verdict, Waiver};

/// Decodes a file, or says why it is not text.
pub fn text_of(file: &str, bytes: &[u8]) -> Result<String, Faults> {
    sys::text::decode(bytes).ok_or_else(|| Fault::in_file(file, "is not UTF-8 text; save it as UTF-8").into())
}
