//! What a keeper is told.

use std::path::PathBuf;
use std::time::Duration;

use reed::TerminalHost;
use serde::{Deserialize, Serialize};
use sys::stored::Stored;

use crate::{Dollars, Engine, Expectation, Meter, Prices, Spec};

/// `orders.json`: all that a keeper needs, so that it depends on no config and on no living driver.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub job: Job,
    pub engine: Engine,
    pub host: TerminalHost,
    pub timeout: Duration,
    pub silence: Duration,
    /// How long a question waits for its answer in the live session; `None` if nobody is there to ask.
    pub answer: Option<Duration>,
    pub allowance: Allowance,
    pub meter: Meter,
    pub worktree: PathBuf,
    /// The worktree, or the folder in it where the task works.
    pub workdir: PathBuf,
    /// Files outside the worktree that the agent may read.
    pub inputs: Vec<PathBuf>,
    /// `None` in the orders of a keeper that release 0.1.0 has started.
    #[serde(default)]
    pub enclosing: Option<Enclosing>,
}

/// What a keeper needs in order to make its agent's enclosure.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Enclosing {
    pub boundary: confine::SecurityBoundary,
    /// The folders that the agent may write besides its worktree and its outbox.
    pub written: Vec<PathBuf>,
    pub reads_strangers_text: bool,
    pub may_commit: bool,
}

impl Stored for Orders {
    const VERSION: u32 = 1;
}

/// What is particular to one attempt.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub spec: Spec,
    pub expectation: Expectation,
    /// How often complaints may go back into the live session.
    pub complaints_allowed: u32,
    pub continuation: Option<Continuation>,
    /// How many attempts in a row have met a usage limit.
    pub limits_met: u32,
    /// A lock of the caller's, if nobody could adopt the attempt. It ends when that is free.
    pub tether: Option<PathBuf>,
    /// Tells the agent of the records about a file that it is about to edit.
    #[serde(default)]
    pub reminder: Option<records::hook::RecordEditHook>,
    /// Whether a client that can is given `lyx mcp`.
    #[serde(default)]
    pub has_tools: bool,
}

/// An earlier conversation to start from. If the client no longer has it, the attempt starts cold.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Continuation {
    pub session: String,
    /// Work on a copy, where the client can make one.
    pub forks: bool,
}

/// What the caps leave for an attempt.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Allowance {
    pub time: Duration,
    pub spend: Dollars,
    /// For all attempts on the meter together.
    pub daily: Dollars,
    pub prices: Prices,
    /// How long to wait out a limit whose end the provider does not name.
    pub backoff: Duration,
}
