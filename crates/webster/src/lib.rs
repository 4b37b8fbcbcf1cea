//! From a plan to commits. (A webster is a weaver.)
//!
//! [`Schedule`] is the Batchifier's work: the cards in order, grouped into batches. [`Webster`] has each batch
//! implemented, and records it only when lyx's own checks pass; the first of a bugfix, only when its
//! [`Regression`] test fails. Batches that do not need each other may be done side by side, in lanes.

mod batch;
mod lanes;
mod local;
mod moves;
mod planned_work;
mod progress;
mod regression;
mod run;
mod schedule;
mod work;

pub use moves::{Move, Phase, Standing, call_recovery};

pub use regression::Regression;
pub use schedule::{Batch, Schedule, read_plan};
pub use work::Webster;
