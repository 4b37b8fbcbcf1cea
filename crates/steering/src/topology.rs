//! Making a hub and its pairs, listing them, and mending them.

use std::path::{Path, PathBuf};

use fabric::{ApplyMode, FolderContext, Hub, HubAction, HubActionResult, HubCloneRequest, Pair, Slug, TaskOrigin};
use git::{Branch, RemoteUrl};
use loom::Held;
use serde::Serialize;
use settings::config;
use shed::RowName;
use status::{Status, TaskState};
use sys::{Error, ErrorCode, Lock, Machine, Result};
use task::weft::is_record;

/// A pair, as `fabric list` shows it.
#[derive(Debug, Serialize)]
pub struct Listed {
    pub task: Slug,
    /// `None` without a run, or with one that cannot be read.
    pub state: Option<TaskState>,
    pub row: Option<RowName>,
    /// False for a task that is only on the remote.
    pub here: bool,
    pub warp: PathBuf,
    pub weft: PathBuf,
    pub branch: Branch,
    pub parent: Option<Branch>,
    pub claimed_by: Option<String>,
    /// In a hub that pushes: whether the remote was last seen without some of it.
    pub unpushed: bool,
    /// What is wrong with it, in words.
    pub drift: Vec<String>,
}

pub fn clone(machine: &Machine, weft: &RemoteUrl, warp: Option<&RemoteUrl>, into: &Path) -> Result<Hub> {
    let timing = config::timing_of(None)?;
    let furniture = &crate::adopt::furniture();
    let hub = HubCloneRequest { weft, warp, into, timing, shipped_files: furniture }.carry_out()?;
    [Some(weft), warp].into_iter().flatten().for_each(mention_secret);
    hub.write_launcher(&machine.lyx).map(|()| hub)
}

/// Makes the hub of `place` one that pushes.
pub fn connect(machine: &Machine, place: &FolderContext, weft: &RemoteUrl, warp: Option<&str>) -> Result<Hub> {
    let hub = crate::adopt::adopt(machine, place)?;
    hub.connect(weft, warp, config::timing_of(Some(&hub))?)?;
    mention_secret(weft);
    Ok(hub)
}

fn mention_secret(url: &RemoteUrl) {
    if url.has_secret() {
        log::warn!("the credentials for {url} were used once and are not stored; give them to a git credential helper");
    }
}

/// Makes a pair with no run. A task that is only on the remote is brought here.
pub fn add(machine: &Machine, place: &FolderContext, slug: &Slug, base: Option<&str>) -> Result<Pair> {
    let origin = TaskOrigin::choose(place, base)?;
    let held = Held::here(&crate::adopt::adopt(machine, place)?.pair(slug))?;
    let remotes = config::remotes(&held.pair.hub)?;
    if let Some(Err(error)) = remotes.as_ref().map(|remotes| remotes.fetch_task(&held.pair)) {
        log::warn!("the remote may have a task of this name: {error}");
    }
    match remotes.filter(|_| base.is_none()) {
        Some(remotes) if held.pair.is_behind_remote()? && !held.pair.is_here()? => {
            log::info!("the remote has this task, and it is brought here");
            held.catch_up(&remotes).map(drop)?;
        }
        _ if held.pair.is_half_made()? => held.mend().and_then(|_| held.store()).map(drop)?,
        _ => held.pair.create_for_a_person(&held.lock, &origin)?,
    }
    Ok(held.pair)
}

/// Takes the prime and its weft to `branch`. In a pair, only its own branch can be checked out.
pub fn check_out(machine: &Machine, place: &FolderContext, branch: &Branch) -> Result<Hub> {
    let hub = crate::adopt::adopt(machine, place)?;
    let Some(pair) = place.task.as_ref().map(|slug| hub.pair(slug)) else { return hub.check_out(branch).map(|()| hub) };
    if *branch != pair.branch() {
        let message = format!("the task `{}` works on its own branch, {}", pair.slug, pair.branch());
        return Err(
            Error::new(ErrorCode::WrongState, message).hint(format!("to land it elsewhere: lyx run --base {branch}"))
        );
    }
    let held = Held::here(&pair)?;
    held.mend()?;
    let worktree = pair.worktree()?;
    // A commit that only a detached HEAD names would be left behind.
    if worktree.git().current_branch()?.is_none() {
        log::info!("where HEAD was is kept as {}", worktree.keep_under_rescue_ref(&worktree.git().head()?)?);
    }
    worktree.git().switch(branch).and_then(|()| worktree.follow_submodules()).map(|()| hub)
}

pub fn list(hub: &Hub) -> Result<Vec<Listed>> {
    hub.slugs()?.iter().map(|slug| Listed::read(&hub.pair(slug))).collect()
}

impl Listed {
    pub fn read(pair: &Pair) -> Result<Self> {
        let status = Status::glance(pair);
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

/// Mends each way in which the hub differs from its recorded layout.
pub fn reconcile(machine: &Machine, hub: &Hub, pass: ApplyMode) -> Result<Vec<HubAction>> {
    if pass == ApplyMode::Apply {
        hub.clear_left_locks()?;
    }
    let mut items = hub.reconcile(pass, &crate::adopt::furniture(), &machine.lyx)?;
    for pair in if hub.has_weft() { hub.pairs()? } else { Vec::new() } {
        if pass == ApplyMode::Apply {
            // Taking its lock mends what a power cut has torn.
            pair.try_lock()?;
        }
        let mut drift = pair.drift()?;
        let is_busy = Lock::is_held(&pair.lock_path());
        if !is_busy && hub.edits_in(&pair.weft)?.iter().any(|path| is_record(path)) {
            drift.push("files of its record are changed");
        }
        let item = HubAction::new(&pair.slug, format_args!("mend it: {}", drift.join(", ")));
        let item = if is_busy { item.with_result(HubActionResult::Kept, pair.busy_error()) } else { item };
        items.extend((!drift.is_empty()).then(|| item.carry_out(pass, || mend(&Held::here(&pair)?))));
    }
    Ok(items)
}

fn mend(held: &Held) -> Result<Vec<String>> {
    let mut rescued = [held.pair.move_obstacles_away(&held.lock)?, held.mend()?].concat();
    let mut store = held.store()?;
    let mut edited = store.edited_paths()?;
    edited.retain(|path| is_record(path));
    rescued.extend(store.set_edits_aside(&edited)?);
    Ok(rescued)
}
