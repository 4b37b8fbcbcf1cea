//! The one way through which a run acts on the world.
//!
//! Every agent step, merge and landing has a stable id, and goes in three moves: record the intent and spend the
//! budget, act, record the result. A row that is entered again asks for the same id, and is answered from the
//! [`Record`]. So rows are plain loops over their saved state, and none of them handles a crash.
//!
//! - A driver owns a [`RunState`], and lends its rows a [`Gateway`] on it. `terms` and `services` are what it is given.
//! - `record` and `journal` are what is stored. Their fields are private, and change through named methods.
//! - An agent step is an [`Assignment`]. `agent` sees it from its prompt to the record of its result.
//! - `commands` runs the set-up commands, lyx's own checks and the repository's hooks.
//! - `edits` takes in a person's changes, and `conflicts` keeps conflict markers from landing.
//! - `lanes` runs several batches at once, each with a gateway of its own. `trial` tries edits in a spare worktree.

mod agent;
mod assignment;
mod commands;
mod conflicts;
mod edits;
mod gateway;
mod journal;
mod lane_state;
mod lanes;
mod record;
mod services;
mod terms;
mod trial;

pub use assignment::{Answer, Assignment, GaveUp, PreparedStep};
pub use commands::{CheckWork, FailedSetUp, set_up_fails};
pub use gateway::{Gateway, RunState};
pub use journal::{Journal, Spent, Strand, WorkState};
pub use record::{Record, RecordWriter};
pub use services::{Agents, BriefEnricher, Control, Enrichment, Launch, Need, Services, StepScene, Turn};
pub use terms::{Custody, Terms};
