//! The user interfaces that show a hub's tasks and records: the terminal console, the web view, and the text of
//! reports.
//!
//! They read through [`view_models`] and act through [`steering::view_action`]. Text that more than one of them shows
//! is built once, as a [`StructuredText`].
//!
//! - [`watch`] is the full-screen terminal console, `lyx watch`.
//! - [`web`] is the local web server, `lyx ui`.
//! - [`wording`], [`report`], [`recorded`] and [`contracts`] build the text about tasks, reports, records and
//!   contracts.
//! - `structured_text` defines that text, and lays it out for a terminal, as Markdown and as HTML.
//! - `tone` defines the kinds of emphasis, which each layout turns into its own styles.

pub mod contracts;
pub mod recorded;
pub mod report;
mod structured_text;
mod tone;
pub mod watch;
pub mod web;
pub mod wording;

pub use structured_text::{StructuredText, StyledLine};
pub use tone::Tone;
