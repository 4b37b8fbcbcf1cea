//! Three ways to look at a hub: the terminal console, the web view, and the report.
//!
//! They read through [`view_models`] and act through [`steering::view_action`]. What more than one of them says is worded once,
//! in [`wording`], [`report`] and [`recorded`], as a [`Sheet`], which can be laid out for a terminal, as Markdown and as HTML.

pub mod contracts;
pub mod recorded;
pub mod report;
mod sheet;
mod tone;
pub mod watch;
pub mod web;
pub mod wording;

pub use sheet::{Line, Sheet};
pub use tone::Tone;
