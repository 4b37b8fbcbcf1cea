//! What a person can do to a task, other than run it. None of it needs the config.

use fabric::{Origin, Pair, Place, Removal, Removed, Slug};
use formats::Faults;
use gateway::Journal;
use landing::Landed;
use shed::{Halt, Stop};
use shuttle::{Document, Footing};
use sys::{Code, Error, Result};

use crate::requests::Requests;
use crate::run::{Held, Run};
use crate::verb::Approval;
use crate::{Status, TaskState};

/// Makes a pair with no run.
pub fn add(place: &Place, slug: &Slug, base: Option<&str>) -> Result<Pair> {
    let origin = Origin::choose(place, base)?;
    let held = Held::take(&crate::adopt(place)?.pair(slug))?;
    held.pair.create(&held.lock, &origin)?;
    Ok(held.pair)
}

pub fn remove(pair: &Pair, force: bool) -> Result<Removed> {
    if !pair.exists()? {
        return Err(pair.unknown());
    }
    let held = Held::take(pair)?;
    if Status::read(pair).is_ok_and(|status| status.step.is_some_and(|step| step.live)) {
        let message = format!("an agent of the task `{}` is still at work", pair.slug);
        return Err(Error::new(Code::Busy, message).hint(format!("lyx loom pause --task {}", pair.slug)));
    }
    let squashed =
        pair.snapshot()?.load::<landing::State>(landing::State::PATH)?.and_then(|state| match state.landed? {
            Landed::Merged { commit, source } | Landed::Empty { source, parent: commit } => Some((source, commit)),
            Landed::Handoff { .. } => None,
        });
    pair.remove(&held.lock, &Removal { force, squashed })
}

/// Asks a running task to pause, and pauses an interrupted one. If an agent has outlived its driver, the task is
/// given back held: a driver must see that step through, and will pause after it.
pub fn pause(pair: &Pair) -> Result<Option<Held>> {
    if !matches!(Status::read(pair)?.state, TaskState::Running | TaskState::Interrupted) {
        return Ok(None);
    }
    // Left first, so that it is seen by a driver that holds the lock now or takes it next.
    Requests::of(pair).ask_pause()?;
    let Some(held) = Held::try_take(pair)? else { return Ok(None) };
    let status = Status::read(pair)?;
    if status.step.is_some_and(|step| step.live) {
        return Ok(Some(held));
    }
    if status.state == TaskState::Running {
        let mut run = Run::open(&held)?;
        run.course.walk.halt(Halt::Paused, sys::clock::now());
        run.save("Pause")?;
    }
    Requests::of(pair).clear_pause().map(|()| None)
}

/// Approves the task's code as it stands. Any later change to it lapses the approval.
pub fn approve(pair: &Pair) -> Result<()> {
    let status = Status::read(pair)?;
    if matches!(status.state, TaskState::Done | TaskState::Blocked) {
        let why = if status.is_done() {
            "is done"
        } else {
            "is blocked, and an approval cannot stand in for a check or a review"
        };
        return Err(Error {
            hints: status.hints,
            ..Error::new(Code::WrongState, format!("the task `{}` {why}", pair.slug))
        });
    }
    let held = Held::try_take(pair)?;
    let (worktree, journal) = (pair.worktree()?, journal_of(pair)?);
    let revision = journal.revision_of(worktree.git(), &worktree.tree_as_it_stands()?)?;
    let approval = Approval { revision, by: worktree.git().committer()? };
    let Some(held) = held else { return Requests::of(pair).leave_approval(&approval) };

    let mut run = Run::open(&held)?;
    approval.grant(&mut run.record)?;
    if status.state == TaskState::Waiting && status.verify.is_none() && status.step.is_none() {
        run.course.walk.stop = Some(Stop::because("approved, and ready to go on"));
    }
    run.save("Approve")
}

/// Renews every budget of the task.
pub fn retry(pair: &Pair) -> Result<()> {
    let status = Status::read(pair)?;
    if status.is_done() {
        return Err(Error {
            hints: status.hints,
            ..Error::new(Code::WrongState, format!("the task `{}` is done", pair.slug))
        });
    }
    let held = Held::take(pair)?;
    let mut run = Run::open(&held)?;
    run.course.renew_budgets(&mut run.record)?;
    if let Some(stop) = run.course.walk.stop.as_mut().filter(|stop| stop.is_out_of_budget) {
        *stop = Stop::because("its budgets are renewed, and it is ready to go on").with(stop.findings.clone());
    }
    run.save("Renew the budgets")
}

/// What a validator row would say of the document as it is on disk now.
pub fn validate(pair: &Pair, document: Document) -> Result<Faults> {
    let footing = match pair.snapshot()?.load::<Journal>(Journal::PATH)? {
        Some(journal) => journal.footing,
        None => Footing { finished: Vec::new(), settled: pair.origin()?.base },
    };
    let mut faults = match document.output().read(&pair.weft) {
        Ok(files) => document.faults(&files, &footing, pair.worktree()?.git())?,
        Err(faults) => faults,
    };
    faults.0.iter_mut().for_each(|fault| fault.file = pair.weft.join(&fault.file).to_string_lossy().into_owned());
    Ok(faults)
}

fn journal_of(pair: &Pair) -> Result<Journal> {
    pair.snapshot()?.load(Journal::PATH)?.ok_or_else(|| crate::run::no_run(pair))
}
