//! One agent step. (A shuttle carries one thread across the loom.)
//!
//! An agent reads a prompt, rendered by [`Stencils`] from a [`Brief`], and answers in files, which an
//! [`Expectation`] inspects. Each [`Attempt`] runs under a detached *keeper* process, which owns the agent's
//! terminal, deadline and exit status, so that the step outlives whoever asked for it.

mod attempt;
mod claude;
mod ending;
mod engine;
pub mod keeper;
mod manual;
mod outbox;
mod role;
mod stencil;

pub use attempt::{Attempt, Finish, Shuttle};
pub use ending::{Ending, Outcome, Usage};
pub use engine::{Engine, EngineName, Settings};
pub use outbox::{Expectation, Footing, Inspection, conflict_marker, unresolved};
pub use role::{Document, Output, Role};
pub use stencil::{Brief, CardText, Prompt, Stencils};
