//! The phase machine. (A shed is the gap through which a loom's shuttle passes.)
//!
//! Shed walks a [`Graph`] of rows and routes only by each row's `on_done` and `on_stuck`. It knows no git and no
//! agent: a [`Host`] does each row's work and saves the [`Walk`], which is all that a resumed run needs.

mod graph;
mod outcome;
#[cfg(test)]
mod tests;
mod walk;

pub use graph::{Flaw, Graph, Part, Row, RowName};
pub use outcome::{Flow, Halt, Outcome, Stop};
pub use walk::{Entry, Host, Mark, State, Visit, Walk};
