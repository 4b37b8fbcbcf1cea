use serde::{Deserialize, Serialize};
use sys::{Error, ErrorCode};

/// What a row's work came to. Shed routes these.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// Bounces along `on_stuck` with the findings, or else stops for a person.
    Stuck(Stop),
}

/// Why a run stops in the middle of a row. These are never routed: the next run enters the same row again.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Halt {
    Paused,
    /// Something outside the run must happen first.
    Waiting(Stop),
    /// Stuck, in a way that no other row could mend.
    Blocked(Stop),
    Failed(Error),
    /// The work waits for something that goes on in the background. Whoever called it calls it again later, so this
    /// never ends a row; one that did would be a pause.
    Pending,
}

pub type Flow<T> = Result<T, Halt>;

/// What a person, or the next row, is told.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    pub reason: String,
    pub findings: Vec<String>,
    pub hints: Vec<String>,
    /// Set when the cause is an error.
    pub code: Option<ErrorCode>,
    /// Whether renewing the budgets would let the run go on.
    pub is_out_of_budget: bool,
    /// Whether it is for a person to approve or reject the work.
    #[serde(default)]
    pub awaits_approval: bool,
    /// Whether the cause lies in the project or the machine, so that any task like this one would meet it too.
    #[serde(default)]
    pub affects_other_tasks: bool,
    /// Whether the run can go on by itself once its remote is back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_the_remote: bool,
    /// Whether the run was asked to make one move, and has made it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_made_its_move: bool,
}

impl Stop {
    /// The reason, and then the findings.
    pub fn lines(&self) -> Vec<String> {
        [&self.reason].into_iter().chain(&self.findings).cloned().collect()
    }

    pub fn because(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..Self::default() }
    }

    /// A stop that only a renewed budget, or a person's own work, gets past.
    pub fn spent(reason: impl Into<String>) -> Self {
        Self { is_out_of_budget: true, ..Self::because(reason) }
    }

    #[must_use]
    pub fn with(mut self, findings: impl IntoIterator<Item = String>) -> Self {
        self.findings.extend(findings);
        self
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self { hints: error.hints, code: Some(error.code), ..Self::because(error.message) }
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
