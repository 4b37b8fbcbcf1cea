//! How tasks stand and what they have done, read from their records. Nothing here needs a driver or changes a task.
//!
//! - [`Status`] is the one view of a task. It has the task's `obligations`, and the steps that are `in_flight`.
//! - [`history`] is what a run has done, [`cost`] what that has cost, and [`agents`] those that are at work now.
//! - An [`Agenda`] lists all tasks of a hub, with those that wait on the board.

pub mod agents;
pub mod cost;
pub mod history;
mod in_flight;
mod list;
mod obligations;
mod task_status;

pub use in_flight::{LaneStatus, OpenStep, open_attempts};
pub use list::{Agenda, Item, Listing, Stage};
pub use obligations::{Account, Met, Proof, Standing, subject_at};
pub use task_status::{PullLink, Status, TaskState, require_not_by_hand, wrong_state};
