//! Committing, pushing and pulling by hand. In a pair they act on that pair, and in the prime on the whole hub.

use fabric::{ApplyMode, FolderContext, Hub, HubAction, HubActionResult, Pair, Remotes, SharedBranch};
use git::CommitOutcome;
use landing::HandMerge;
use loom::Held;
use settings::config;
use sys::{Error, ErrorCode, Lock, Result};
use task::weft::is_record;

const BY_HAND: &str = "Keep edits made by hand";

/// Commits the board and the weft of `place`. With a message, a pair's code is committed too.
pub fn commit(place: &FolderContext, message: Option<&str>) -> Result<Vec<HubAction>> {
    let hub = place.require_hub()?;
    let subject = message.unwrap_or(BY_HAND);
    let committed = |item: &str, paths: Vec<String>| {
        let done = HubAction {
            result: HubActionResult::Done,
            ..HubAction::new(item, format_args!("commit {}", sys::text::list_first_few(&paths)))
        };
        (!paths.is_empty()).then_some(done)
    };
    let mut items = Vec::new();
    match pair_of(place)? {
        Some(pair) if hub.edits_in(&pair.weft)?.is_empty() && message.is_none() => {}
        Some(pair) => {
            let held = Held::here(&pair)?;
            held.mend()?;
            items.extend(
                message.map(|message| commit_code(&pair, message)).transpose()?.and_then(|it| committed("code", it)),
            );
            items.extend(committed("weft", commit_weft(&held, subject)?));
        }
        None => items
            .extend(committed("weft", hub.prime_weft_branch()?.commit(subject, hub.warp().resolve("HEAD")?.as_ref())?)),
    }
    items.extend(committed("board", hub.board().commit(subject, None)?));
    Ok(items)
}

fn commit_code(pair: &Pair, message: &str) -> Result<Vec<String>> {
    let worktree = pair.worktree()?;
    let merge = HandMerge::open(pair)?;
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

fn commit_weft(held: &Held, subject: &str) -> Result<Vec<String>> {
    let mut store = held.store()?;
    let (record, mut paths): (Vec<_>, Vec<_>) = store.edited_paths()?.into_iter().partition(|path| is_record(path));
    paths.retain(|path| !formats::plan::is_junk_file(path));
    if !record.is_empty() {
        let names = sys::text::list_first_few(&record);
        log::warn!("only lyx writes {names}, so that is not committed; `lyx fabric reconcile` puts it back");
    }
    store.adopt_edits(&paths)?;
    store.commit_for(subject, held.pair.hub.warp().tip(&held.pair.branch())?.as_ref()).map(|()| paths)
}

/// Pushes what is committed. The prime's own branch is the user's to push.
pub fn push(place: &FolderContext) -> Result<Vec<HubAction>> {
    exchange(place, &[Direction::Push], false)
}

/// Takes in what other hubs have pushed. Where a task's work here is in the way, it refuses; with `force` it rescues it.
pub fn pull(place: &FolderContext, force: bool) -> Result<Vec<HubAction>> {
    exchange(place, &[Direction::Pull], force)
}

/// Commits, pulls and pushes. In a hub that does not push, it only commits.
pub fn sync(place: &FolderContext, message: Option<&str>) -> Result<Vec<HubAction>> {
    let mut items = commit(place, message)?;
    match place.require_hub()?.weft_url()? {
        Some(_) => items.extend(exchange(place, &[Direction::Pull, Direction::Push], false)?),
        None => {
            log::warn!("the hub has no remote, so nothing is pulled or pushed; `lyx fabric remote URL` gives it one")
        }
    }
    Ok(items)
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Direction {
    Pull,
    Push,
}

/// What had to be rescued for it, unless nothing has moved.
type Moved = Option<Vec<String>>;

fn exchange(place: &FolderContext, directions: &[Direction], force: bool) -> Result<Vec<HubAction>> {
    let hub = place.require_hub()?;
    let remotes = config::remotes(hub)?.ok_or_else(|| {
        Error::new(ErrorCode::Remote, "the hub has no remote")
            .hint("make an empty repository for its weft, then: lyx fabric remote URL")
    })?;
    remotes.fetch_all()?;
    let pair = pair_of(place)?;
    let mut items = Vec::new();
    for &direction in directions {
        let mut note = |item: &str, moved: Result<Moved>| {
            let item = HubAction::new(item, direction);
            items.extend(match moved {
                Ok(moved) => moved.map(|rescued| item.carry_out(ApplyMode::Apply, || Ok(rescued))),
                Err(cause) if cause.code == ErrorCode::Busy => Some(item.with_result(HubActionResult::Kept, cause)),
                Err(cause) if cause.code == ErrorCode::UnsavedWork => {
                    Some(item.with_result(HubActionResult::Refused, cause))
                }
                Err(cause) => Some(item.with_result(HubActionResult::Failed, cause)),
            });
        };
        note("board", direction.of_shared(&remotes, &hub.board()));
        if pair.is_none() {
            note("weft", direction.of_shared(&remotes, &hub.prime_weft_branch()?));
        }
        if pair.is_none() && direction == Direction::Pull {
            note("code", pull_prime(hub, &remotes).map(|moved| moved.then(Vec::new)));
        }
        for pair in pair.clone().map_or_else(|| hub.pairs(), |pair| Ok(vec![pair]))? {
            note(pair.slug.as_str(), direction.of_pair(&remotes, &pair, force));
        }
    }
    Ok(items)
}

impl Direction {
    fn of_shared(self, remotes: &Remotes, shared: &SharedBranch) -> Result<Moved> {
        let moved = if self == Self::Pull { remotes.pull_shared(shared) } else { remotes.push_shared(shared) };
        Ok(moved?.then(Vec::new))
    }

    fn of_pair(self, remotes: &Remotes, pair: &Pair, force: bool) -> Result<Moved> {
        // It is not this verb's fault that the task has gone another way.
        pair.require_can_continue().map_err(|error| Error { code: ErrorCode::Busy, ..error })?;
        if !if self == Self::Pull { pair.is_behind_remote()? } else { pair.has_unpushed()? } {
            return if pair.exists()? { Ok(None) } else { Err(pair.not_found_error()) };
        }
        if Lock::is_held(&pair.lock_path()) {
            return Err(pair.busy_error());
        }
        let held = Held::here(pair)?;
        if !force {
            held.require_nothing_in_the_way()?;
        }
        if self == Self::Pull {
            return held.catch_up(remotes).map(Some);
        }
        let held = held.claimed(false)?;
        held.tenure.as_ref().map(|tenure| tenure.record_branch_tip().and_then(|()| tenure.confirm())).transpose()?;
        Ok(Some(Vec::new()))
    }
}

/// Moves the prime's branch on to the remote's, if it has no commits of its own.
pub fn pull_prime(hub: &Hub, remotes: &Remotes) -> Result<bool> {
    let warp = hub.warp();
    warp.clear_abandoned_locks()?;
    let (Some(remote), Some(branch)) = (&remotes.warp, warp.current_branch()?) else { return Ok(false) };
    let (Some(theirs), ours) = (remote.fetch_branch(&branch)?, warp.head()?) else { return Ok(false) };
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

fn pair_of(place: &FolderContext) -> Result<Option<Pair>> {
    let hub = place.require_hub()?;
    Ok(place.task.as_ref().map(|slug| hub.pair(slug)))
}
