//! What a task has used of its caps.

use serde::{Deserialize, Serialize};
use shuttle::{Ending, Outcome, Tokens};

/// The agent attempts, time and tokens that count against a task's caps.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Spent {
    pub attempts: u32,
    pub seconds: f64,
    pub tokens: Tokens,
}

impl Spent {
    pub fn add(&mut self, outcome: &Outcome) {
        self.attempts += u32::from(!matches!(outcome.ending, Ending::Limited { .. }));
        self.seconds += outcome.seconds;
        self.tokens = [&self.tokens, &outcome.tokens].into_iter().sum();
    }
}
