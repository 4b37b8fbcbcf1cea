//! From a plan to commits. (A webster is a weaver.)
//!
//! [`Schedule`] is the Batchifier's work: the cards in order, grouped into batches. [`Webster`] has each batch
//! implemented, and records it only when lyx's own checks pass.

mod moves;
mod progress;
mod run;
mod schedule;

pub use moves::{Move, Phase, Standing, call_recovery};
pub use progress::Limits;
pub use run::Webster;
pub use schedule::{Batch, Schedule, read_plan};
