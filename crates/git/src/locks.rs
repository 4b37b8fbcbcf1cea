//! Git's lock files, after a process of lyx's, or its git alone, was killed while it held them.
//!
//! A lock does not name its owner. One is removed only if it was made while a killed process of lyx's was at work
//! there, and no git is running that could still want it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sys::clock::Timestamp;
use sys::{Lock, Result, fs};

use crate::{Branch, CommitId, Git, Location};

const IN_FLIGHT: &str = "git-";
/// How long after its start one of lyx's git commands may still take a lock, since hooks run in between.
const COMMAND_SPAN: Duration = Duration::from_secs(600);
/// Git's exit code for a wrong usage. Any above it is a signal's.
const HIGHEST_OWN_CODE: i32 = 129;
/// A file's time and lyx's own come from clocks of different grain.
const TICK: Duration = Duration::from_millis(20);

/// A file in `.git/lyx` that exists while a git command of this process may hold locks. One that is left over says
/// in which checkout, and since when.
pub(crate) struct InFlight {
    path: PathBuf,
    _lock: Lock,
}

impl InFlight {
    /// Without a mark a left lock is only reported, so failing to make one is no fault.
    pub fn mark(checkout: &Path) -> Option<Self> {
        let (folder, worktree) = place_of_marks(checkout)?;
        let path = folder.join(name_of_mark(sys::process::token(), sys::clock::now(), &worktree));
        Some(Self { _lock: Lock::try_take(&path).ok()??, path })
    }

    /// After a git command that began at `since`: if a signal has ended it, its locks are removed, now or later.
    pub fn clear_if_killed(checkout: &Path, since: Timestamp, exit_code: i32) {
        if let Some((folder, worktree)) = place_of_marks(checkout).filter(|_| exit_code > HIGHEST_OWN_CODE) {
            let _ = leave_mark(&folder, &worktree, since).and_then(|()| Git::at(checkout).clear_left_locks());
        }
    }
}

/// With git's name for the checkout, which is empty for the main one.
fn place_of_marks(checkout: &Path) -> Option<(PathBuf, String)> {
    let Location { private, common } = Location::of(checkout)?;
    let worktree = if private.join("commondir").exists() { fs::name_of(&private) } else { String::new() };
    Some((common.join("lyx"), worktree)).filter(|(folder, _)| folder.is_dir())
}

fn leave_mark(folder: &Path, worktree: &str, since: Timestamp) -> Result<()> {
    Lock::leave_as_dead(&folder.join(name_of_mark(&sys::process::unique_name(), since, worktree)))
}

/// The time is in the name, since whoever clears a mark signs it anew, and may be killed too.
fn name_of_mark(token: &str, since: Timestamp, worktree: &str) -> String {
    format!("{IN_FLIGHT}{token}+{}@{worktree}", since.as_millisecond())
}

/// An earlier version's marks have none.
fn time_in(name: &str) -> Option<Timestamp> {
    Timestamp::from_millisecond(name.split_once('+')?.1.parse().ok()?).ok()
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Git {
    /// Removes the locks that killed git commands of lyx's have left anywhere in the repository.
    pub fn clear_left_locks(&self) -> Result<()> {
        let common = self.location()?.common;
        for mark in fs::entries(&common.join("lyx"))? {
            let name = fs::name_of(&mark);
            let Some((owner, worktree)) = name.strip_prefix(IN_FLIGHT).and_then(|rest| rest.split_once('@')) else {
                continue;
            };
            let Some(holder) = Lock::holder(&mark) else { continue };
            // Taking a dead holder's lock also waits for the git that may have outlived it.
            let Some(held) = Lock::try_take(&mark)? else { continue };
            if held.follows_a_death() {
                let private =
                    if worktree.is_empty() { common.clone() } else { common.join("worktrees").join(worktree) };
                let since = time_in(owner).unwrap_or(holder.since);
                let until = since.checked_add(COMMAND_SPAN).unwrap_or(Timestamp::MAX);
                if !self.remove_locks(&Location { private, common: common.clone() }, since, until)? {
                    leave_mark(&common.join("lyx"), worktree, since)?;
                }
            }
            fs::remove_file(&mark)?;
        }
        Ok(())
    }

    /// Removes the locks that an agent left, which worked in this checkout from `began` and was gone at `ended`.
    pub fn clear_agents_locks(&self, began: Timestamp, ended: Timestamp) -> Result<()> {
        self.remove_locks(&self.location()?, began, ended).map(drop)
    }

    /// Removes the lock of a killed move of `branch` to `new`. It holds that value, which says whose it is.
    pub fn clear_move_lock(&self, branch: &Branch, new: &CommitId) -> Result<()> {
        let lock = self.location()?.common.join(format!("{}.lock", branch.reference()));
        let is_ours = |value: Vec<u8>| new.0.as_bytes().starts_with(value.trim_ascii());
        let find = || Ok(Vec::from_iter(fs::read(&lock)?.is_some_and(is_ours).then(|| lock.clone())));
        self.remove_once_quiet(find).map(drop)
    }

    fn remove_locks(&self, Location { private, common }: &Location, from: Timestamp, until: Timestamp) -> Result<bool> {
        let span = from.checked_sub(TICK).unwrap_or(from)..=until.checked_add(TICK).unwrap_or(until);
        // Archives and some file systems keep only whole seconds.
        let is_in_time =
            |made: Timestamp| span.contains(&made) || Timestamp::from_second(from.as_second()).ok() == Some(made);
        self.remove_once_quiet(|| {
            let folders = ["refs/lyx", "refs/heads/lyx", "refs/remotes"].into_iter();
            let refs = folders.flat_map(|folder| fs::files_below(&common.join(folder)));
            let candidates = fs::entries(private)?.into_iter().chain(refs).chain([common.join("packed-refs.lock")]);
            let locks = candidates.filter(|file| file.extension().is_some_and(|extension| extension == "lock"));
            let is_left = |file: &PathBuf| file.is_file() && fs::modified(file).is_some_and(is_in_time);
            Ok(locks.chain([common.join("packed-refs.new")]).filter(is_left).collect())
        })
    }

    /// Removes what `find` gives, at a moment when no git is at work in the repository. Says whether one came
    /// within a few seconds.
    fn remove_once_quiet(&self, find: impl Fn() -> Result<Vec<PathBuf>>) -> Result<bool> {
        for _ in 0..100 {
            let locks = find()?;
            if locks.is_empty() {
                return Ok(true);
            }
            let others = self.checkouts().unwrap_or_default().into_iter().map(|checkout| checkout.folder);
            if !sys::reap::git_runs_in(&others.chain([self.folder().to_owned()]).collect::<Vec<_>>())?
                && find()? == locks
            {
                return locks.iter().try_for_each(|lock| fs::remove_file(lock)).map(|()| true);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(false)
    }
}
