//! The `manual` engine: a person, or a chat model through a person, writes the outputs between two runs.
//!
//! The attempt stays open until its outputs are right, as a live session does, so its outbox is kept.

use git::Git;
use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Result, fs};

use crate::orders::Orders;
use crate::{Attempt, Ending, Finish, Outcome};

#[derive(Serialize, Deserialize)]
struct SentBack {
    /// A hash of the outbox as lyx filled it.
    untouched: String,
    rounds: Vec<Vec<String>>,
}

impl Stored for SentBack {
    const VERSION: u32 = 1;
}

/// `keep_waiting` is false when the task has been given another engine since.
pub(crate) fn collect(attempt: &Attempt, orders: &Orders, keep_waiting: bool) -> Result<Finish> {
    let inspection = orders.job.expectation.inspect(&attempt.outbox(), &Git::at(&orders.worktree))?;
    let complaints = inspection.complaints();
    let path = attempt.folder.join("complaints.json");
    let content = sys::text::digest(inspection.files.iter().flat_map(|(name, bytes)| [name.as_bytes(), bytes]));
    let mut sent_back = stored::load(&path)?.unwrap_or(SentBack { untouched: content.clone(), rounds: Vec::new() });

    if complaints.is_empty() || !keep_waiting {
        let outcome = match complaints.is_empty() {
            true => Outcome { sent_back: sent_back.rounds, ..Outcome::now(Ending::Done) },
            false => Outcome::now(Ending::Stopped),
        };
        return Ok(Finish::Ended(Outcome { by_person: true, ..outcome }));
    }
    if content == sent_back.untouched {
        stored::save(&path, &sent_back)?;
        return Ok(Finish::Awaited { complaints: Vec::new() });
    }
    if sent_back.rounds.last() != Some(&complaints) {
        let prompt = fs::read(&attempt.prompt())?.unwrap_or_default();
        fs::write(
            &attempt.prompt(),
            [&prompt, "\n".as_bytes(), crate::keeper::send_back(&complaints).as_bytes()].concat(),
        )?;
        sent_back.rounds.push(complaints.clone());
        stored::save(&path, &sent_back)?;
    }
    Ok(Finish::Awaited { complaints })
}
