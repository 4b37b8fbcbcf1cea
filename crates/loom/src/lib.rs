//! The driver, which walks a task's recipe, and the engines that do each row's work.
//!
//! - [`drive`] is a live run, and [`replay`] the same run with its record in place of the agents. Both use a `driver`,
//!   which is shed's host: it has one of the `engines` do each row through the gateway, and saves the walk.
//! - Whoever writes to a task has it [`Held`], and opens its [`Run`]. People's actions are applied to that.
//! - A [`Crew`] chooses and starts the agents of a live run. `rules` works out what the settings mean for a task.

mod crew;
mod driver;
mod engines;
mod forge_access;
mod held;
mod live;
mod observer;
mod replay;
mod rules;
mod run;
mod stand_in;

pub use crew::{Audience, Crew, Site};
pub use engines::{AnyEngine, Recipe, RecipeRow, by_hand_recipe, recipe_in, recipe_of, unfit_for};
pub use forge_access::{Access, remote_of};
pub use held::{Held, agent_at_work};
pub use live::{Reach, drive};
pub use observer::Observer;
pub use replay::{Difference, Replayed, replay};
pub use rules::{casting_for, knowledge_of, rules_for};
pub use run::{Course, Run};
pub use stand_in::StandIn;
