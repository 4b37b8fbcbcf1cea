//! What people do to a run. Each is recorded as a step, so that the run can be read and replayed.

use evidence::{Claim, Kind};
use gateway::{Action, Record};
use git::Branch;
use serde::{Deserialize, Serialize};
use sys::stored::Stored;
use sys::{IoContext, Result};

use crate::task::Task;

#[derive(Debug, Clone, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "verb", content = "detail", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Verb {
    /// The task's terms, at its start and whenever a flag changes them.
    Run {
        task: Box<Task>,
        recipe: String,
        parent: Branch,
    },
    Retry {},
    Approve(Approval),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Approval {
    /// The change that the person saw.
    pub revision: String,
    pub by: String,
}

impl Stored for Approval {
    const VERSION: u32 = 1;
}

impl Verb {
    pub fn record(&self, record: &mut Record) -> Result<()> {
        let name: &str = self.into();
        let detail = serde_json::to_value(self).cannot("record", name)?["detail"].take();
        record.add_step(name, Action::Verb { verb: name.to_owned(), detail }).map(drop)
    }
}

impl Approval {
    pub fn claim(revision: &str) -> Claim {
        Claim { kind: Kind::Approval, subject: revision.to_owned() }
    }

    pub fn grant(&self, record: &mut Record) -> Result<()> {
        Verb::Approve(self.clone()).record(record)?;
        record.attest(Self::claim(&self.revision), true, &self.by, None)
    }
}
