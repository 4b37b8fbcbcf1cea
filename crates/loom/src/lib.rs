//! Runs a task: walks the rows of its recipe, and has each row's engine do that row's work.
//!
//! To follow a task from `lyx run` to its landing, read in this order:
//!
//! 1. `live`: [`drive`] opens the task's run, and sets up its agents.
//! 2. `driver`: recovers from any earlier stop, and then has the crate `shed` walk the recipe, row by row.
//! 3. `engines`: one file for each kind of row. The larger ones call a crate of their own: `webster` implements the
//!    plan, `burler` reviews, and `landing` puts the change on the parent branch.
//!
//! The other modules:
//!
//! - `locked_task`: whoever writes to a task first takes it as a [`LockedTask`].
//! - `run`: the holder then opens its [`WritableRun`], to which people's actions are applied.
//! - `live_agents`: [`LiveAgents`] chooses and starts the agents of a live run. `observer` reports its progress.
//! - `rules` works out what the settings mean for a task, and `forge_access` finds the project on its git host.
//! - `replay`: [`replay()`] runs a task again, in a `scratch_task`, with its weft in place of the agents.

mod driver;
mod engines;
mod forge_access;
mod live;
mod live_agents;
mod locked_task;
mod observer;
mod replay;
mod rules;
mod run;
mod scratch_task;

pub use engines::{AnyRowEngine, Recipe, RecipeRow, landing_only_recipe, plan_fault_for_kind, recipe_in, recipe_of};
pub use forge_access::{ForgeAccess, pull_request_remote};
pub use live::{DriveUntil, drive};
pub use live_agents::{LiveAgents, LiveAgentsContext, UserConnection};
pub use locked_task::{LockedTask, agent_at_work_error};
pub use observer::{RunObserver, Unobserved};
pub use replay::{ReplayDifference, ReplayReport, replay};
pub use rules::{knowledge_of, model_selection_for, rules_for};
pub use run::{RecipeExecution, WritableRun};
pub use scratch_task::ScratchTask;
