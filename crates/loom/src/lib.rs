//! A task's run, from its intent to its landing, and all that is done to one or read of one.
//!
//! - `run`: [`prepare`] checks all that can be checked, and makes or finds the task. [`drive`] then has shed walk its
//!   [`Recipe`], and `rows` does each row's work through the gateway.
//! - `steering` is what a person can do to a task, and `reading` what they can know of it, [`Status`] first.
//!   [`view`] builds the console, the web view and the report on those.
//! - `hub` is all that concerns a whole hub, and [`agenda`] its tasks in order: the board, the drain and the fleet.
//! - [`replay`] runs a task again, in a `stand_in` for its pair. [`solo`] works on a checkout that has no hub.
//! - [`config`] and [`recipe`] read what operators write.

pub mod agenda;
pub mod config;
mod hub;
mod reading;
pub mod recipe;
mod replay;
mod rows;
mod run;
pub mod solo;
mod stand_in;
mod steering;
pub mod view;

pub use hub::furniture::{StencilInfo, adopt, stencil_list};
pub use hub::{content, forge, furniture, knowledge, merging, removal, schema, topology, verification};
pub use reading::in_flight::{LaneStatus, OpenStep};
pub use reading::status::{PullLink, Status, TaskState};
pub use reading::{cost, history};
pub use recipe::Recipe;
pub use replay::{Difference, Replayed, replay};
pub use run::flags::Flags;
pub use run::held::Held;
pub use run::live::{Observer, Reach, drive};
pub use run::obligations::{Met, Proof, Standing};
pub use run::prepare::{Request, prepare};
pub use run::require_run;
pub use steering::{agents, approval, batches, deed, operate, steer};
