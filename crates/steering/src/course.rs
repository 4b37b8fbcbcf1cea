//! The commands that change a task's course: rewinding it to an earlier point, forking it, and abandoning it.

use fabric::{ApplyMode, HubAction, Pair, Slug, TaskOrigin};
use gateway::Journal;
use git::StoreSnapshot;
use loom::{LockedTask, WritableRun};
use serde::Serialize;
use shed::{Stop, Walk, WalkState};
use status::{TaskStatus, wrong_state};
use sys::fs::FilesByPath;
use sys::{Error, ErrorCode, Result};
use task::weft::{STATUS, require};
use task::{DriverRequests, LandingMode, OperatorAction, Step, StepAction, StepId, TaskDefinition};

use crate::removal;

/// The rescue refs under which a rewind has saved the task's code and weft as they were before it.
#[derive(Debug, Serialize)]
pub struct RewindRescueRefs {
    /// The ref that has the code, in the project's repository.
    pub code: String,
    /// The ref that has the task's weft, in the weft's repository.
    #[serde(rename = "record")]
    pub weft: Option<String>,
}

/// A task's weft as it was just before a row or an agent step, which a rewind or a fork restores.
struct RestorePoint {
    /// The name of the row, or the id of the step.
    name: String,
    /// All files of the weft at that point.
    files: FilesByPath,
    /// The rejections of the code that came after this point. They are applied again, so that going back to earlier
    /// code is no way round a rejection.
    rejections: Vec<OperatorAction>,
    /// The task from whose history the point is taken.
    source: Pair,
}

/// Takes the code and the weft back to just before `target`, a row or an agent step. Returns where the state before
/// the rewind was saved.
pub fn rewind(pair: &Pair, target: &str) -> Result<RewindRescueRefs> {
    let status = TaskStatus::read(pair)?;
    let warp = pair.hub.warp();
    let handed_off = status.handoff.as_ref().zip(warp.tip(&status.parent)?);
    if status.landed.is_some()
        || handed_off.map(|(commit, tip)| warp.is_ancestor(commit, &tip)).transpose()? == Some(true)
    {
        let error = wrong_state(&status, "has landed, and its commit cannot be taken back");
        return Err(Error { hints: vec![format!("lyx loom fork --at {target} --task {}", pair.slug)], ..error });
    }
    if pair
        .snapshot()?
        .load::<landing::LandingState>(landing::LandingState::PATH)?
        .is_some_and(|state| state.pull.is_some())
    {
        let hints = ["loom amend \"WHAT TO ADD\"", &format!("loom fork --at {target}")];
        let hints = hints.map(|words| format!("lyx {words} --task {}", pair.slug)).into();
        return Err(Error {
            hints,
            ..wrong_state(&status, "has commits for a pull request, which cannot be taken back")
        });
    }
    status::require_not_landing_by_hand(&status)?;
    let locked = LockedTask::take(pair)?;
    let point = RestorePoint::find(pair, target)?;
    let mut run = open_and_end_agents(&locked)?;
    if matches!(run.weft.open_step()?, Some(Step { action: StepAction::Landing { .. }, .. })) {
        return Err(wrong_state(&status, "was cut off in the middle of landing, and must be run first"));
    }
    locked.repair()?;
    let worktree = pair.worktree()?;
    if !worktree.is_on_its_branch()? {
        return Err(Error::new(ErrorCode::WrongState, format!("{} is not on its branch", pair.warp.display()))
            .hint(format!("lyx fabric checkout {} --task {}", pair.branch(), pair.slug)));
    }
    let weft = run.weft.rescue()?;
    let rescue_refs = RewindRescueRefs { code: worktree.rescue()?, weft };

    let definition = run.execution.as_run_action();
    drop(run);
    point.restore(&locked, definition, "rewound")?;
    Ok(rescue_refs)
}

/// Makes a new task that starts where `pair` was just before `target`, a row or an agent step. Returns the new pair.
pub fn fork(pair: &Pair, target: &str, slug: Option<Slug>, land: LandingMode) -> Result<Pair> {
    let point = RestorePoint::find(pair, target)?;
    let weft = pair.snapshot()?;
    let mut task: TaskDefinition = require(&weft, TaskDefinition::PATH, pair)?;
    task.flags.land = Some(land);
    task.by_hand = None;
    task.forked_by.push(pair.hub.warp().committer()?);
    let recipe = task::weft::recipe_text(&weft)?;
    let origin: TaskOrigin = pair.origin()?;

    let fork = match slug {
        Some(slug) => pair.hub.pair(&slug),
        None => pair.hub.free_pair(&format!("{} fork", sys::text::shorten(pair.slug.as_str(), 34)))?,
    };
    let locked = LockedTask::take(&fork)?;
    fork.create(&locked.lock, &origin)?;
    point.restore(
        &locked,
        OperatorAction::Run { task: Box::new(task), recipe, parent: origin.parent },
        &format!("forked from {}", pair.slug),
    )?;
    Ok(fork)
}

/// Ends a task. Its unmerged work is kept under rescue refs, and its weft is archived.
pub fn abandon(pair: &Pair, mode: ApplyMode) -> Result<HubAction> {
    if mode == ApplyMode::Apply && pair.exists()? {
        let locked = LockedTask::take(pair)?;
        if task::weft::require_run(pair).is_ok() {
            open_and_end_agents(&locked)?.apply(&OperatorAction::Abandon {})?;
        }
    }
    removal::remove_abandoned(pair, mode)
}

