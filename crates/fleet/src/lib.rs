//! The fleet: Temporal places, retries and cancels the turns of `scheduler::fleet`.
//!
//! - `server` is the connection to Temporal, and `heartbeats` keeps a long activity alive.
//! - `task` is the workflow of one task, and `turn` its activity. `lookout` is the workflow of the board, which cues
//!   the others.
//! - A [`Worker`] runs both, and their activities.
//! - A [`Bridge`] is a person's connection: it starts, shows and stops a drain. [`dev`] is a fleet on one machine.
#![cfg(feature = "temporal")]

mod bridge;
pub mod dev;
mod heartbeats;
mod lookout;
mod server;
mod task;
mod turn;
mod worker;

pub use bridge::{Bridge, Overview, Placed};
pub use task::Phase;
pub use worker::Worker;
