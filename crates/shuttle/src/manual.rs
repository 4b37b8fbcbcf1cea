//! The `manual` engine: a person, or a chat model through a person, writes the outputs between two runs.
//!
//! The attempt stays open until its outputs are right, as a live session does, so its outbox is kept.

use git::Git;
use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Result, fs};

use crate::orders::KeeperOrders;
use crate::outbox::complaints_message;
use crate::{Attempt, AttemptEnding, AttemptOutcome, AttemptStatus};

/// The complaints that a person has been given about the outputs of a manual attempt, as stored in `complaints.json`.
#[derive(Serialize, Deserialize)]
struct ManualComplaints {
    /// A hash of the outbox as lyx filled it, which tells whether the person has begun.
    untouched: String,
    /// One list for each time that the outputs were sent back.
    rounds: Vec<Vec<String>>,
}

impl Stored for ManualComplaints {
    const VERSION: u32 = 1;
}

/// Inspects what the person has written, and either ends the attempt or adds the complaints to its prompt.
/// `keep_waiting` is false if the task has been given another engine since.
pub(crate) fn collect(attempt: &Attempt, orders: &KeeperOrders, keep_waiting: bool) -> Result<AttemptStatus> {
    let inspection = orders.job.expectation.inspect(&attempt.outbox(), &Git::at(&orders.worktree))?;
    let complaints = inspection.complaints();
    let path = attempt.folder.join("complaints.json");
    let content = sys::text::digest(inspection.files.iter().flat_map(|(name, bytes)| [name.as_bytes(), bytes]));
    let mut sent_back =
        stored::load(&path)?.unwrap_or(ManualComplaints { untouched: content.clone(), rounds: Vec::new() });

    if complaints.is_empty() || !keep_waiting {
        let outcome = match complaints.is_empty() {
            true => AttemptOutcome { sent_back: sent_back.rounds, ..AttemptOutcome::now(AttemptEnding::Done) },
            false => AttemptOutcome::now(AttemptEnding::Stopped),
        };
        return Ok(AttemptStatus::Ended(AttemptOutcome { by_person: true, ..outcome }));
    }
    if content == sent_back.untouched {
        stored::save(&path, &sent_back)?;
        return Ok(AttemptStatus::AwaitsPerson { complaints: Vec::new() });
    }
    if sent_back.rounds.last() != Some(&complaints) {
        let prompt = fs::read(&attempt.prompt())?.unwrap_or_default();
        fs::write(&attempt.prompt(), [&prompt, "\n".as_bytes(), complaints_message(&complaints).as_bytes()].concat())?;
        sent_back.rounds.push(complaints.clone());
        stored::save(&path, &sent_back)?;
    }
    Ok(AttemptStatus::AwaitsPerson { complaints })
}
