//! Driving a task's batches by hand, one move at a time.

use fabric::Pair;
use gateway::Journal;
use loom::{Held, Run};
use status::Status;
use sys::{Error, ErrorCode, Result};
use task::Verb;
use task::weft::require;
use webster::{Move, Phase, Standing};

pub fn standings(pair: &Pair) -> Result<Vec<Standing>> {
    let weft = pair.snapshot()?;
    Standing::of_all(&weft, &require::<Journal>(&weft, Journal::PATH, pair)?)
}

/// The first batch that is not finished.
pub fn in_hand(standings: &[Standing]) -> Option<&Standing> {
    standings.iter().find(|standing| standing.phase != Phase::Finished)
}

/// What to type next.
pub fn next_commands(pair: &Pair, standings: &[Standing]) -> Result<Vec<String>> {
    if let Some(detour) = detour(pair)? {
        return Ok(detour);
    }
    let verbs = match in_hand(standings).map(|standing| (standing.phase, standing.findings.is_empty())) {
        None => &["run"][..],
        Some((Phase::Begun, _)) => &["webster await-batch"],
        Some((Phase::Reported, _)) => &["webster record-batch"],
        Some((Phase::Stuck, _)) => &["webster recover-batch", "webster record-batch"],
        Some((_, true)) => &["webster begin-batch"],
        Some((_, false)) => &["webster begin-batch", "webster recover-batch"],
    };
    Ok(verbs.iter().map(|verb| format!("lyx {verb} --task {}", pair.slug)).collect())
}

/// What to type instead of a move, if the task is at a row that runs no batches.
fn detour(pair: &Pair) -> Result<Option<Vec<String>>> {
    let status = Status::read(pair)?;
    let recipe = loom::recipe_of(pair)?;
    if recipe.descriptor(&status.row).is_some_and(|row| row.implements_cards) {
        return Ok(None);
    }
    let ahead = recipe.implementing_row().filter(|row| recipe.require_ahead(&status.row, &row.name.0).is_ok());
    Ok(Some(ahead.map_or(status.hints, |row| vec![format!("lyx run --task {} --until {}", pair.slug, row.name)])))
}

/// Fails unless `next` is the move that the task is ready for. `recovers` makes it a recovery agent's beginning.
pub fn require_turn(pair: &Pair, next: Move, recovers: bool) -> Result<()> {
    let held = Held::take(pair)?;
    let standings = standings(pair)?;
    let run = Run::open(&held)?;
    let task = &pair.slug;
    let refuse = |why: String, hints| Err(Error { hints, ..Error::new(ErrorCode::WrongState, why) });
    if let Some(hints) = detour(pair)? {
        return refuse(format!("the task `{task}` is at {}, which runs no batches", run.course.walk.row), hints);
    }
    let hints = next_commands(pair, &standings)?;
    let Some(standing) = in_hand(&standings) else { return refuse("every batch is finished".to_owned(), hints) };
    let is_its_turn = match (next, standing.phase) {
        _ if recovers && run.course.task.rules.webster.recoveries == 0 => {
            return refuse(
                "recoveries are turned off".to_owned(),
                vec!["lyx config webster --set recoveries=1".to_owned()],
            );
        }
        (Move::Begin, Phase::Ready | Phase::Stuck) if recovers => !standing.findings.is_empty(),
        (Move::Begin, Phase::Ready) | (Move::Await, Phase::Begun) | (Move::Record, Phase::Reported | Phase::Stuck) => {
            true
        }
        _ => false,
    };
    if is_its_turn {
        Ok(())
    } else {
        refuse(format!("the batch in hand is {}, so that is not its next move", standing.phase), hints)
    }
}

/// Gives the batch in hand to a recovery agent, even if its budget is spent.
pub fn call_recovery(held: &Held) -> Result<()> {
    Run::open(held)?.apply(&Verb::Recover {})
}
