//! The commands with which a person commits, pushes and pulls. In a pair they act on that pair, and in the prime on the
//! whole hub.

use fabric::{ApplyMode, FolderContext, Hub, HubAction, HubActionResult, Pair, Remotes, SharedBranch};
use git::CommitOutcome;
use landing::ManualMerge;
use loom::LockedTask;
use settings::config;
use sys::{Error, ErrorCode, Lock, Result};
use task::weft::is_written_only_by_lyx;

/// The subject of a commit for which the person gives no message.
const DEFAULT_SUBJECT: &str = "Keep edits made by hand";

/// Commits the board, and the weft that belongs to the folder. In a pair, a `message` has the code committed too.
pub fn commit(folder_context: &FolderContext, message: Option<&str>) -> Result<Vec<HubAction>> {
    let hub = folder_context.require_hub()?;
    let subject = message.unwrap_or(DEFAULT_SUBJECT);
    let committed = |item: &str, paths: Vec<String>| {
        let done = HubAction {
            result: HubActionResult::Done,
            ..HubAction::new(item, format_args!("commit {}", sys::text::list_first_few(&paths)))
        };
        (!paths.is_empty()).then_some(done)
    };
    let mut actions = Vec::new();
    match pair_of(folder_context)? {
        Some(pair) if hub.edits_in(&pair.weft)?.is_empty() && message.is_none() => {}
        Some(pair) => {
            let locked = LockedTask::lock_locally(&pair)?;
            locked.repair()?;
            actions.extend(
                message.map(|message| commit_code(&pair, message)).transpose()?.and_then(|it| committed("code", it)),
            );
            actions.extend(committed("weft", commit_weft(&locked, subject)?));
        }
        None => actions
            .extend(committed("weft", hub.prime_weft_branch()?.commit(subject, hub.warp().resolve("HEAD")?.as_ref())?)),
    }
    actions.extend(committed("board", hub.board().commit(subject, None)?));
    Ok(actions)
}

/// Commits all changes in the task's worktree, and returns their paths.
fn commit_code(pair: &Pair, message: &str) -> Result<Vec<String>> {
    let worktree = pair.worktree()?;
    let merge = ManualMerge::open(pair)?;
    if merge.is_in_progress()? {
        merge.require_resolved()?;
    } else if let Err(error) = merge.require_clean()
        && error.code != ErrorCode::UnsavedWork
    {
        return Err(error);
    }
    pair.worktree()?.confirm_sound()?;
    let paths = worktree.changes()?.iter().map(|change| change.path.display().to_string()).collect();
    match worktree.commit(message)? {
        CommitOutcome::Created(_) => Ok(paths),
        CommitOutcome::Rejected(said) => {
            Err(Error::new(ErrorCode::Git, format!("a git hook refused the commit:\n{said}"))
                .hint("mend what it reports"))
        }
    }
}

/// Commits a person's edits in the task's weft, and returns their paths. Junk files and the files that only lyx may
/// write are left out.
fn commit_weft(locked: &LockedTask, subject: &str) -> Result<Vec<String>> {
    let mut store = locked.store()?;
    let (written_by_lyx, mut paths): (Vec<_>, Vec<_>) =
        store.edited_paths()?.into_iter().partition(|path| is_written_only_by_lyx(path));
    paths.retain(|path| !formats::plan::is_junk_file(path));
    if !written_by_lyx.is_empty() {
        let names = sys::text::list_first_few(&written_by_lyx);
        log::warn!("only lyx writes {names}, so that is not committed; `lyx fabric reconcile` puts it back");
    }
    store.adopt_edits(&paths)?;
    store.commit_for(subject, locked.pair.hub.warp().tip(&locked.pair.branch())?.as_ref()).map(|()| paths)
}

/// Pushes what is committed. The prime's own branch is the user's to push.
pub fn push(folder_context: &FolderContext) -> Result<Vec<HubAction>> {
    exchange(folder_context, &[TransferDirection::Push], false)
}

/// Takes in what other hubs have pushed. If this hub's work on a task is in the way, the task is refused; with `force`,
/// the work is saved under a rescue ref instead.
pub fn pull(folder_context: &FolderContext, force: bool) -> Result<Vec<HubAction>> {
    exchange(folder_context, &[TransferDirection::Pull], force)
}

/// Commits, pulls and pushes. In a hub that does not push, it only commits.
pub fn sync(folder_context: &FolderContext, message: Option<&str>) -> Result<Vec<HubAction>> {
    let mut actions = commit(folder_context, message)?;
    match folder_context.require_hub()?.weft_url()? {
        Some(_) => {
            actions.extend(exchange(folder_context, &[TransferDirection::Pull, TransferDirection::Push], false)?)
        }
        None => {
            log::warn!("the hub has no remote, so nothing is pulled or pushed; `lyx fabric remote URL` gives it one")
        }
    }
    Ok(actions)
}

/// The direction of a transfer between a hub and its remote: a pull or a push.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum TransferDirection {
    Pull,
    Push,
}

