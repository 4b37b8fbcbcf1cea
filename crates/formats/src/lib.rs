//! Parsers for the files that agents and people write for lyx, one for each format. `specs/` describes the formats.
//!
//! A parser reports every fault that it can find, each as a [`FileFault`] with its file, its line and what would be
//! right.
//!
//! - Written by agents: the [`discussion`], the [`plan`], a judge's [`Verdict`], an [`AgentReport`], a
//!   [`RecipeProposal`], and a local model's [`answer`].
//! - Written by people: an [`entry`] of the board, a list of tasks to [`import`], a [`concept`] and a [`contract`].
//! - Shared by the parsers: [`yaml`], `markdown` and `fault`.
//! - For any text: [`references()`] finds links and tracker keys, and [`secrets`] finds credentials.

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

pub use fault::{FileFault, FileFaults, did_you_mean};
pub use plan::repository_path;
pub use references::{ExternalReference, ExternalReferenceKind, references};
pub use report::{AgentReport, ReportStatus};
pub use route::RecipeProposal;
pub use verdict::{ReviewFinding, ReviewSeverity, TestWaiver, Verdict};

/// Decodes the content of `file` as text, or returns a fault which says that it is not text.
pub fn text_of(file: &str, bytes: &[u8]) -> Result<String, FileFaults> {
    sys::text::decode(bytes).ok_or_else(|| FileFault::in_file(file, "is not UTF-8 text; save it as UTF-8").into())
}
