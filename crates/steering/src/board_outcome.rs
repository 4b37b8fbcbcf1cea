//! Keeps the state that the board shows for a task in step with the task's run.

use board::{BoardEntryKind, LastRunState, LastRunStatus};
use fabric::Pair;
use status::{TaskState, TaskStatus};
use sys::{ErrorCode, Result};
use task::board_of;

/// Writes the state of the task's run into its board entry, if it has one. The run matters more than the board, so a
/// failure is only logged.
pub fn update_board(pair: &Pair) {
    if let Err(error) = try_update_board(pair) {
        log::warn!("the board does not show how `{}` stands: {error}", pair.slug);
    }
}

fn try_update_board(pair: &Pair) -> Result<()> {
    let board = board_of(&pair.hub);
    let Some(entry) = board.entry(&pair.slug).filter(|entry| entry.kind == BoardEntryKind::Task) else { return Ok(()) };
    let outcome = match TaskStatus::read_without_obligations(pair) {
        Ok(status) => LastRunStatus {
            state: to_last_run_state(status.state),
            // The board is shared with other hubs, where this machine's paths mean nothing.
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
    settings::config::sync_board(&pair.hub)
}

/// Converts a run's state to the board's type for it.
fn to_last_run_state(state: TaskState) -> LastRunState {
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
