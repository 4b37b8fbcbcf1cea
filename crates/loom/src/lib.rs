//! A task's run, from its intent to its landing.
//!
//! [`prepare`] checks all that can be checked and makes or finds the task. [`drive`] then has shed walk the task's
//! [`Recipe`], and does each row's work through the gateway. [`Status`] is the one view of a task, and [`operate`],
//! [`approval`] and [`steer`] hold what a person can do to one. [`forge`] finds the project on GitHub.
//! [`history`] reads its record, and [`replay`] runs it again. [`view`] is what the console, the web view and the
//! report show, and [`deed`] what they can do.
//! [`topology`], [`content`], [`merging`] and [`removal`] are the verbs of `lyx fabric` that must mind a run.
//! [`agents`] reaches a task's terminals, [`batches`] drives its cards by hand, and [`cost`] adds up its tokens.
//! [`solo`] runs one step, one review or one plan on a checkout that has no hub.
//! [`agenda`] lists the hub's tasks and runs its board, and [`furniture`] is what lyx lays out there.

pub mod agenda;
pub mod agents;
pub mod approval;
pub mod batches;
pub mod config;
pub mod content;
pub mod cost;
mod crew;
pub mod deed;
mod driver;
mod flags;
pub mod forge;
pub mod furniture;
mod held;
pub mod history;
mod in_flight;
pub mod knowledge;
pub mod merging;
mod notice;
mod obligations;
pub mod operate;
mod prepare;
pub mod recipe;
pub mod removal;
mod replay;
mod requests;
mod rows;
mod run;
pub mod schema;
pub mod solo;
mod stand_in;
mod status;
pub mod steer;
mod task;
pub mod topology;
mod verb;
pub mod verification;
pub mod view;

pub use driver::{Observer, Reach, drive};
pub use flags::Flags;
pub use furniture::{StencilInfo, adopt, stencil_list};
pub use held::Held;
pub use in_flight::{LaneStatus, OpenStep};
pub use obligations::{Met, Proof, Standing};
pub use prepare::{Request, prepare};
pub use recipe::Recipe;
pub use replay::{Difference, Replayed, replay};
pub use run::require_run;
pub use status::{PullLink, Status, TaskState};
