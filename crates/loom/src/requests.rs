//! What other processes leave for a live driver, which alone may write the weft.

use std::path::PathBuf;

use fabric::Pair;
use sys::{Result, fs, stored};

use crate::verb::Approval;

pub(crate) struct Requests {
    pause: PathBuf,
    approval: PathBuf,
}

impl Requests {
    pub fn of(pair: &Pair) -> Self {
        let folder = pair.scratch.join("requests");
        Self { pause: folder.join("pause"), approval: folder.join("approve.json") }
    }

    pub fn ask_pause(&self) -> Result<()> {
        fs::write(&self.pause, "")
    }

    pub fn wants_pause(&self) -> bool {
        self.pause.exists()
    }

    pub fn clear_pause(&self) -> Result<()> {
        fs::remove_file(&self.pause)
    }

    pub fn leave_approval(&self, approval: &Approval) -> Result<()> {
        stored::save(&self.approval, approval)
    }

    /// Records an approval that was left, and only then removes the request.
    pub fn take_approval(&self, record: &mut gateway::Record) -> Result<()> {
        let Some(approval) = stored::load::<Approval>(&self.approval)? else { return Ok(()) };
        approval.grant(record)?;
        record.commit("Approve")?;
        fs::remove_file(&self.approval)
    }
}
