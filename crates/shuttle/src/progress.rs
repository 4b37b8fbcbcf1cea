//! `progress.json`, which a keeper keeps up to date while its agent runs.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sys::clock::Timestamp;
use sys::stored::Stored;

use crate::TokensByModel;

/// The state of a running attempt, as its keeper has last written it to `progress.json`. Status views read it, and so
/// does a driver that finds the keeper killed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct AttemptProgress {
    /// The client's id for the session, once that has started.
    pub session: Option<String>,
    pub tokens: TokensByModel,
    /// The question that the agent waits for a person to answer.
    pub question: Option<String>,
    /// When this was written, and how long the agent had worked by then.
    #[serde(default)]
    pub worked: Option<(Timestamp, Duration)>,
}

impl Stored for AttemptProgress {
    const VERSION: u32 = 1;
}
