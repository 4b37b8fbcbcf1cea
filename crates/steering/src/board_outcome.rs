//! Keeping the board's word on a task in step with its run.

use board::{BoardEntryKind, LastRunState, LastRunStatus};
use fabric::Pair;
use status::{Status, TaskState};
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
            state: on_the_board(status.state),
            // The board travels, and this machine's paths mean nothing elsewhere.
            reason: status.reason.map(|reason| reason.replace(&format!("{}/", pair.hub.root.display()), "")),
            has_landed: status.landed.is_some(),
            commit: status.landed.or(status.handoff),
        },
        Err(error) if error.code != ErrorCode::NoTask => return Err(error),
        Err(_) if entry.outcome.is_none() || entry.is_done() => return Ok(()),
        Err(_) => LastRunStatus { state: LastRunState::Abandoned, reason: None, commit: None, has_landed: false },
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

fn on_the_board(state: TaskState) -> LastRunState {
    match state {
        TaskState::Running => LastRunState::Running,
        TaskState::Interrupted => LastRunState::Interrupted,
        TaskState::Paused => LastRunState::Paused,
        TaskState::Waiting => LastRunState::Waiting,
        TaskState::Blocked => LastRunState::Blocked,
        TaskState::Failed => LastRunState::Failed,
        TaskState::Done => LastRunState::Done,
    }
}
