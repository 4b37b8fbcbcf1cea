//! The commands that make a hub and its pairs, list them, and repair them.

use std::path::{Path, PathBuf};

use fabric::{ApplyMode, FolderContext, Hub, HubAction, HubActionResult, HubCloneRequest, Pair, Slug, TaskOrigin};
use git::{Branch, RemoteUrl};
use loom::LockedTask;
use serde::Serialize;
use settings::config;
use shed::RowName;
use status::{TaskState, TaskStatus};
use sys::{Error, ErrorCode, Lock, Machine, Result};
use task::weft::is_written_only_by_lyx;

/// One line of `lyx fabric list`: a task's pair, with its folders, its branches and the state of its run.
#[derive(Debug, Serialize)]
pub struct ListedPair {
    pub task: Slug,
    /// The state of the task's run. `None` without a run, or with one that cannot be read.
    pub state: Option<TaskState>,
    /// The row of its recipe that the run is at. `None` if `state` is.
    pub row: Option<RowName>,
    /// Whether the task is in this hub. It is false for a task that is only on the remote.
    pub here: bool,
    /// The task's worktree of the project.
    pub warp: PathBuf,
    /// The folder in which the task's weft is checked out.
    pub weft: PathBuf,
    pub branch: Branch,
    /// The branch that the task is to land on. `None` if that cannot be read.
    pub parent: Option<Branch>,
    /// The other hub that holds the task, as the remote was last seen.
    pub claimed_by: Option<String>,
    /// In a hub that pushes: whether the remote was last seen without some of the task's commits.
    pub unpushed: bool,
    /// What is wrong with the pair, in words.
    pub drift: Vec<String>,
}

/// Makes a hub in the folder `into` by cloning the remotes of an existing one.
pub fn clone(machine: &Machine, weft: &RemoteUrl, warp: Option<&RemoteUrl>, into: &Path) -> Result<Hub> {
    let timing = config::timing_of(None)?;
    let shipped_files = &crate::adopt::shipped_files();
    let hub = HubCloneRequest { weft, warp, into, timing, shipped_files }.carry_out()?;
    [Some(weft), warp].into_iter().flatten().for_each(warn_about_credentials);
    hub.write_launcher(&machine.lyx).map(|()| hub)
}

/// Connects the folder's hub, which is made if there is none, to the remote `weft`, so that the hub pushes.
pub fn connect(machine: &Machine, folder_context: &FolderContext, weft: &RemoteUrl, warp: Option<&str>) -> Result<Hub> {
    let hub = crate::adopt::adopt(machine, folder_context)?;
    hub.connect(weft, warp, config::timing_of(Some(&hub))?)?;
    warn_about_credentials(weft);
    Ok(hub)
}

/// Warns that lyx does not store the credentials in `url`, if it has any.
fn warn_about_credentials(url: &RemoteUrl) {
    if url.has_secret() {
        log::warn!("the credentials for {url} were used once and are not stored; give them to a git credential helper");
    }
}

/// Makes a pair with no run. A task that is only on the remote is brought here.
pub fn add(machine: &Machine, folder_context: &FolderContext, slug: &Slug, base: Option<&str>) -> Result<Pair> {
    let origin = TaskOrigin::choose(folder_context, base)?;
    let locked = LockedTask::lock_locally(&crate::adopt::adopt(machine, folder_context)?.pair(slug))?;
    let remotes = config::remotes(&locked.pair.hub)?;
    if let Some(Err(error)) = remotes.as_ref().map(|remotes| remotes.fetch_task(&locked.pair)) {
        log::warn!("the remote may have a task of this name: {error}");
    }
    match remotes.filter(|_| base.is_none()) {
        Some(remotes) if locked.pair.is_behind_remote()? && !locked.pair.is_here()? => {
            log::info!("the remote has this task, and it is brought here");
            locked.catch_up(&remotes).map(drop)?;
        }
        _ if locked.pair.is_half_made()? => locked.repair().and_then(|_| locked.store()).map(drop)?,
        _ => locked.pair.create_for_a_person(&locked.lock, &origin)?,
    }
    Ok(locked.pair)
}

