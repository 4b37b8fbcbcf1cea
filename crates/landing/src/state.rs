//! The stored state of a landing, from which a resumed run goes on.

use std::collections::BTreeSet;

use gateway::{TaskWeft, TaskWeftWriter, WorkState};
use git::CommitId;
use serde::{Deserialize, Serialize};
use shuttle::Role;
use sys::Result;
use sys::stored::Stored;
use task::{CodeRevision, StepId};

/// The stored progress of a task's landing: the merges and mendings so far, its pull request, and its result. It is the
/// file `landing.json` in the weft.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct LandingState {
    /// The epoch of each merge of the parent. An epoch counts the renewals of the budgets by `loom retry`.
    pub(crate) merges: Vec<u32>,
    /// The epoch of each `resolve` or `recover` step.
    pub(crate) mends: Vec<u32>,
    /// The mending step that is to run next, if any.
    pub(crate) pending: Option<PendingMend>,
    /// What the last mender said, if it could not mend; otherwise empty.
    #[serde(rename = "excuse")]
    pub(crate) mender_failure: Vec<String>,
    /// A mender's subject for the landing commit, after a hook refused the plan's.
    pub(crate) subject: Option<String>,
    /// The task's pull request, once a commit has been made for one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull: Option<PullRequestProgress>,
    /// How the task has landed, or `None` until it has.
    pub landed: Option<LandingResult>,
}

/// The stored progress of a task's pull request: its number, the commit that it is to have, and the remarks that are
/// dealt with. It exists from the moment that the first commit is made for the pull request.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PullRequestProgress {
    /// The pull request's number, or `None` until it is opened.
    pub number: Option<u64>,
    /// The URL of the pull request's page, or `None` until it is opened.
    pub url: Option<String>,
    /// The last commit that was made for the pull request.
    pub(crate) head: CommitId,
    /// The task's change as `head` holds it.
    pub(crate) revision: CodeRevision,
    /// Whether the pull request's branch on the remote contains `head`.
    pub(crate) is_pushed: bool,
    /// The tip of the pull request's branch on the remote, on which the next commit goes.
    pub(crate) onto: Option<CommitId>,
    /// The commit that lyx last described in the pull request's text.
    pub(crate) described: Option<CommitId>,
    /// A hash of each text that lyx has given the pull request. Any other text is a person's, and is left alone.
    pub(crate) texts: BTreeSet<String>,
    /// The keys of the remarks that are dealt with.
    pub(crate) heard: BTreeSet<String>,
    /// The epoch of each round of remarks.
    pub(crate) rounds: Vec<u32>,
}

impl Stored for LandingState {
    const VERSION: u32 = 1;
}

/// An agent step that is to mend a conflict or a failed check during a landing. It is stored from the moment that it is
/// decided on until its answer has been read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PendingMend {
    pub id: StepId,
    /// `Resolve` for a merge in progress, and `Recover` for any other failure.
    pub role: Role,
    /// What the agent is to mend.
    pub findings: Vec<String>,
}

/// The result of a finished landing: where the task's change has ended up.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "result", rename_all = "lowercase")]
pub enum LandingResult {
    /// The task's commit `source` is on the parent as `commit`.
    Merged { commit: CommitId, source: CommitId },
    /// The task's branch is at the verified `commit`, for a person to merge. The parent has not moved.
    Handoff { commit: CommitId },
    /// The parent's commit `parent` already has all that the task's commit `source` would bring.
    Empty { source: CommitId, parent: CommitId },
}

impl LandingState {
    pub const PATH: &str = "landing.json";

    pub(crate) fn load(weft: &TaskWeft) -> Result<Self> {
        Ok(weft.store().load(Self::PATH)?.unwrap_or_default())
    }

    /// Returns whether the parent has been merged in, or anything has been delivered.
    pub fn has_begun(&self) -> bool {
        !self.merges.is_empty() || self.pull.is_some() || self.landed.is_some()
    }

    /// Returns whether the task has landed, or the change that `work` has now is pushed to its pull request.
    pub fn has_delivered(&self, work: &WorkState) -> bool {
        self.landed.is_some()
            || self.pull.as_ref().is_some_and(|pull| pull.is_pushed && pull.revision == *work.revision())
    }

    /// Returns this state with the pull request forgotten.
    #[must_use]
    pub fn without_pull_request(self) -> Self {
        Self { pull: None, ..self }
    }

    /// Makes `head` the commit that the pull request is to get, and marks it as not pushed.
    pub(crate) fn set_pull_request_head(&mut self, head: CommitId, work: &WorkState) {
        let revision = work.revision().clone();
        let is_pushed = false;
        self.pull = Some(match self.pull.take() {
            Some(pull) => PullRequestProgress { head, revision, is_pushed, ..pull },
            None => PullRequestProgress {
                number: Default::default(),
                url: Default::default(),
                head,
                revision,
                is_pushed,
                onto: Default::default(),
                described: Default::default(),
                texts: Default::default(),
                heard: Default::default(),
                rounds: Default::default(),
            },
        });
    }

    pub(crate) fn save(&self, writer: &mut impl TaskWeftWriter) -> Result<()> {
        writer.save(Self::PATH, self)
    }
}

/// Returns how many of `epochs` are the run's present epoch, and so count against a budget.
pub(crate) fn count_in_this_epoch(epochs: &[u32], weft: &TaskWeft) -> usize {
    epochs.iter().filter(|epoch| **epoch == weft.journal().epoch()).count()
}
