//! Runs one step of an agent: renders its prompt, starts and watches the agent, and reads the files that it writes.
//!
//! An agent reads a prompt, which a [`StencilSet`] renders from a [`Brief`], and answers in files, which
//! [`ExpectedOutputs`] inspects. Each [`Attempt`] at a step runs under a *keeper*: a detached process that owns the
//! agent's terminal, deadline and exit status, so that the step outlives the process that asked for it.
//!
//! What an agent is asked, and what it answers:
//! - `role` lists what an agent can be asked to do, and `brief` holds the facts of one step.
//! - `stencil` renders the prompt, and `outbox` reads and checks the agent's outputs.
//!
//! Who answers, and at what cost:
//! - `client` has the `AgentClient` trait, a file for each client (such as Claude Code), and the registry of them.
//! - `model` parses the names of engines and models, and `model_selection` picks the model for a step.
//! - `engine` finds the program or server behind an engine's name. `local_server` talks to a local model's server.
//! - `proven` remembers which versions of the clients have completed a step on this machine.
//! - `money` counts tokens and prices them, and `limit` says which models a usage limit holds up. `meter` shares
//!   spending and usage limits among the tasks of a hub.
//!
//! One attempt:
//! - `attempt` is its scratch folder. `orders`, `progress`, `ending` and `left_files` are files in that folder.
//! - `launch` starts its keeper, and `attempt_control` waits for the keeper, sends it requests, or stops it.
//! - [`keeper`] is the keeper's process. It follows a client's `session` through hooks and logs.
//! - Three engines have no client: [`local`], `manual`, and `command`, whose needs in a sandbox are in
//!   `command_access`.

mod attempt;
mod attempt_control;
mod brief;
mod client;
mod command_access;
mod ending;
mod engine;
pub mod keeper;
mod launch;
mod left_files;
mod limit;
pub mod local;
mod local_server;
mod manual;
mod meter;
mod model;
mod model_selection;
mod money;
mod orders;
mod outbox;
mod progress;
mod proven;
mod role;
mod session;
mod stencil;

pub use attempt::Attempt;
pub use brief::{Brief, BriefCard, BriefFile};
pub use client::{ClientName, SessionContinuation, register_client_footprints};
pub use ending::{AttemptEnding, AttemptOutcome, AttemptStatus};
pub use engine::{AgentEngine, AgentRunSettings};
pub use launch::{AgentEnvironment, Shuttle};
pub use limit::{LimitKind, UsageLimit};
pub use local_server::LocalModelServer;
pub use meter::{Meter, MeterSnapshot};
pub use model::{AgentEngineName, ModelChoice, ModelSpec, PartialModelSpec};
pub use model_selection::{ModelScope, ModelSelection};
pub use money::{Dollars, ModelPrice, PriceList, TokenUsage, TokensByModel};
pub use orders::{AttemptAllowance, AttemptParameters};
pub use outbox::{ExpectedOutputs, OutboxInspection, PlanProgress, conflict_marker, unresolved_conflicts};
pub use proven::ClientVersion;
pub use role::{AgentOutput, ReviewSubject, Role, TaskDocument};
pub use stencil::{RenderedPrompt, StencilSet};
