use evidence::{RiskAssessment, TestingStatus};
use serde::{Deserialize, Serialize};
use sys::clock::Timestamp;
use sys::stored::Stored;

use crate::{Flags, Rules};

/// `task.json`: what the operator asked for. No agent can change it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub intent: String,
    /// What `loom amend` has added to the intent.
    pub amendments: Vec<String>,
    pub created: Timestamp,
    /// Who made it, as git names them.
    pub owner: String,
    /// Whoever has forked it, or a task that it comes from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forked_by: Vec<String>,
    pub flags: Flags,
    /// The gate, as typed, set or inferred. Without one, only an approval lets the change land.
    pub verify: Option<String>,
    pub rules: Rules,
    /// The commit's message, once a person has begun to land the task with `fabric merge`.
    pub by_hand: Option<String>,
}

impl Stored for Task {
    const VERSION: u32 = 2;
    const OLDEST_VERSION: u32 = 2;
}

impl Task {
    pub const PATH: &str = "task.json";

    pub fn new(intent: &str, flags: Flags, verify: Option<String>, rules: Rules, owner: String) -> Self {
        let intent = intent.to_owned();
        let created = sys::clock::now();

        Self {
            intent,
            amendments: Vec::new(),
            created,
            owner,
            forked_by: Vec::new(),
            flags,
            verify,
            rules,
            by_hand: None,
        }
    }

    /// By the flags alone.
    pub fn stakes(&self) -> RiskAssessment {
        RiskAssessment {
            risk: self.flags.risk.unwrap_or_default(),
            kind: self.flags.kind.unwrap_or_default(),
            security: self.flags.security == Some(true),
            testing: match (&self.verify, self.test_command()) {
                (None, _) => TestingStatus::NoVerifyCommand,
                (_, None) => TestingStatus::Unwanted,
                _ => TestingStatus::ByVerifyCommand,
            },
            ..RiskAssessment::default()
        }
    }

    /// The verify command, unless that is `true`, by which the operator says that no tests are wanted.
    pub fn test_command(&self) -> Option<&str> {
        self.verify.as_deref().filter(|command| !wants_no_tests(command))
    }

    pub fn owners(&self) -> impl Iterator<Item = &str> {
        [&self.owner].into_iter().chain(&self.forked_by).map(String::as_str)
    }

    pub fn whole_intent(&self) -> String {
        let added = self.amendments.iter().map(|text| format!("\n\nAdded later: {text}"));
        added.fold(self.intent.clone(), |intent, added| intent + &added)
    }

    /// The task with these flags given again.
    pub fn updated(&self, new: &Flags) -> Self {
        let verify = new.verify.as_deref().map_or(self.verify.clone(), as_command);
        Self { verify, flags: new.clone().over(self.flags.clone()), ..self.clone() }
    }
}

/// A blank command would pass on anything, so it means that there is none.
pub fn as_command(text: &str) -> Option<String> {
    (!text.trim().is_empty()).then(|| text.to_owned())
}

pub fn wants_no_tests(command: &str) -> bool {
    command.trim() == "true"
}
