use gateway::{Record, StepId};
use git::CommitId;
use serde::{Deserialize, Serialize};
use shuttle::Role;
use sys::Result;
use sys::stored::Stored;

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
    pub landed: Option<Landed>,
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
        Ok(record.store.load(Self::PATH)?.unwrap_or_default())
    }

    pub(crate) fn save(&self, record: &mut Record) -> Result<()> {
        record.store.save(Self::PATH, self)
    }
}

/// How many of `epochs` count against the budget now.
pub(crate) fn spent(epochs: &[u32], record: &Record) -> usize {
    epochs.iter().filter(|epoch| **epoch == record.journal.epoch).count()
}
