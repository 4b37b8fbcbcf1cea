//! What people do to a run. Each action is recorded as a step, so that a replay can do it again.

use evidence::ApprovalDetails;
use formats::ReviewFinding;
use git::{Branch, CommitId};
use serde::{Deserialize, Serialize};

use crate::{ReviewedContent, TaskDefinition};

/// Something that a person has done to a task's run, such as starting, approving or abandoning it. It is recorded as a
/// step, with all that a replay needs to do it again.
#[derive(Debug, Clone, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(tag = "verb", content = "detail", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum OperatorAction {
    /// Sets the task's definition: at its start, and whenever a flag or the config has changed it.
    Run {
        task: Box<TaskDefinition>,
        /// The text of the task's recipe.
        recipe: String,
        /// The branch on which the task is to land.
        parent: Branch,
    },
    /// Renews the task's budgets, so that a blocked run can go on.
    Retry {},
    /// Approves what the person was shown.
    Approve {
        /// The change that the person saw.
        revision: ReviewedContent,
        /// The person who approved.
        by: String,
        #[serde(default)]
        approval: Option<Box<ApprovalDetails>>,
        /// At an `Approval` row, the identifier of what that row had put before the person.
        #[serde(default)]
        row: Option<String>,
    },
    /// Rejects what the person was shown, which voids any approval of it.
    Reject {
        /// The change that the person saw.
        revision: ReviewedContent,
        /// The person who rejected.
        by: String,
        /// The person's reason, which goes to an agent.
        why: String,
        /// At an `Approval` row, the identifier of what that row had put before the person.
        #[serde(default)]
        row: Option<String>,
    },
    /// Reports what people and checks have done to the task's pull request.
    Pull(PullRequestEvent),
    /// Adds this text to the task's intent.
    Amend { text: String },
    /// Goes straight to the landing, with this message for its commit.
    Merge {
        message: String,
        /// A verify command to use in place of the task's own.
        verify: Option<String>,
    },
    /// Answers an agent's question that is still open after the agent's session has ended.
    Answer { text: String },
    /// Gives the current batch to a recovery agent.
    Recover {},
    /// Gives up the task.
    Abandon {},
}

/// Something that has happened to a task's pull request on the git host. It is recorded as an [`OperatorAction`], so
/// that a replay does not need the host.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "news", rename_all = "lowercase")]
pub enum PullRequestEvent {
    /// People or checks have raised these findings on the pull request.
    Remarks { findings: Vec<ReviewFinding> },
    /// The pull request was merged as this commit.
    Merged { commit: CommitId },
}
