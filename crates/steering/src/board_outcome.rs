//! Keeping the board's word on a task in step with its run.

use board::{BoardEntryKind, LastRunStatus};
use fabric::Pair;
use status::Status;
use sys::{ErrorCode, Result};
use task::board_of;

/// The run matters more than the board's word on it, so a failure is only a note.
pub fn follow(pair: &Pair) {
    if let Err(error) = record(pair) {
        log::warn!("the board does not show how `{}` stands: {error}", pair.slug);
    }
}

fn record(pair: &Pair) -> Result<()> {
    let board = board_of(&pair.hub);
    let Some(entry) = board.entry(&pair.slug).filter(|entry| entry.kind == BoardEntryKind::Task) else { return Ok(()) };
    let outcome = match Status::glance(pair) {
        Ok(status) => LastRunStatus {
            state: status.state.to_string(),
            // The board travels, and this machine's paths mean nothing elsewhere.
            reason: status.reason.map(|reason| reason.replace(&format!("{}/", pair.hub.root.display()), "")),
            has_landed: status.landed.is_some(),
            commit: status.landed.or(status.handoff),
        },
        Err(error) if error.code != ErrorCode::NoTask => return Err(error),
        Err(_) if entry.outcome.is_none() || entry.is_done() => return Ok(()),
        Err(_) => LastRunStatus { state: "abandoned".to_owned(), reason: None, commit: None, has_landed: false },
    };
    if entry.outcome.as_ref() == Some(&outcome) {
        return Ok(());
    }
    let mut writer = board.writer()?;
    let subject = format!("{}: {}", pair.slug, outcome.state);
    writer.record(&pair.slug, outcome)?;
    writer.commit(&subject)?;
    settings::config::share(&pair.hub)
}
