//! The one way through which a run acts on the world.
//!
//! Every agent step, merge and landing has a stable [`StepId`], and goes in three moves: record the intent and
//! spend the budget, act, record the result. A row that is entered again asks for the same id, and is answered
//! from the [`Record`]. So rows are plain loops over their saved state, and none of them handles a crash.
//!
//! - An agent step is an `assignment`. `ask` takes it up to the agent's start, from a `continuation` and with what
//!   `recall` and `radius` add to its prompt, and `settle` from the agent's end.
//! - `set_up` readies a checkout, `check` runs lyx's own checks, and `hooks` deals with the repository's. `remedies`
//!   says what to do when any of those lacks something.
//! - `intake` takes back what an agent has done with git, and holds back what may not enter a commit.
//!   `authorship` tells its changes from a person's, and from what a power cut has torn.
//! - `trial` tries edits apart. `edits` takes in a person's, and `conflicts` keeps markers from landing. `reports`
//!   reads what agents have said of theirs.
//! - `record`, `journal` and `step` are what is stored. `lanes` does all this for several batches at once.

mod ask;
mod assignment;
mod authorship;
mod check;
mod conflicts;
mod continuation;
mod edits;
mod hooks;
mod intake;
mod journal;
mod lanes;
mod radius;
mod recall;
mod record;
mod remedies;

mod set_up;
mod settle;

mod trial;

use std::path::PathBuf;
use std::time::Duration;

use evidence::{ChangeKind, Checker, Patterns};
use fabric::Worktree;
use git::{Branch, CommitId};
use shed::Flow;
use shuttle::{Attempt, Brief, Finish, Job, Role, Spec, Stencils, Surroundings};
use sys::{Interrupt, Result};
use task::StepId;

pub use assignment::{Answer, Assignment, GaveUp};

pub use journal::{Journal, Spent};
pub use lanes::{Lanes, Strand, Turn};
pub use radius::{Contracts, Radius};
pub use record::Record;

pub use set_up::{FailedSetUp, set_up_fails};

pub struct Gateway {
    pub record: Record,
    pub worktree: Worktree,
    pub terms: Terms,
    pub tools: Tools,
    pub lanes: Lanes,
}

/// What the operator asked for.
#[derive(Debug, Clone)]
pub struct Terms {
    pub task: String,
    pub intent: String,
    /// Whether the intent is a stranger's text, as an issue's is.
    pub is_by_a_stranger: bool,
    pub parent: Branch,
    pub verify: Option<String>,
    /// What stands in for `verify` after a batch.
    pub fast: Option<String>,
    /// The `setup` setting. Without one, the commands are inferred.
    pub setup: Option<String>,
    /// Whether a pass is audited, planned work is looked for, and set-up commands are inferred.
    pub is_audited: bool,
    /// Whether the audit includes the probe.
    pub is_probed: bool,
    /// How often a failed check is run again.
    pub reruns: u32,
    pub kind: ChangeKind,
    /// The paths that hold nothing but tests.
    pub tests: Patterns,
    /// Tries at one agent step.
    pub attempts: u32,
    /// Whether a person is there to answer questions.
    pub is_interactive: bool,
    /// The size of a card that a local model can take, in words; empty without one.
    pub small_cards: String,
}

pub struct Tools {
    pub agents: Box<dyn Agents>,
    pub control: Box<dyn Control>,
    /// `None` where nobody reads the prompts.
    pub stencils: Option<Stencils>,
    /// `None` there too, and without a hub.
    pub records: Option<records::Delivery>,
    /// `None` without a hub.
    pub contracts: Option<Contracts>,
    pub checker: Checker,
    pub interrupt: Interrupt,
    /// Machine-local, and holds a folder for each attempt.
    pub scratch: PathBuf,
}

/// Whatever answers agent steps: a client, or the record of an earlier run.
pub trait Agents {
    /// Whether the answers are those of an earlier run, and have crossed the gate then.
    fn are_recorded(&self) -> bool {
        false
    }

    /// Checks that steps can be started.
    fn probe(&self) -> Result<()> {
        Ok(())
    }

    /// Says who is to make the next attempt, or stops at a cap. While it waits out a usage limit, it keeps calling `idle`.
    fn cast(&mut self, need: &Need<'_>, idle: &mut dyn FnMut() -> Flow<()>) -> Flow<Spec>;

    /// Stops at a cap that the agents at work have reached together. `is_paying` says that one of them uses tokens.
    fn require_funds(&self, _spent: &Spent, _is_paying: bool) -> Flow<()> {
        Ok(())
    }

    fn start(&mut self, launch: Launch<'_>) -> Result<()>;

    /// Waits for the end of an attempt, which an earlier process may have started.
    fn finish(&mut self, attempt: &Attempt, role: Role, row: &str, interrupt: &Interrupt) -> Result<Finish>;
}

pub struct Need<'a> {
    pub role: Role,
    pub row: &'a str,
    pub spent: &'a Spent,
    /// How long the step has stood still after each of the limits that it has met in a row.
    pub waits: &'a [Duration],
}

pub struct Launch<'a> {
    pub step: &'a StepId,
    /// Counts every attempt at the step, from 1.
    pub number: usize,
    pub attempt: &'a Attempt,
    pub brief: &'a Brief,
    pub job: Job,
    /// The parent's commit that the task has taken in.
    pub base: CommitId,
    pub spent: &'a Spent,
    pub lane: Option<u32>,
    pub surroundings: Surroundings,
}

/// The driver, as the rows see it.
pub trait Control {
    /// Called before anything is begun, so that the run can take requests and stop.
    fn boundary(&mut self, record: &Record) -> Flow<()>;

    /// Called when an agent's answer is recorded, before its row acts on it. A live run does not pause here.
    fn after_step(&mut self, _: &Record) -> Flow<()> {
        Ok(())
    }

    /// Whether a lane may make this move now. Only a replay, which keeps to the recorded order, ever says no.
    fn grant(&mut self, _: Turn<'_>) -> bool {
        true
    }

    /// Says what the run is doing now.
    fn announce(&self, activity: &str);
}

impl Gateway {
    pub fn boundary(&mut self) -> Flow<()> {
        self.tools.control.boundary(&self.record)
    }

    pub fn announce(&self, activity: &str) {
        let lane = self.lanes.inside().map(|number| format!("lane {number}: ")).unwrap_or_default();
        self.tools.control.announce(&format!("{lane}{activity}"));
    }

    /// The command that runs `words` on this task from any folder of its repository, for hints.
    pub fn command(&self, words: &str) -> String {
        format!("lyx {words} --task {}", self.terms.task)
    }
}