/// The result of pulling or pushing one branch or task. `None` means that there was nothing to transfer. `Some` has the
/// rescue refs of any work that had to be set aside.
type TransferResult = Option<Vec<String>>;

/// Fetches, and then transfers the board and the tasks in each of `directions`. Returns a line of the report for each
/// thing that was transferred, or could not be.
fn exchange(folder_context: &FolderContext, directions: &[TransferDirection], force: bool) -> Result<Vec<HubAction>> {
    let hub = folder_context.require_hub()?;
    let remotes = config::remotes(hub)?.ok_or_else(|| {
        Error::new(ErrorCode::Remote, "the hub has no remote")
            .hint("make an empty repository for its weft, then: lyx fabric remote URL")
    })?;
    remotes.fetch_all()?;
    let pair = pair_of(folder_context)?;
    let mut actions = Vec::new();
    for &direction in directions {
        let mut report = |item: &str, moved: Result<TransferResult>| {
            let action = HubAction::new(item, direction);
            actions.extend(match moved {
                Ok(moved) => moved.map(|rescued| action.carry_out(ApplyMode::Apply, || Ok(rescued))),
                Err(cause) if cause.code == ErrorCode::Busy => Some(action.with_result(HubActionResult::Kept, cause)),
                Err(cause) if cause.code == ErrorCode::UnsavedWork => {
                    Some(action.with_result(HubActionResult::Refused, cause))
                }
                Err(cause) => Some(action.with_result(HubActionResult::Failed, cause)),
            });
        };
        report("board", direction.transfer_shared_branch(&remotes, &hub.board()));
        if pair.is_none() {
            report("weft", direction.transfer_shared_branch(&remotes, &hub.prime_weft_branch()?));
        }
        if pair.is_none() && direction == TransferDirection::Pull {
            report("code", pull_prime(hub, &remotes).map(|moved| moved.then(Vec::new)));
        }
        for pair in pair.clone().map_or_else(|| hub.pairs(), |pair| Ok(vec![pair]))? {
            report(pair.slug.as_str(), direction.transfer_pair(&remotes, &pair, force));
        }
    }
    Ok(actions)
}

impl TransferDirection {
    /// Pulls or pushes a branch that all hubs write, such as the board's.
    fn transfer_shared_branch(self, remotes: &Remotes, shared: &SharedBranch) -> Result<TransferResult> {
        let moved = if self == Self::Pull { remotes.pull_shared(shared) } else { remotes.push_shared(shared) };
        Ok(moved?.then(Vec::new))
    }

    /// Pulls or pushes one task. With `force`, this hub's work is rescued if it is in the way.
    fn transfer_pair(self, remotes: &Remotes, pair: &Pair, force: bool) -> Result<TransferResult> {
        // A task that this hub cannot continue is no failure of the transfer. As `Busy`, it is reported as kept.
        pair.require_can_continue().map_err(|error| Error { code: ErrorCode::Busy, ..error })?;
        if !if self == Self::Pull { pair.is_behind_remote()? } else { pair.has_unpushed()? } {
            return if pair.exists()? { Ok(None) } else { Err(pair.not_found_error()) };
        }
        if Lock::is_held(&pair.lock_path()) {
            return Err(pair.busy_error());
        }
        let locked = LockedTask::lock_locally(pair)?;
        if !force {
            locked.require_no_work_to_rescue()?;
        }
        if self == Self::Pull {
            return locked.catch_up(remotes).map(Some);
        }
        let locked = locked.claim_and_catch_up(false)?;
        locked.claim.as_ref().map(|claim| claim.record_branch_tip().and_then(|()| claim.confirm())).transpose()?;
        Ok(Some(Vec::new()))
    }
}

/// Fast-forwards the prime's branch to the remote's, and returns whether it has moved. Fails if the two have diverged.
pub fn pull_prime(hub: &Hub, remotes: &Remotes) -> Result<bool> {
    let warp = hub.warp();
    warp.clear_abandoned_locks()?;
    let (Some(remote), Some(branch)) = (&remotes.warp, warp.current_branch()?) else { return Ok(false) };
    let theirs = remote.fetch_branch(&branch)?;
    let ours = warp.head()?;
    let Some(theirs) = theirs else { return Ok(false) };
    if warp.is_ancestor(&theirs, &ours)? {
        return Ok(false);
    }
    if !warp.is_ancestor(&ours, &theirs)? {
        let message = format!("{branch} has commits here that are not on {}, and the other way round", remote.name());
        return Err(Error::new(ErrorCode::UnsavedWork, message)
            .hint(format!("git pull --no-rebase {} {branch}", remote.name())));
    }
    warp.fast_forward(&theirs).map(|()| true)
}

/// Returns the pair that holds the folder, or `None` outside any task.
fn pair_of(folder_context: &FolderContext) -> Result<Option<Pair>> {
    let hub = folder_context.require_hub()?;
    Ok(folder_context.task.as_ref().map(|slug| hub.pair(slug)))
}
