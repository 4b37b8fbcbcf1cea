//! What a person can do to a task, other than run it.
//!
//! [`operate`] pauses, retries, answers and amends, [`approval`] gives their word on the change, and [`steer`] rewinds,
//! forks and abandons. [`agents`] reaches the terminals, and [`batches`] drives the cards by hand. The views do all
//! that through [`deed`].

pub mod agents;
pub mod approval;
pub mod batches;
pub mod deed;
pub mod operate;
pub mod steer;
