//! Landing a task on its parent branch.
//!
//! Under one lock for each parent, [`Landing::land`] merges the parent into the task, verifies that tree in a
//! worktree where no agent works, commits it there, and moves the parent by compare-and-swap.

mod by_hand;
mod deliver;
mod land;
mod merge;
mod obstacle;
mod parent;
mod state;
mod upstream;

pub use by_hand::HandMerge;
pub use land::{Landing, Menders, Mode};
pub use merge::{catch_up, recover_merge};
pub use state::{Landed, State};
