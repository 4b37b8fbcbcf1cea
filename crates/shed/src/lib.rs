//! A small state machine that takes a run through the rows (the phases) of its recipe.
//! (A shed is the gap through which a loom's shuttle passes.)
//!
//! Shed walks a [`Graph`] of rows and routes only by each row's `on_done` and `on_stuck`. It knows no git and no
//! agent: a [`WalkHost`] does each row's work and saves the [`Walk`], which is all that a resumed run needs. To
//! *bounce* is to follow `on_stuck`, which each row may do only so often.
//!
//! - `graph` has the rows and their routes, and checks that every run through them ends.
//! - `outcome` has the ways in which a row's work can end or be interrupted.
//! - `walk` has a run's position and history, and the loop that moves it on.

mod graph;
mod outcome;
#[cfg(test)]
mod tests;
mod walk;

pub use graph::{Graph, Row, RowFault, RowField, RowName};
pub use outcome::{Flow, Halt, RowOutcome, Stop};
pub use walk::{RowOutcomeKind, Visit, Walk, WalkHistoryEntry, WalkHost, WalkState};
