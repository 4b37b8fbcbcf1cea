//! `landing.json`: how far a landing has come.

use std::collections::BTreeSet;

use gateway::{Record, RecordWriter, WorkState};
use git::CommitId;
use serde::{Deserialize, Serialize};
use shuttle::Role;
use sys::Result;
use sys::stored::Stored;
use task::{Revision, StepId};

/// `landing.json`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct State {
    /// The epoch of each merge of the parent.
    pub(crate) merges: Vec<u32>,
    /// The epoch of each `resolve` or `recover` step.
    pub(crate) mends: Vec<u32>,
    pub(crate) pending: Option<Mend>,
    /// What the last mender said, if it could not mend.
    pub(crate) excuse: Vec<String>,
    /// A mender's subject for the landing commit, after a hook refused the plan's.
    pub(crate) subject: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull: Option<Pull>,
    pub landed: Option<Landed>,
}

/// The task's pull request, from the moment that its first commit is made.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pull {
    /// Both are set once it is opened.
    pub number: Option<u64>,
    pub url: Option<String>,
    /// The last commit that was made for it, and the revision that this holds.
    pub(crate) head: CommitId,
    pub(crate) revision: Revision,
    pub(crate) is_pushed: bool,
    /// The tip of its branch on the remote, on which the next commit goes.
    pub(crate) onto: Option<CommitId>,
    /// The commit that lyx last described in its text.
    pub(crate) described: Option<CommitId>,
    /// A hash of each text that lyx has given it. Any other is a person's.
    pub(crate) texts: BTreeSet<String>,
    /// The keys of the remarks that are dealt with.
    pub(crate) heard: BTreeSet<String>,
    /// The epoch of each round of remarks.
    pub(crate) rounds: Vec<u32>,
}

impl Stored for State {
    const VERSION: u32 = 1;
}

/// An agent step that is decided on, and whose answer has not been read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Mend {
    pub id: StepId,
    pub role: Role,
    pub findings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "result", rename_all = "lowercase")]
pub enum Landed {
    /// The task's commit `source` is on the parent as `commit`.
    Merged { commit: CommitId, source: CommitId },
    /// The task's branch is the verified `commit`, and the parent has not moved.
    Handoff { commit: CommitId },
    /// The parent already has all that the task would bring.
    Empty { source: CommitId, parent: CommitId },
}

impl State {
    pub const PATH: &str = "landing.json";

    pub(crate) fn load(record: &Record) -> Result<Self> {
        Ok(record.store().load(Self::PATH)?.unwrap_or_default())
    }

    /// Whether the parent has been merged in, or anything has been delivered.
    pub fn has_begun(&self) -> bool {
        !self.merges.is_empty() || self.pull.is_some() || self.landed.is_some()
    }

    /// Whether the change as it stands has landed, or is in its pull request.
    pub fn has_delivered(&self, work: &WorkState) -> bool {
        self.landed.is_some()
            || self.pull.as_ref().is_some_and(|pull| pull.is_pushed && pull.revision == *work.revision())
    }

    #[must_use]
    pub fn without_pull(self) -> Self {
        Self { pull: None, ..self }
    }

    /// Makes `head` the commit that the pull request is to get.
    pub(crate) fn propose(&mut self, head: CommitId, work: &WorkState) {
        let revision = work.revision().clone();
        let is_pushed = false;
        self.pull = Some(match self.pull.take() {
            Some(pull) => Pull { head, revision, is_pushed, ..pull },
            None => Pull {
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

    pub(crate) fn save(&self, writer: &mut impl RecordWriter) -> Result<()> {
        writer.save(Self::PATH, self)
    }
}

/// How many of `epochs` count against the budget now.
pub(crate) fn spent(epochs: &[u32], record: &Record) -> usize {
    epochs.iter().filter(|epoch| **epoch == record.journal().epoch()).count()
}
