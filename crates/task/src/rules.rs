//! The settings that decide a run's course, as the task records them.

use std::collections::BTreeMap;
use std::time::Duration;

use evidence::{ApprovalPolicy, PathPatterns, RiskPathRules};
use serde::{Deserialize, Serialize};
use shed::RowName;
use shuttle::Role;
use sys::text::count;

/// They are taken from the config each time that the task is run, and recorded,
/// so that a replay goes by the ones that held then.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    pub attempts: u32,
    pub setup: Option<String>,
    pub check_timeout: Duration,
    pub webster: Limits,
    pub mends: u32,
    pub gates: Gating,
    /// The texts of the recipes that a `Route` row may choose from, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub choices: BTreeMap<String, String>,
}

/// What the config adds to the flags about what a change owes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Gating {
    pub fast: Option<String>,
    pub reruns: u32,
    pub tests: PathPatterns,
    pub regression: Option<String>,
    pub paths: RiskPathRules,
    pub release: Option<String>,
    pub approval: ApprovalPolicy,
    /// Those by which the code is judged.
    pub rubrics: Vec<String>,
    pub style: Style,
    pub summary: bool,
    /// The commands of the recipe's rows that are gates.
    #[serde(default)]
    pub checks: Vec<String>,
    /// A row that has a person approve the code.
    #[serde(default)]
    pub approval_row: Option<RowName>,
    #[serde(default)]
    pub never_lands: bool,
    /// Whether a pass is audited. It is false only in the terms of steps that release 0.1.0 has recorded.
    #[serde(default)]
    pub is_audited: bool,
    #[serde(default)]
    pub is_probed: bool,
}

/// The `webster` config module.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// How often a failure goes back to the batch's implementer.
    pub handbacks: u32,
    /// How many fresh agents try after that.
    pub recoveries: u32,
    /// How often, in the whole task, cards may go back to the planner.
    pub replans: u32,
    /// The most cards that one implementer is given.
    pub batch: u32,
    /// Whether implementers start as copies of one session that has read the plan.
    pub master: bool,
    /// The most batches that run side by side. It comes from `--lanes`.
    #[serde(default = "one")]
    pub lanes: u32,
    /// Set if a local model gets each small card first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local: Option<Small>,
}

fn one() -> u32 {
    1
}

impl Limits {
    /// Who works on this rung, if anyone still does.
    pub fn role_at(self, rung: u32) -> Option<Role> {
        match rung.checked_sub(self.first_recovery()) {
            None => Some(Role::Implement),
            Some(recovery) => (recovery < self.recoveries).then_some(Role::Recover),
        }
    }

    pub fn first_recovery(self) -> u32 {
        1 + self.handbacks
    }
}

/// What a local model is trusted with.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Small {
    pub files: u32,
    pub lines: u32,
    pub tries: u32,
    /// In tokens, of which the prompt may take half.
    pub context: u32,
}

impl Small {
    pub fn in_words(self) -> String {
        format!("{} and {}", count(self.files as usize, "file"), count(self.lines as usize, "changed line"))
    }
}

/// The shape of what lands.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Style {
    #[default]
    Squash,
    /// A merge commit, whose second parent has the task's own commits.
    Merge,
}
