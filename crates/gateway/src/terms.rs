//! What the operator has asked of a run, as far as the gateway needs it.

use evidence::{ChangeKind, PathPatterns};
use git::Branch;

/// What the operator has asked of a run: its intent, its parent, and the commands and limits that it goes by.
#[derive(Debug, Clone)]
pub struct Terms {
    pub task: String,
    pub intent: String,
    /// Whether the intent is a stranger's text, as an issue's is.
    pub is_by_a_stranger: bool,
    pub parent: Branch,
    pub verify: Option<String>,
    /// What stands in for `verify` after a batch.
    pub fast: Option<String>,
    /// The `setup` setting. Without one, the commands are inferred.
    pub setup: Option<String>,
    /// Whether a pass is audited, planned work is looked for, and set-up commands are inferred.
    pub is_audited: bool,
    /// Whether the audit includes the probe.
    pub is_probed: bool,
    /// How often a failed check is run again.
    pub reruns: u32,
    pub kind: ChangeKind,
    /// The paths that hold nothing but tests.
    pub tests: PathPatterns,
    /// Tries at one agent step.
    pub attempts: u32,
    /// Whether a person is there to answer questions.
    pub is_interactive: bool,
    /// The size of a card that a local model can take, in words; empty without one.
    pub small_cards: String,
    pub custody: Custody,
}

/// Who answers for the files of the worktree that a run's agents work in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Custody {
    /// lyx commits an agent's work, and sets aside what the agent should not have changed.
    Lyx,
    /// The files are a person's, with their own uncommitted work among them. lyx leaves them as the agent has.
    Person,
}
