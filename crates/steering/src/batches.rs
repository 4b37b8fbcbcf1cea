//! Support for the `lyx webster` commands, with which a person runs a task's batches by hand, one move at a time.

use fabric::Pair;
use gateway::Journal;
use loom::{LockedTask, WritableRun};
use status::TaskStatus;
use sys::{Error, ErrorCode, Result};
use task::OperatorAction;
use task::weft::require;
use webster::{BatchMove, BatchPhase, BatchStatus};

/// Returns the status of each batch of the task. The list is empty until the plan's cards are put in order.
pub fn statuses(pair: &Pair) -> Result<Vec<BatchStatus>> {
    let weft = pair.snapshot()?;
    BatchStatus::of_all(&weft, &require::<Journal>(&weft, Journal::PATH, pair)?)
}

/// Returns the first batch that is not finished, which is the one that the next move applies to.
pub fn first_unfinished(batches: &[BatchStatus]) -> Option<&BatchStatus> {
    batches.iter().find(|batch| batch.phase != BatchPhase::Finished)
}

/// Returns the commands that a person can type next, given the statuses of the task's batches.
pub fn next_commands(pair: &Pair, batches: &[BatchStatus]) -> Result<Vec<String>> {
    if let Some(commands) = commands_outside_batches(pair)? {
        return Ok(commands);
    }
    let verbs = match first_unfinished(batches).map(|batch| (batch.phase, batch.findings.is_empty())) {
        None => &["run"][..],
        Some((BatchPhase::Begun, _)) => &["webster await-batch"],
        Some((BatchPhase::Reported, _)) => &["webster record-batch"],
        Some((BatchPhase::Stuck, _)) => &["webster recover-batch", "webster record-batch"],
        Some((_, true)) => &["webster begin-batch"],
        Some((_, false)) => &["webster begin-batch", "webster recover-batch"],
    };
    Ok(verbs.iter().map(|verb| format!("lyx {verb} --task {}", pair.slug)).collect())
}

/// Returns the commands to type instead of a move, if the task is at a row that runs no batches. Otherwise `None`.
fn commands_outside_batches(pair: &Pair) -> Result<Option<Vec<String>>> {
    let status = TaskStatus::read(pair)?;
    let recipe = loom::recipe_of(pair)?;
    if recipe.descriptor(&status.row).is_some_and(|row| row.implements_cards) {
        return Ok(None);
    }
    let ahead = recipe.implementing_row().filter(|row| recipe.require_ahead(&status.row, &row.name.0).is_ok());
    Ok(Some(ahead.map_or(status.hints, |row| vec![format!("lyx run --task {} --until {}", pair.slug, row.name)])))
}

/// Fails unless `next` is the move that the task is ready for. `recovers` says that the move is to begin a recovery
/// agent.
pub fn require_next_move(pair: &Pair, next: BatchMove, recovers: bool) -> Result<()> {
    let locked = LockedTask::take(pair)?;
    let batches = statuses(pair)?;
    let run = WritableRun::open(&locked)?;
    let task = &pair.slug;
    let refuse = |why: String, hints| Err(Error { hints, ..Error::new(ErrorCode::WrongState, why) });
    if let Some(hints) = commands_outside_batches(pair)? {
        return refuse(format!("the task `{task}` is at {}, which runs no batches", run.execution.walk.row), hints);
    }
    let hints = next_commands(pair, &batches)?;
    let Some(batch) = first_unfinished(&batches) else { return refuse("every batch is finished".to_owned(), hints) };
    let is_next_move = match (next, batch.phase) {
        _ if recovers && run.execution.task.rules.webster.recoveries == 0 => {
            return refuse(
                "recoveries are turned off".to_owned(),
                vec!["lyx config webster --set recoveries=1".to_owned()],
            );
        }
        (BatchMove::Begin, BatchPhase::Ready | BatchPhase::Stuck) if recovers => !batch.findings.is_empty(),
        (BatchMove::Begin, BatchPhase::Ready)
        | (BatchMove::Await, BatchPhase::Begun)
        | (BatchMove::Record, BatchPhase::Reported | BatchPhase::Stuck) => true,
        _ => false,
    };
    if is_next_move {
        Ok(())
    } else {
        refuse(format!("the batch in hand is {}, so that is not its next move", batch.phase), hints)
    }
}

/// Gives the first unfinished batch to a recovery agent, even if the batch's budget is spent.
pub fn request_recovery(locked: &LockedTask) -> Result<()> {
    WritableRun::open(locked)?.apply(&OperatorAction::Recover {})
}
