//! One agent step. (A shuttle carries one thread across the loom.)
//!
//! An agent reads a prompt, rendered by [`Stencils`] from a [`Brief`], and answers in files, which an
//! [`Expectation`] inspects. [`Casting`] says which model answers. Each [`Attempt`] runs under a detached *keeper*
//! process, which owns the agent's terminal, deadline and exit status, so that the step outlives whoever asked for
//! it. Keepers report spending and usage limits to the hub's [`Meter`].
//!
//! The keeper follows a `session` by what its `client` says; `manual` and [`local`] are the engines that have none.

mod attempt;
mod brief;
mod casting;
mod client;
mod ending;
mod engine;
pub mod keeper;
mod launch;
mod left_files;
pub mod local;
mod manual;
mod meter;
mod model;
mod money;
mod orders;
mod outbox;
mod provider;
mod role;
mod session;
mod stencil;

pub use attempt::{Attempt, Finish};
pub use brief::{Brief, CardText, FileText};
pub use casting::{Casting, Layer};
pub use client::Client;
pub use ending::{Ending, Outcome};
pub use engine::{Engine, Settings};
pub use launch::{Shuttle, Surroundings};
pub use local::Server;
pub use meter::{Limit, Meter, Reading};
pub use model::{Choice, EngineName, Model, Spec};
pub use money::{Dollars, Price, Prices, Tokens, Usage};
pub use orders::{Allowance, Continuation, Job};
pub use outbox::{Expectation, Footing, Inspection, conflict_marker, unresolved};
pub use role::{Document, Output, ReviewSubject, Role};
pub use stencil::{Prompt, Stencils};
