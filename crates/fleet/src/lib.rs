//! Runs a board's tasks on many machines, with the Temporal workflow service deciding which worker tries each task
//! next.
//!
//! A *turn* is one worker's go at a task, which lasts until the task is done or stops. A *cue* tells a task's workflow
//! that the task can have a turn. Which tasks are due, and what a turn does, is in `scheduler::fleet`, which knows
//! nothing of Temporal. This crate is empty without its feature `temporal`.
//!
//! - `client` has the [`FleetClient`], through which a person starts, shows and stops a drain.
//! - `worker` has the [`FleetWorker`], the process that runs the workflows and activities below.
//! - `board_workflow` is the one workflow of the board. Its activity watches the board, and cues the tasks.
//! - `task_workflow` is the workflow of one task, and `turn` is the activity that takes a turn at that task.
//! - `connection` is the connection to Temporal, and `heartbeats` keeps a long activity alive.
//! - [`dev`] starts a whole fleet on one machine, for trying it out.
#![cfg(feature = "temporal")]

mod board_workflow;
mod client;
mod connection;
pub mod dev;
mod heartbeats;
mod task_workflow;
mod turn;
mod worker;

pub use client::{FleetClient, FleetOverview, FleetTask};
pub use task_workflow::TaskWorkflowPhase;
pub use worker::FleetWorker;
