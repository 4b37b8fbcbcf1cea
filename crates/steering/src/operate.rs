//! What a person can do to a task, other than run it. None of it needs the config.

use fabric::Pair;
use formats::FileFaults;
use formats::plan::Plan;
use gateway::Journal;
use loom::{Held, Run};
use recipe::CardSource;
use shed::Halt;
use shuttle::keeper::KeeperRequest;
use shuttle::{Attempt, PlanProgress, TaskDocument};
use status::{Status, TaskState, require_not_by_hand, wrong_state};
use sys::{Error, Lock, Result};
use task::weft::require;
use task::{Action, Requests, Task, Verb};

/// Asks a running task to pause, and pauses an interrupted one. If an agent has outlived its driver, the task is
/// given back held: a driver must see that step through, and will pause after it.
pub fn pause(pair: &Pair) -> Result<Option<Held>> {
    let Status { state, step, .. } = Status::read(pair)?;
    if !matches!(state, TaskState::Running | TaskState::Interrupted) && !step.is_some_and(|step| step.live) {
        return Ok(None);
    }
    // Left first, so that it is seen by a driver that holds the lock now or takes it next.
    Requests::of(pair).ask_pause()?;
    let held = Held::try_take(pair).inspect_err(|_| drop(Requests::of(pair).clear_pause()));
    let Some(held) = held? else { return Ok(None) };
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

/// Learns how the task stands on the remote, and checks it out if it has never been here. One that is here stays as the
/// person has read it.
pub(crate) fn reach(pair: &Pair) -> Result<()> {
    let remotes = settings::config::remotes(&pair.hub)?.filter(|_| !Lock::is_held(&pair.lock_path()));
    // With the remote away, what was last seen will do.
    if remotes.is_some_and(|it| it.fetch_task(pair).is_ok()) && pair.is_behind_remote()? && !pair.is_here()? {
        Held::take(pair)?;
    }
    Ok(())
}

/// Renews every budget of the task.
pub fn retry(pair: &Pair) -> Result<()> {
    reach(pair)?;
    unfinished(pair).and_then(|_| submit(pair, Verb::Retry {}))
}

/// Answers the task's open question: into the live session, or for the next run to pass on.
pub fn answer(pair: &Pair, text: &str) -> Result<()> {
    reach(pair)?;
    let status = unfinished(pair)?;
    if let Some((_, attempt)) = status::agents::live(pair).iter().find(|(_, attempt)| attempt.question().is_some()) {
        return attempt.send_request(&KeeperRequest::Answer(text.to_owned())).map(drop);
    }
    let steps = task::weft::steps(&pair.snapshot()?)?;
    let last =
        steps.iter().rev().find_map(|step| if let Action::Agent(step) = &step.action { Some(step) } else { None });
    if last.and_then(|step| step.question()).is_none() {
        return Err(wrong_state(&status, "has no open question"));
    }
    submit(pair, Verb::Answer { text: text.to_owned() })
}

/// Adds to the intent, and sends the run back to its plan. Finished cards stay finished.
pub fn amend(pair: &Pair, text: &str) -> Result<()> {
    let status = unfinished(pair)?;
    let journal = journal_of(pair)?;
    if journal.work().merging().is_some() || (journal.work().open_step().is_some() && status.step.is_none()) {
        return Err(wrong_state(&status, "is in the middle of landing"));
    }
    // A step that a person has yet to answer is put again after the amendment.
    let is_unanswered =
        status.step.is_some_and(|step| step.outputs.values().any(|path| sys::fs::files_below(path).next().is_none()));
    if let Some(held) = Held::try_take(pair)?.filter(|_| is_unanswered && status.state == TaskState::Waiting) {
        Run::open(&held)?.open_attempts(pair)?.iter().try_for_each(Attempt::withdraw)?;
    }
    submit(pair, Verb::Amend { text: text.to_owned() })
}

/// Applies `verb`, or leaves it for the driver that is at work.
pub(crate) fn submit(pair: &Pair, verb: Verb) -> Result<()> {
    match Held::try_take(pair)? {
        Some(held) => Run::open(&held)?.apply(&verb),
        None => {
            log::info!("the task is running, and will take this in after its current step");
            Requests::of(pair).leave(verb)
        }
    }
}

pub(crate) fn unfinished(pair: &Pair) -> Result<Status> {
    let status = Status::read(pair)?;
    if !status.is_done() {
        return require_not_by_hand(&status).map(|()| status);
    }
    let hint = match status.landed {
        Some(_) => "start a new task: lyx run \"WHAT TO DO\"".to_owned(),
        None => format!("to open it again: lyx loom rewind --to {} --task {}", status.row, pair.slug),
    };
    Err(Error { hints: vec![hint], ..wrong_state(&status, "is done") })
}

/// What a validator row would say of the document as it is on disk now.
pub fn validate(pair: &Pair, document: TaskDocument) -> Result<FileFaults> {
    let footing = match pair.snapshot()?.load::<Journal>(Journal::PATH)? {
        Some(journal) => journal.work().footing().clone(),
        None => PlanProgress { finished: Vec::new(), settled: pair.origin()?.base },
    };
    // The card that lyx makes of an intent names no path, so a recipe of such cards asks only for their form.
    let is_loose = document == TaskDocument::Plan
        && loom::recipe_of(pair)
            .is_ok_and(|it| it.descriptors().any(|row| row.orders_cards_from == Some(CardSource::Intent)));
    let mut faults = match document.output().read(&pair.weft) {
        Ok(files) if is_loose => Plan::parse(document.path(), &files).err().unwrap_or_default(),
        Ok(files) => {
            let mut faults = document.faults(&files, &footing, pair.worktree()?.git())?;
            if let (TaskDocument::Plan, Ok(plan)) = (document, Plan::parse(document.path(), &files)) {
                let kind = pair.snapshot()?.load::<Task>(Task::PATH)?.and_then(|task| task.flags.kind);
                let book = crate::contract_verbs::book(&fabric::FolderContext::in_pair(pair))?;
                faults.0.extend(book.unknown_contract_faults(&plan, &footing.finished));
                faults.0.extend(loom::unfit_for(kind.unwrap_or_default(), &plan));
            }
            faults
        }
        Err(faults) => faults,
    };
    faults.0.iter_mut().for_each(|fault| fault.file = pair.weft.join(&fault.file).to_string_lossy().into_owned());
    Ok(faults)
}

pub(crate) fn journal_of(pair: &Pair) -> Result<Journal> {
    require(&pair.snapshot()?, Journal::PATH, pair)
}
