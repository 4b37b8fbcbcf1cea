//! What is stored about a task: what its operator asked for, and each step that its run has taken.
//!
//! - A [`Task`] is an intent with its [`Flags`], and the [`Rules`] that the settings gave it.
//! - A [`Step`] records one thing that was done, by an agent, by lyx or by a person (an [`Verb`]).
//!   [`weft`] reads those, and [`reports_in`] what the agents have said of their work.
//! - A [`Revision`] names the task's change, which is what verdicts and approvals are about.
//! - [`Requests`] are what other processes leave for a task's driver.
//! - A task that has not begun is an entry of [`board_of`]. It gets more flags from a [`Memory`] or [`Orders`].

mod board_entry;
mod definition;
mod drain_state;
mod flags;
mod fleet_orders;
mod operator;
mod operator_action;
mod reports;
mod requests;
mod revision;
mod rules;
mod step;
pub mod weft;

pub use board_entry::{board_of, flags_from_a_drain, flags_of};
pub use definition::{Task, as_command, wants_no_tests};
pub use drain_state::{Memory, Purse};
pub use flags::{Flags, Mode};
pub use fleet_orders::Orders;
pub use operator::{not_for_agents, require_operator};
pub use operator_action::{News, Verb};
pub use reports::{Caveats, reports_in};
pub use requests::Requests;
pub use revision::{Content, Revision};
pub use rules::{Gating, Limits, Rules, Small, Style};
pub use step::{Action, AgentStep, AttemptRecord, AttemptResult, LaneEvent, Step, StepId, tries_in};
