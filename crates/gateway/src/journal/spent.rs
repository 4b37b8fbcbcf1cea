//! What a task has used of its caps.

use serde::{Deserialize, Serialize};
use shuttle::{AttemptEnding, AttemptOutcome, TokensByModel};

/// The agent attempts, time and tokens that count against a task's caps.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Spent {
    pub attempts: u32,
    pub seconds: f64,
    pub tokens: TokensByModel,
}

impl Spent {
    pub fn add(&mut self, outcome: &AttemptOutcome) {
        self.attempts += u32::from(!matches!(outcome.ending, AttemptEnding::Limited { .. }));
        self.seconds += outcome.seconds;
        self.tokens = [&self.tokens, &outcome.tokens].into_iter().sum();
    }
}
