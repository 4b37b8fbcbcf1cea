//! Git's lock files, after a process of lyx's was killed while it held them.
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
        let Location { private, common } = Location::of(checkout)?;
        let worktree = if private.join("commondir").exists() { fs::name_of(&private) } else { String::new() };
        let folder = Some(common.join("lyx")).filter(|folder| folder.is_dir())?;
        let path = folder.join(format!("{IN_FLIGHT}{}@{worktree}", sys::process::token()));
        Some(Self { _lock: Lock::try_take(&path).ok()??, path })
    }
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
            let Some((_, worktree)) = name.strip_prefix(IN_FLIGHT).and_then(|rest| rest.split_once('@')) else {
                continue;
            };
            let Some(holder) = Lock::holder(&mark) else { continue };
            // Taking a dead holder's lock also waits for the git that may have outlived it.
            let Some(held) = Lock::try_take(&mark)? else { continue };
            if held.follows_a_death() {
                let private =
                    if worktree.is_empty() { common.clone() } else { common.join("worktrees").join(worktree) };
                let until = holder.since.checked_add(COMMAND_SPAN).unwrap_or(Timestamp::MAX);
                self.remove_locks(&Location { private, common: common.clone() }, holder.since, until)?;
            }
            fs::remove_file(&mark)?;
        }
        Ok(())
    }

    /// Removes the locks that an agent left, which worked in this checkout from `began` and was gone at `ended`.
    pub fn clear_agents_locks(&self, began: Timestamp, ended: Timestamp) -> Result<()> {
        self.remove_locks(&self.location()?, began, ended)
    }

    /// Removes the lock of a killed move of `branch` to `new`. It holds that value, which says whose it is.
    pub fn clear_move_lock(&self, branch: &Branch, new: &CommitId) -> Result<()> {
        let lock = self.location()?.common.join(format!("{}.lock", branch.reference()));
        let is_ours = |value: Vec<u8>| new.0.as_bytes().starts_with(value.trim_ascii());
        self.remove_once_quiet(|| Ok(Vec::from_iter(fs::read(&lock)?.is_some_and(is_ours).then(|| lock.clone()))))
    }

    fn remove_locks(&self, Location { private, common }: &Location, from: Timestamp, until: Timestamp) -> Result<()> {
        let span = from.checked_sub(TICK).unwrap_or(from)..=until.checked_add(TICK).unwrap_or(until);
        self.remove_once_quiet(|| {
            let folders = ["refs/lyx", "refs/heads/lyx", "refs/remotes"].into_iter();
            let refs = folders.flat_map(|folder| fs::files_below(&common.join(folder)));
            let candidates = fs::entries(private)?.into_iter().chain(refs).chain([common.join("packed-refs.lock")]);
            let locks = candidates.filter(|file| file.extension().is_some_and(|extension| extension == "lock"));
            let is_left =
                |file: &PathBuf| file.is_file() && fs::modified(file).is_some_and(|made| span.contains(&made));
            Ok(locks.chain([common.join("packed-refs.new")]).filter(is_left).collect())
        })
    }

    /// Removes what `find` gives, at a moment when no git is at work in the repository. Gives up after a few seconds.
    fn remove_once_quiet(&self, find: impl Fn() -> Result<Vec<PathBuf>>) -> Result<()> {
        for _ in 0..100 {
            let locks = find()?;
            if locks.is_empty() {
                break;
            }
            let others = self.checkouts().unwrap_or_default().into_iter().map(|checkout| checkout.folder);
            if !sys::reap::git_runs_in(&others.chain([self.folder().to_owned()]).collect::<Vec<_>>())?
                && find()? == locks
            {
                return locks.iter().try_for_each(|lock| fs::remove_file(lock));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}
