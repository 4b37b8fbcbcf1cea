//! What a task's record says: its [`status`], its [`history`] and its [`cost`]. Nothing here writes.

pub mod cost;
pub mod history;
pub mod in_flight;
pub mod status;
