//! What a task has used of its caps.

use serde::{Deserialize, Serialize};
use shuttle::{AttemptEnding, AttemptOutcome, TokensByModel};

/// The agent attempts, time and tokens that a task has used, which count against its caps.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TaskSpending {
    /// The number of attempts, without those that ended at a usage limit.
    pub attempts: u32,
    /// How long the agents have worked.
    pub seconds: f64,
    pub tokens: TokensByModel,
}

impl TaskSpending {
    /// Adds what an ended attempt has used.
    pub fn add(&mut self, outcome: &AttemptOutcome) {
        self.attempts += u32::from(!matches!(outcome.ending, AttemptEnding::Limited { .. }));
        self.seconds += outcome.seconds;
        self.tokens = [&self.tokens, &outcome.tokens].into_iter().sum();
    }
}
