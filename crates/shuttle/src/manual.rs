//! The `manual` engine: a person, or a chat model through a person, writes the outputs between two runs.
//!
//! The attempt stays open until its outputs are right, as a live session does, so its outbox is kept.

use git::Git;
use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Result, fs};

use crate::attempt::Orders;
use crate::{Attempt, Ending, Finish, Outcome};

#[derive(Default, Serialize, Deserialize)]
struct SentBack {
    rounds: Vec<Vec<String>>,
}

impl Stored for SentBack {
    const VERSION: u32 = 1;
}

/// `keep_waiting` is false when the task has been given another engine since.
pub(crate) fn collect(attempt: &Attempt, orders: &Orders, keep_waiting: bool) -> Result<Finish> {
    let inspection = orders.expectation.inspect(&attempt.outbox(), &Git::at(&orders.workdir))?;
    let (complaints, path) = (inspection.complaints(), attempt.folder.join("complaints.json"));
    let mut sent_back: SentBack = stored::load(&path)?.unwrap_or_default();

    if complaints.is_empty() || !keep_waiting {
        let ending = if complaints.is_empty() { Ending::Done } else { Ending::Stopped };
        return Ok(Finish::Ended(Outcome { sent_back: sent_back.rounds, ..Outcome::now(ending) }));
    }
    // What lyx put in the outbox is older than the orders.
    let ordered = fs::modified(&attempt.orders());
    if !fs::files_below(&attempt.outbox()).any(|file| fs::modified(&file) > ordered) {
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
