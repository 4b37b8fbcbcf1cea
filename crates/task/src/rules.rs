//! The settings that decide how a task runs, in the form in which the task records them.

use std::collections::BTreeMap;
use std::time::Duration;

use evidence::{ApprovalPolicy, PathPatterns, RiskPathRules};
use serde::{Deserialize, Serialize};
use shed::RowName;
use shuttle::Role;
use sys::text::count;

/// The copy of the hub's settings that a task runs with: its budgets, its commands, and what its change needs in order
/// to land. They are taken from the config each time that the task is run, and recorded, so that a replay uses the
/// values that held then.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskRules {
    /// How many tries an agent gets at one step.
    pub attempts: u32,
    /// The command that sets up a worktree. Without one, the commands are inferred.
    pub setup: Option<String>,
    /// How long one check may run.
    pub check_timeout: Duration,
    /// The limits on implementing the cards.
    pub webster: ImplementationLimits,
    /// How often agents may mend what keeps the change from landing, such as a conflict or a failed check.
    pub mends: u32,
    /// How the change is checked, and what it needs in order to land.
    pub gates: LandingRules,
    /// The texts of the recipes that a `Route` row may choose from, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub choices: BTreeMap<String, String>,
}

/// The settings that say how a task's change is checked, which reviews and approvals it needs before it lands, and what
/// form its commit takes. They come from the config and the recipe, and add to the task's flags.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LandingRules {
    /// A quicker command that runs after each batch, in place of the verify command.
    pub fast: Option<String>,
    /// How often a failed check is run again.
    pub reruns: u32,
    /// The paths that hold nothing but tests.
    pub tests: PathPatterns,
    /// The command that runs a bugfix's regression test.
    pub regression: Option<String>,
    /// The paths that raise the risk of a change that touches them, or that call for a security review.
    pub paths: RiskPathRules,
    /// The command that a change of `critical` risk must also pass.
    pub release: Option<String>,
    /// The policy that an approval must satisfy, such as who may give it.
    pub approval: ApprovalPolicy,
    /// The names of the stencils by which the code is judged.
    pub rubrics: Vec<String>,
    /// Whether the change lands as a squashed commit or as a merge commit.
    pub style: LandingStyle,
    /// Whether the commit's message goes on to say what was changed, checked and assumed.
    pub summary: bool,
    /// The commands of the recipe's rows that must also pass on the tree that lands.
    #[serde(default)]
    pub checks: Vec<String>,
    /// The recipe's first row that has a person approve the code, if there is one.
    #[serde(default)]
    pub approval_row: Option<RowName>,
    /// Whether the recipe ends without landing the change.
    #[serde(default)]
    pub never_lands: bool,
    /// Whether a pass of the verify command is audited. It is false only in what release 0.1.0 has recorded.
    #[serde(default)]
    pub is_audited: bool,
    /// Whether the audit includes the probe, which breaks the changed files to see the verify command fail.
    #[serde(default)]
    pub is_probed: bool,
}

/// The limits on implementing a plan's cards: how often a failed batch is tried again, how large a batch is, and how
/// many run at once. Most come from the `webster` config module.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ImplementationLimits {
    /// How often a failure goes back to the batch's implementer.
    pub handbacks: u32,
    /// How many fresh agents try the batch once the handbacks are spent.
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
    /// The limits for a local model, if one gets each small card first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local: Option<LocalModelLimits>,
}

fn one() -> u32 {
    1
}

impl ImplementationLimits {
    /// Returns the role of the agent that makes this try at a batch, counted from 0: first the implementer, and then
    /// recovery agents. Returns `None` once all tries are spent.
    pub fn role_for_try(self, try_index: u32) -> Option<Role> {
        match try_index.checked_sub(self.first_recovery_try()) {
            None => Some(Role::Implement),
            Some(recovery) => (recovery < self.recoveries).then_some(Role::Recover),
        }
    }

    /// Returns the index, counted from 0, of the first try at a batch that a recovery agent makes.
    pub fn first_recovery_try(self) -> u32 {
        1 + self.handbacks
    }
}

/// The limits within which a card is small enough to be given to a local model, and how often that model may try it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LocalModelLimits {
    /// The most files that the card may change.
    pub files: u32,
    /// The most lines that the model's answer may change.
    pub lines: u32,
    /// How often the local model is asked before the implementer's own model gets the card.
    pub tries: u32,
    /// The size of the model's context in tokens, of which the prompt may take half.
    pub context: u32,
}

impl LocalModelLimits {
    /// Returns the limits on a card's size as a phrase, such as "2 files and 60 changed lines".
    pub fn in_words(self) -> String {
        format!("{} and {}", count(self.files as usize, "file"), count(self.lines as usize, "changed line"))
    }
}

/// The form of the commit with which a change lands on the parent branch: squashed, or a merge.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum LandingStyle {
    /// One commit that holds the whole change.
    #[default]
    Squash,
    /// A merge commit, whose second parent has the task's own commits.
    Merge,
}
