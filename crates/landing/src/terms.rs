//! How a task is to land, and all that landing knows of what its change owes.

use audit::Bench;
use fabric::{HeldClaim, Hub};
use gateway::Gateway;
use git::CommitId;
use shed::Flow;
use sys::Result;
use task::{Mode, Style};

use crate::{Message, PullRequestTarget};

pub struct Landing<'a> {
    pub hub: &'a Hub,
    /// The task's claim, in a hub that pushes.
    pub tenure: Option<&'a HeldClaim>,
    pub mode: Mode,
    pub style: Style,
    /// Where a pull request goes. A replay has none.
    pub pr_target: Option<&'a PullRequestTarget>,
    pub menders: Menders,
    pub gates: &'a dyn Gates,
}

/// What the change owes.
pub trait Gates {
    /// Those that must pass on the tree that lands.
    fn commands(&self, gateway: &Gateway) -> Flow<Vec<String>>;

    /// Shows whatever else needs a clean checkout. Gives the failure, if any.
    fn prove(&self, bench: &Bench, gateway: &mut Gateway) -> Flow<Option<String>>;

    /// Gets the reviews and the approval that the code, as it is now, still lacks. It may change the code.
    fn meet(&self, gateway: &mut Gateway) -> Flow<()>;

    /// What `commit`, which a hook has changed, owes beyond the task's own change, if anything.
    fn excess(&self, commit: &CommitId, gateway: &Gateway) -> Result<Option<String>>;

    /// What is said of the change, once it owes nothing more.
    fn message(&self, gateway: &mut Gateway) -> Flow<Message>;
}

/// Who mends a conflict, or a check that fails.
#[derive(Clone, Copy, PartialEq)]
pub enum Menders {
    /// In up to this many `resolve` and `recover` steps.
    Agents(u32),
    Person,
}
