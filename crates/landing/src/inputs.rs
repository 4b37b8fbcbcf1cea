//! What a caller provides for a landing: how the task is to land, and what its change must pass first.

use audit::AuditCheckout;
use fabric::{HeldClaim, Hub};
use gateway::Gateway;
use git::CommitId;
use shed::Flow;
use sys::Result;
use task::{LandingMode, LandingStyle};

use crate::{LandingMessage, PullRequestTarget};

/// The landing of one task: how its change is to reach the parent branch, and what the change must pass first.
/// [`Landing::land`] carries it out.
pub struct Landing<'a> {
    pub hub: &'a Hub,
    /// This hub's claim on the task, or `None` in a hub that does not push to a remote.
    pub claim: Option<&'a HeldClaim>,
    /// Where the commit goes: on the parent, in a pull request, or on the task's own branch.
    pub mode: LandingMode,
    /// Whether the parent gets one squashed commit, or a merge commit that keeps the task's history.
    pub style: LandingStyle,
    /// Where a pull request goes. It is `None` in the other modes, and in a replay.
    pub pr_target: Option<&'a PullRequestTarget>,
    /// Who mends a conflict or a failed check.
    pub mend_policy: MendPolicy,
    /// The checks, reviews and approval that the change needs.
    pub requirements: &'a dyn LandingRequirements,
}

/// The checks, reviews and approval that a change needs before it may land, and the message with which it lands. The
/// caller implements this trait, so that the landing need not know the task's recipe or risk.
pub trait LandingRequirements {
    /// Returns the commands that must pass on the tree that lands.
    fn commands(&self, gateway: &Gateway) -> Flow<Vec<String>>;

    /// Runs any further check that needs a clean checkout, such as that of a regression test. Returns the failure, if
    /// any.
    fn prove(&self, checkout: &AuditCheckout, gateway: &mut Gateway) -> Flow<Option<String>>;

    /// Gets the reviews and the approval that the code, as it is now, still lacks. A review may change the code, and a
    /// missing approval makes the run wait.
    fn meet(&self, gateway: &mut Gateway) -> Flow<()>;

    /// Returns why `commit`, whose files a git hook has changed, needs more than the task's own change does, or `None`
    /// if it needs nothing more.
    fn excess(&self, commit: &CommitId, gateway: &Gateway) -> Result<Option<String>>;

    /// Returns the message for the landing commit or the pull request. It is asked for once all else is met.
    fn message(&self, gateway: &mut Gateway) -> Flow<LandingMessage>;
}

/// The choice of who mends a merge conflict or a failed check during a landing: agents, or a person.
#[derive(Clone, Copy, PartialEq)]
pub enum MendPolicy {
    /// Agents mend it, in up to this many `resolve` and `recover` steps.
    Agents(u32),
    /// The run waits for a person to mend it.
    Person,
}
