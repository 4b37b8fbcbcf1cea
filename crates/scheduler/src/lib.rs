//! Deciding which of the board's tasks run next, and starting their drivers.
//!
//! - A [`drain`] does so on one machine, until no task can go on.
//! - [`fleet`] is the same policy for many workers. It knows nothing of Temporal, which only carries its decisions.
//! - Both `start` a task in one way, and hold tasks back behind a `shared_fault`.

pub mod drain;
pub mod fleet;
mod shared_fault;
mod start;
