//! What people do to a run. Each action is recorded as a step, so that a replay can do it again.

use evidence::ApprovalDetails;
use formats::ReviewFinding;
use git::{Branch, CommitId};
use serde::{Deserialize, Serialize};

use crate::{Content, Task};

/// Something that a person has done to a run, with all that it takes to do it again.
#[derive(Debug, Clone, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(tag = "verb", content = "detail", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    /// The task's terms: at its start, and whenever a flag or the config has changed them.
    Run {
        task: Box<Task>,
        recipe: String,
        parent: Branch,
    },
    Retry {},
    /// `revision` is the change that the person saw.
    Approve {
        revision: Content,
        by: String,
        #[serde(default)]
        approval: Option<Box<ApprovalDetails>>,
        /// At an `Approval` row, what that had put before them.
        #[serde(default)]
        row: Option<String>,
    },
    Reject {
        revision: Content,
        by: String,
        why: String,
        #[serde(default)]
        row: Option<String>,
    },
    /// What people and checks have done to the task's pull request.
    Pull(News),
    Amend {
        text: String,
    },
    /// Goes straight to the landing, with this message for its commit.
    Merge {
        message: String,
        /// In place of the task's own.
        verify: Option<String>,
    },
    /// For an agent's question that has outlasted its session.
    Answer {
        text: String,
    },
    /// Gives the batch in hand to a recovery agent.
    Recover {},
    Abandon {},
}

/// What has happened to a pull request. It is recorded as a verb, so that a replay needs no GitHub.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "news", rename_all = "lowercase")]
pub enum News {
    Remarks { findings: Vec<ReviewFinding> },
    Merged { commit: CommitId },
}
