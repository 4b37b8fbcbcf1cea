//! Changing a task's course: back to an earlier point, off into a new task, or to an end.

use fabric::{ApplyMode, HubAction, Pair, Slug, TaskOrigin};
use gateway::Journal;
use git::StoreSnapshot;
use loom::{Held, Run};
use serde::Serialize;
use shed::{State, Stop, Walk};
use status::{Status, wrong_state};
use sys::fs::FilesByPath;
use sys::{Error, ErrorCode, Result};
use task::weft::{STATUS, require};
use task::{Action, Mode, Requests, Step, StepId, Task, Verb};

use crate::removal;

/// Where a rewind put what it left.
#[derive(Debug, Serialize)]
pub struct Left {
    /// A ref in the project's repository.
    pub code: String,
    /// A ref in the weft's repository.
    pub record: Option<String>,
}

/// The record as it stood just before a row or a step.
struct Point {
    name: String,
    files: FilesByPath,
    /// Those that came later. Going back to code is no way round a rejection of it.
    rejections: Vec<Verb>,
    /// The task that it is a point of.
    source: Pair,
}

/// Takes the code and the record back to just before `target`, a row or an agent step.
pub fn rewind(pair: &Pair, target: &str) -> Result<Left> {
    let status = Status::read(pair)?;
    let warp = pair.hub.warp();
    let handed_off = status.handoff.as_ref().zip(warp.tip(&status.parent)?);
    if status.landed.is_some()
        || handed_off.map(|(commit, tip)| warp.is_ancestor(commit, &tip)).transpose()? == Some(true)
    {
        let error = wrong_state(&status, "has landed, and its commit cannot be taken back");
        return Err(Error { hints: vec![format!("lyx loom fork --at {target} --task {}", pair.slug)], ..error });
    }
    if pair.snapshot()?.load::<landing::State>(landing::State::PATH)?.is_some_and(|state| state.pull.is_some()) {
        let hints = ["loom amend \"WHAT TO ADD\"", &format!("loom fork --at {target}")];
        let hints = hints.map(|words| format!("lyx {words} --task {}", pair.slug)).into();
        return Err(Error {
            hints,
            ..wrong_state(&status, "has commits for a pull request, which cannot be taken back")
        });
    }
    status::require_not_by_hand(&status)?;
    let held = Held::take(pair)?;
    let point = Point::find(pair, target)?;
    let mut run = open_quiet(&held)?;
    if matches!(run.record.open_step()?, Some(Step { action: Action::Landing { .. }, .. })) {
        return Err(wrong_state(&status, "was cut off in the middle of landing, and must be run first"));
    }
    held.mend()?;
    let worktree = pair.worktree()?;
    if !worktree.is_on_its_branch()? {
        return Err(Error::new(ErrorCode::WrongState, format!("{} is not on its branch", pair.warp.display()))
            .hint(format!("lyx fabric checkout {} --task {}", pair.branch(), pair.slug)));
    }
    let record = run.record.rescue()?;
    let left = Left { code: worktree.rescue()?, record };

    let terms = run.course.terms();
    drop(run);
    point.restore(&held, terms, "rewound")?;
    Ok(left)
}

/// Makes a new task that starts where `pair` stood just before `target`.
pub fn fork(pair: &Pair, target: &str, slug: Option<Slug>, land: Mode) -> Result<Pair> {
    let point = Point::find(pair, target)?;
    let weft = pair.snapshot()?;
    let mut task: Task = require(&weft, Task::PATH, pair)?;
    task.flags.land = Some(land);
    task.by_hand = None;
    task.forked_by.push(pair.hub.warp().committer()?);
    let recipe = task::weft::recipe_text(&weft)?;
    let origin: TaskOrigin = pair.origin()?;

    let fork = match slug {
        Some(slug) => pair.hub.pair(&slug),
        None => pair.hub.free_pair(&format!("{} fork", sys::text::shorten(pair.slug.as_str(), 34)))?,
    };
    let held = Held::take(&fork)?;
    fork.create(&held.lock, &origin)?;
    point.restore(
        &held,
        Verb::Run { task: Box::new(task), recipe, parent: origin.parent },
        &format!("forked from {}", pair.slug),
    )?;
    Ok(fork)
}

/// Ends a task. Its unmerged work is kept under rescue refs, and its record is archived.
pub fn abandon(pair: &Pair, pass: ApplyMode) -> Result<HubAction> {
    if pass == ApplyMode::Apply && pair.exists()? {
        let held = Held::take(pair)?;
        if task::weft::require_run(pair).is_ok() {
            open_quiet(&held)?.apply(&Verb::Abandon {})?;
        }
    }
    removal::end(pair, pass)
}

/// Opens the run of a task that has no driver, and ends the agents that may have outlived one.
pub(crate) fn open_quiet(held: &Held) -> Result<Run> {
    let mut run = Run::open(held)?;
    run.apply_requests(&Requests::of(&held.pair))?;
    run.withdraw_attempts(&held.pair).map(|()| run)
}

/// The attempts that had ended by then stay, since the code has their commits.
fn forget_open_attempt(id: &StepId, then: &StoreSnapshot, files: &mut FilesByPath) -> Result<()> {
    let Some(mut step) = then.load::<Step>(&id.path())? else { return Ok(()) };
    let Action::Agent(agent) = &mut step.action else { return Ok(()) };
    files.remove(&id.attempt_path(agent.attempts.len(), "prompt.md"));
    agent.attempts.pop();
    if agent.attempts.is_empty() {
        files.retain(|path, _| !std::path::Path::new(path).starts_with(id.folder()));
    } else {
        files.insert(id.path(), sys::stored::encode(&step)?);
    }
    Ok(())
}