/// Opens the run of a task that has no driver, applies the requests that were left for it, and ends any agents that
/// have outlived their driver.
pub(crate) fn open_and_end_agents(locked: &LockedTask) -> Result<WritableRun> {
    let mut run = WritableRun::open(locked)?;
    run.apply_requests(&DriverRequests::of(&locked.pair))?;
    run.withdraw_attempts(&locked.pair).map(|()| run)
}

/// Removes the attempt that was open in the step `id` from `files`, which are those of the snapshot `then`. The
/// attempts that had ended by then stay, since the code has their commits.
fn forget_open_attempt(id: &StepId, then: &StoreSnapshot, files: &mut FilesByPath) -> Result<()> {
    let Some(mut step) = then.load::<Step>(&id.path())? else { return Ok(()) };
    let StepAction::Agent(agent) = &mut step.action else { return Ok(()) };
    files.remove(&id.attempt_path(agent.attempts.len(), "prompt.md"));
    agent.attempts.pop();
    if agent.attempts.is_empty() {
        files.retain(|path, _| !std::path::Path::new(path).starts_with(id.folder()));
    } else {
        files.insert(id.path(), sys::stored::encode(&step)?);
    }
    Ok(())
}

impl RestorePoint {
    /// Finds the point just before `target` in the weft's history. For a row, that is the first time that the run
    /// entered it.
    fn find(pair: &Pair, target: &str) -> Result<Self> {
        let now = pair.snapshot()?;
        let walk: Walk = require(&now, STATUS, pair)?;
        let row = walk.visits.keys().find(|row| row.0.eq_ignore_ascii_case(target));
        let steps = task::weft::steps(&now)?;
        let step = steps.iter().find(|step| step.id == StepId::new(target));

        // Rewinds leave abandoned commits in the weft's log. The recorded times tell those from the commits of the run
        // as it is now.
        let (name, then) = match (row, step) {
            (Some(row), _) => {
                let enters = |then: &StoreSnapshot| {
                    Ok(then
                        .load::<Walk>(STATUS)?
                        .is_some_and(|it| it.row == *row && walk.history.starts_with(&it.history)))
                };
                (row.to_string(), now.earliest(enters)?)
            }
            (None, Some(step @ Step { action: StepAction::Agent(agent), .. }))
                if agent.role != shuttle::Role::Resolve =>
            {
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
                let agents = steps.iter().filter(|step| matches!(step.action, StepAction::Agent(_)));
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
        for commit in [journal.work().head().clone()].into_iter().chain(journal.unjoined_commits()) {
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
        if let Some(state) =
            then.load::<landing::LandingState>(landing::LandingState::PATH)?.filter(|state| state.pull.is_some())
        {
            files.insert(landing::LandingState::PATH.to_owned(), sys::stored::encode(&state.without_pull_request())?);
        }

        files.insert(Journal::PATH.to_owned(), sys::stored::encode(&journal)?);
        let has_code =
            pair.hub.warp().tree_of(journal.work().head())? != pair.hub.warp().tree_of(journal.work().base())?;
        let later = steps.iter().filter(|step| has_code && step.began.sequence > journal.sequence());
        let rejections = later.filter_map(|step| match &step.action {
            StepAction::Verb(rejection @ OperatorAction::Reject { row: None, .. }) => Some(rejection.clone()),
            _ => None,
        });
        let rejections = rejections.collect();
        Ok(Self { name, files, rejections, source: pair.clone() })
    }

    /// Makes this point the task's current state, in a new commit, so that the weft's history only ever grows.
    /// `definition` has the task's latest settings, recipe and parent, which stay in force, except for amendments made
    /// after this point. `how` begins the reason for which the task is then paused.
    fn restore(mut self, locked: &LockedTask, mut definition: OperatorAction, how: &str) -> Result<()> {
        let mut store = locked.store()?;
        // A fork inherits the history too, so that it can itself be rewound and forked.
        store.continue_history_of(&self.source.snapshot()?);
        // A fork is a task of its own, so it keeps its own origin file.
        self.files.extend(store.read_all(TaskOrigin::PATH)?);
        store.replace_everything(self.files)?;
        let mut run = WritableRun::in_store(&locked.pair, store)?;
        if let OperatorAction::Run { task, recipe, .. } = &mut definition {
            // At this point the recipe had yet to be chosen, so the run is to choose it again.
            if run.execution.recipe.is_a_router() {
                recipe.clone_from(&run.execution.recipe.text);
            }
            for dropped in task.amendments.iter().skip(run.execution.task.amendments.len()) {
                log::warn!("this amendment came later, and is left behind: {}", sys::text::shorten(dropped, 200));
            }
            task.amendments.clone_from(&run.execution.task.amendments);
        }
        run.weft.journal().unjoined_commits().iter().try_for_each(|commit| locked.pair.pin_commit(commit))?;
        let walk = &mut run.execution.walk;
        walk.state = WalkState::Paused;
        walk.stop = Some(Stop::because(format!("{how}, and stands before {}", self.name)));
        self.rejections.iter().try_for_each(|verb| run.apply_uncommitted(verb))?;
        run.apply(&definition)?;
        run.weft.finish_worktree_move(&locked.pair.worktree()?)
    }
}
