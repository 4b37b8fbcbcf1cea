//! What a person can do to a task or to a hub. The command line, the views and the scheduler all come through here.
//!
//! - `lyx run` is [`prepare`], which refuses all that it can before making anything, and then [`drive`].
//! - [`operate`] pauses, retries, answers and amends. [`approval`] gives a person's word on the change, and [`course`]
//!   rewinds, forks and abandons. [`batches`] drives the cards by hand. The views do all that through [`view_action`].
//! - [`adopt`], [`topology`], [`exchange`], [`merging`] and [`removal`] are the verbs of `lyx fabric`.
//! - [`board_edit`] changes the board, [`issues`] fills it from a git host, and [`board_outcome`] keeps it up to date.
//! - [`record_verbs`] and [`contract_verbs`] join the hub's records and contracts to its settings, checks and tasks.
//! - A [`Notice`] tells a person who is not watching that a task has stopped.

pub mod adopt;
pub mod approval;
pub mod batches;
pub mod board_edit;
pub mod board_outcome;
pub mod contract_verbs;
pub mod course;
mod drive;
pub mod exchange;
pub mod issues;
pub mod merging;
mod notice;
pub mod operate;
mod prepare;
pub mod record_verbs;
pub mod removal;
pub mod topology;
pub mod view_action;

pub use drive::drive;
pub use notice::Notice;
pub use prepare::{Request, prepare};