/// Switches the prime and its weft to `branch`. In a pair, only the pair's own branch can be checked out.
pub fn check_out(machine: &Machine, folder_context: &FolderContext, branch: &Branch) -> Result<Hub> {
    let hub = crate::adopt::adopt(machine, folder_context)?;
    let Some(pair) = folder_context.task.as_ref().map(|slug| hub.pair(slug)) else {
        return hub.check_out(branch).map(|()| hub);
    };
    if *branch != pair.branch() {
        let message = format!("the task `{}` works on its own branch, {}", pair.slug, pair.branch());
        return Err(
            Error::new(ErrorCode::WrongState, message).hint(format!("to land it elsewhere: lyx run --base {branch}"))
        );
    }
    let locked = LockedTask::lock_locally(&pair)?;
    locked.repair()?;
    let worktree = pair.worktree()?;
    // A commit that only a detached HEAD names would be left behind.
    if worktree.git().current_branch()?.is_none() {
        log::info!("where HEAD was is kept as {}", worktree.keep_under_rescue_ref(&worktree.git().head()?)?);
    }
    worktree.git().switch(branch).and_then(|()| worktree.follow_submodules()).map(|()| hub)
}

/// Describes each pair of the hub, including those that are only on the remote.
pub fn list(hub: &Hub) -> Result<Vec<ListedPair>> {
    hub.slugs()?.iter().map(|slug| ListedPair::read(&hub.pair(slug))).collect()
}

impl ListedPair {
    pub fn read(pair: &Pair) -> Result<Self> {
        let status = TaskStatus::read_without_obligations(pair);
        let here = pair.is_here()?;
        let drift = if here { pair.drift()? } else { Vec::new() }.into_iter().map(String::from);
        let damage = status.as_ref().err().filter(|error| error.code != ErrorCode::NoTask).map(ToString::to_string);
        Ok(Self {
            task: pair.slug.clone(),
            state: status.as_ref().ok().map(|status| status.state),
            row: status.ok().map(|status| status.row),
            here,
            warp: pair.warp.clone(),
            weft: pair.weft.clone(),
            branch: pair.branch(),
            parent: pair.origin().ok().map(|origin| origin.parent),
            claimed_by: pair.foreign_claim()?.map(|claim| claim.holder()),
            unpushed: pair.hub.weft_url()?.is_some() && pair.has_unpushed()?,
            drift: drift.chain(damage).collect(),
        })
    }
}

/// Repairs each way in which the hub differs from its recorded layout.
pub fn reconcile(machine: &Machine, hub: &Hub, mode: ApplyMode) -> Result<Vec<HubAction>> {
    if mode == ApplyMode::Apply {
        hub.clear_left_locks()?;
    }
    let mut actions = hub.reconcile(mode, &crate::adopt::shipped_files(), &machine.lyx)?;
    for pair in if hub.has_weft() { hub.pairs()? } else { Vec::new() } {
        if mode == ApplyMode::Apply {
            // Taking the task's lock repairs the files that a power cut has torn.
            pair.try_lock()?;
        }
        let mut drift = pair.drift()?;
        let is_busy = Lock::is_held(&pair.lock_path());
        if !is_busy && hub.edits_in(&pair.weft)?.iter().any(|path| is_written_only_by_lyx(path)) {
            drift.push("files of its record are changed");
        }
        let action = HubAction::new(&pair.slug, format_args!("mend it: {}", drift.join(", ")));
        let action = if is_busy { action.with_result(HubActionResult::Kept, pair.busy_error()) } else { action };
        actions.extend(
            (!drift.is_empty()).then(|| action.carry_out(mode, || repair_pair(&LockedTask::lock_locally(&pair)?))),
        );
    }
    Ok(actions)
}

/// Restores what is missing of a pair, and the files of its weft that were edited. Returns what had to be rescued.
fn repair_pair(locked: &LockedTask) -> Result<Vec<String>> {
    let mut rescued = [locked.pair.move_obstacles_away(&locked.lock)?, locked.repair()?].concat();
    let mut store = locked.store()?;
    let mut edited = store.edited_paths()?;
    edited.retain(|path| is_written_only_by_lyx(path));
    rescued.extend(store.set_edits_aside(&edited)?);
    Ok(rescued)
}