impl Point {
    /// A row stands for the first time that the run entered it.
    fn find(pair: &Pair, target: &str) -> Result<Self> {
        let now = pair.snapshot()?;
        let walk: Walk = require(&now, STATUS, pair)?;
        let row = walk.visits.keys().find(|row| row.0.eq_ignore_ascii_case(target));
        let steps = task::weft::steps(&now)?;
        let step = steps.iter().find(|step| step.id == StepId::new(target));

        // Rewinds leave abandoned stretches in the weft's log. Times tell those from the stretch that counts now.
        let (name, then) = match (row, step) {
            (Some(row), _) => {
                let enters = |then: &StoreSnapshot| {
                    Ok(then
                        .load::<Walk>(STATUS)?
                        .is_some_and(|it| it.row == *row && walk.history.starts_with(&it.history)))
                };
                (row.to_string(), now.earliest(enters)?)
            }
            (None, Some(step @ Step { action: Action::Agent(agent), .. })) if agent.role != shuttle::Role::Resolve => {
                let begins = |then: &StoreSnapshot| {
                    Ok(then.load::<Step>(&step.id.path())?.is_some_and(|it| it.began == step.began))
                };
                (step.id.to_string(), now.earliest(begins)?)
            }
            (None, Some(step)) => {
                let message = format!("a run cannot start again at the step {}", step.id);
                return Err(Error::new(ErrorCode::BadInput, message).hint(format!("name its row, {}", step.row)));
            }
            (None, None) => {
                let agents = steps.iter().filter(|step| matches!(step.action, Action::Agent(_)));
                let names = walk.visits.keys().map(ToString::to_string).chain(agents.map(|step| step.id.to_string()));
                let message =
                    format!("the run has reached no row or step `{target}`; {}", formats::did_you_mean(target, names));
                return Err(Error::new(ErrorCode::BadInput, message).hint(format!("lyx loom log --task {}", pair.slug)));
            }
        };
        let then = then.ok_or_else(|| {
            Error::new(ErrorCode::Damaged, format!("the weft's history does not reach back to {name}"))
                .hint("name a later row or step")
        })?;
        let mut files = then.read_everything()?;
        let mut journal: Journal = require(&then, Journal::PATH, pair)?;
        for commit in [journal.work().head().clone()].into_iter().chain(journal.unjoined()) {
            if pair.hub.warp().resolve(commit.as_str())?.is_none() {
                let message =
                    format!("the repository no longer has the task's commit {} from before {name}", commit.short());
                return Err(Error::new(ErrorCode::Damaged, message).hint("name an earlier row or step"));
            }
        }
        // The commit that begins a step holds all that led up to it, and only the step itself is to be forgotten.
        let (open, open_in_lanes) = journal.restore();
        if let Some(open) = open {
            files.retain(|path, _| !std::path::Path::new(path).starts_with(open.folder()));
        }
        open_in_lanes.iter().try_for_each(|open| forget_open_attempt(open, &then, &mut files))?;
        // A fork has no part in its source's pull request.
        if let Some(state) = then.load::<landing::State>(landing::State::PATH)?.filter(|state| state.pull.is_some()) {
            files.insert(landing::State::PATH.to_owned(), sys::stored::encode(&state.without_pull())?);
        }

        files.insert(Journal::PATH.to_owned(), sys::stored::encode(&journal)?);
        let has_code =
            pair.hub.warp().tree_of(journal.work().head())? != pair.hub.warp().tree_of(journal.work().base())?;
        let later = steps.iter().filter(|step| has_code && step.began.sequence > journal.sequence());
        let rejections = later.filter_map(|step| match &step.action {
            Action::Verb(rejection @ Verb::Reject { row: None, .. }) => Some(rejection.clone()),
            _ => None,
        });
        let rejections = rejections.collect();
        Ok(Self { name, files, rejections, source: pair.clone() })
    }

    /// Makes this point the task's present, in a new commit, so that the weft's history only ever grows.
    /// The operator's latest `terms` stay in force, but for what was added to the intent since.
    fn restore(mut self, held: &Held, mut terms: Verb, how: &str) -> Result<()> {
        let mut store = held.store()?;
        // A fork inherits the history too, so that it can itself be rewound and forked.
        store.continue_history_of(&self.source.snapshot()?);
        // A fork is a task of its own.
        self.files.extend(store.read_all(TaskOrigin::PATH)?);
        store.replace_everything(self.files)?;
        let mut run = Run::in_store(&held.pair, store)?;
        if let Verb::Run { task, recipe, .. } = &mut terms {
            // The recipe had yet to be chosen.
            if run.course.recipe.is_a_router() {
                recipe.clone_from(&run.course.recipe.text);
            }
            for dropped in task.amendments.iter().skip(run.course.task.amendments.len()) {
                log::warn!("this amendment came later, and is left behind: {}", sys::text::shorten(dropped, 200));
            }
            task.amendments.clone_from(&run.course.task.amendments);
        }
        run.record.journal().unjoined().iter().try_for_each(|commit| held.pair.pin_commit(commit))?;
        let walk = &mut run.course.walk;
        walk.state = State::Paused;
        walk.stop = Some(Stop::because(format!("{how}, and stands before {}", self.name)));
        self.rejections.iter().try_for_each(|verb| run.take_in(verb))?;
        run.apply(&terms)?;
        run.record.finish_rewind(&held.pair.worktree()?)
    }
}
