//! What concerns a whole hub.
//!
//! - [`topology`], [`content`], [`merging`] and [`removal`] are the verbs of `lyx fabric` that must mind a run.
//! - [`furniture`] is what lyx lays out on the board, with a [`schema`] for each file that editors complete.
//! - [`knowledge`] joins it to its records, [`verification`] to its contracts, and [`forge`] to GitHub.

pub mod content;
pub mod forge;
pub mod furniture;
pub mod knowledge;
pub mod merging;
pub mod removal;
pub mod schema;
mod shipped;
pub mod topology;
pub mod verification;
