//! `orders.json`, which tells a keeper what to run and within which limits.

use std::path::PathBuf;
use std::time::Duration;

use reed::TerminalHost;
use serde::{Deserialize, Serialize};
use sys::stored::Stored;

use crate::{AgentEngine, Dollars, ExpectedOutputs, Meter, ModelSpec, PriceList, SessionContinuation};

/// All that a keeper needs in order to run one attempt, as stored in `orders.json`. With it, the keeper depends on no
/// config and on no living driver.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct KeeperOrders {
    pub job: AttemptParameters,
    pub engine: AgentEngine,
    pub host: TerminalHost,
    /// How long the agent may work.
    pub timeout: Duration,
    /// How long a client may do nothing before it is nudged, and again before it is ended.
    pub silence: Duration,
    /// How long a question waits for its answer in the live session; `None` if nobody is there to ask.
    pub answer: Option<Duration>,
    pub allowance: AttemptAllowance,
    pub meter: Meter,
    pub worktree: PathBuf,
    /// The worktree, or the folder in it where the task works.
    pub workdir: PathBuf,
    /// Files outside the worktree that the agent may read.
    pub inputs: Vec<PathBuf>,
    /// How to confine the agent. It is `None` in the orders of a keeper that release 0.1.0 has started.
    #[serde(default)]
    pub enclosing: Option<ConfinementOrders>,
}

/// The part of a keeper's orders from which it makes its agent's sandbox and git directory.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ConfinementOrders {
    pub boundary: confine::SecurityBoundary,
    /// The folders that the agent may write besides its worktree and its outbox.
    pub written: Vec<PathBuf>,
    /// Whether the task's text is a stranger's, as an issue's is.
    pub reads_strangers_text: bool,
    pub may_commit: bool,
}

impl Stored for KeeperOrders {
    const VERSION: u32 = 1;
}

/// The choices that a caller makes for one attempt: the model, the expected outputs, and the session to start from.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AttemptParameters {
    pub spec: ModelSpec,
    pub expectation: ExpectedOutputs,
    /// How often complaints may go back into the live session.
    pub complaints_allowed: u32,
    pub continuation: Option<SessionContinuation>,
    /// How many attempts in a row have met a usage limit. Each one doubles the backoff.
    pub limits_met: u32,
    /// How many attempts in a row have met a refusal that lyx does not recognise.
    #[serde(default)]
    pub unrecognised_refusals: u32,
    /// Whether the step has another model to turn to after this one.
    #[serde(default)]
    pub has_fallback: bool,
    /// A lock that the caller holds, if no other process could adopt the attempt. The keeper stops the attempt once
    /// that lock is free.
    pub tether: Option<PathBuf>,
    /// The hook that tells the agent of the records about a file that it is about to edit.
    #[serde(default)]
    pub reminder: Option<records::hook::RecordEditHook>,
    /// Whether the agent gets the tools of `lyx mcp`, if its client can take them.
    #[serde(default)]
    pub has_tools: bool,
}

/// The time and money that one attempt may use before it reaches a cap, with the prices by which its tokens count.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AttemptAllowance {
    pub time: Duration,
    pub spend: Dollars,
    /// The cap on what all attempts on the meter together spend in 24 hours.
    pub daily: Dollars,
    pub prices: PriceList,
    /// How long to wait out a limit whose end the provider does not name.
    pub backoff: Duration,
}
