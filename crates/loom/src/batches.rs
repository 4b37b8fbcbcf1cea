//! Driving a task's batches by hand, one move at a time.

use fabric::Pair;
use gateway::Journal;
use sys::{Code, Error, Result};
pub use webster::{Move, Phase, Standing};

use crate::recipe::Work;
use crate::run::{Run, no_run};
use crate::verb::Verb;
use crate::{Held, Status};

pub fn standings(pair: &Pair) -> Result<Vec<Standing>> {
    let weft = pair.snapshot()?;
    Standing::of_all(&weft, &weft.load::<Journal>(Journal::PATH)?.ok_or_else(|| no_run(pair))?)
}

/// The first batch that is not finished.
pub fn in_hand(standings: &[Standing]) -> Option<&Standing> {
    standings.iter().find(|standing| standing.phase != Phase::Finished)
}

/// What to type next.
pub fn next_commands(pair: &Pair, standings: &[Standing]) -> Vec<String> {
    let verbs = match in_hand(standings).map(|standing| (standing.phase, standing.findings.is_empty())) {
        None if standings.is_empty() => &["run --until Webster"][..],
        None => &["run"],
        Some((Phase::Begun, _)) => &["webster await-batch"],
        Some((Phase::Reported, _)) => &["webster record-batch"],
        Some((Phase::Stuck, _)) => &["webster recover-batch", "webster record-batch"],
        Some((_, true)) => &["webster begin-batch"],
        Some((_, false)) => &["webster begin-batch", "webster recover-batch"],
    };
    verbs.iter().map(|verb| format!("lyx {verb} --task {}", pair.slug)).collect()
}

/// Fails unless `next` is the move that the task is ready for. `recovers` makes it a recovery agent's beginning.
pub fn require_turn(pair: &Pair, next: Move, recovers: bool) -> Result<()> {
    let (held, standings) = (Held::take(pair)?, standings(pair)?);
    let (run, task) = (Run::open(&held)?, &pair.slug);
    let refuse = |why: String, hints| Err(Error { hints, ..Error::new(Code::WrongState, why) });
    let (row, recipe) = (&run.course.walk.row, &run.course.recipe);
    if recipe.graph.row(row).is_none_or(|row| row.work != Work::Webster) {
        let ahead = recipe.first_with(&Work::Webster).filter(|row| !run.course.walk.has_visited(&row.name));
        let hints =
            ahead.map_or(Status::read(pair)?.hints, |row| vec![format!("lyx run --task {task} --until {}", row.name)]);
        return refuse(format!("the task `{task}` is at {row}, which runs no batches"), hints);
    }
    let hints = next_commands(pair, &standings);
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
