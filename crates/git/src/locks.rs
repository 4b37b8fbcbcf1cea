//! Removing the lock files that git leaves when a process of lyx's, or only its git command, is killed.
//!
//! A git lock file does not name its owner. So it is removed only if it was made while a killed process of lyx's was at
//! work there, or before the disk was last mounted, and if no git is running that could still need it.

use std::path::PathBuf;
use std::time::Duration;

use sys::clock::Timestamp;
use sys::{Lock, Result, fs};

use crate::command_markers::CommandMarker;
use crate::{Branch, CommitId, Git, GitDirs};

/// How long after its start one of lyx's git commands may still take a lock, since hooks run in between.
const LOCKING_PERIOD: Duration = Duration::from_secs(600);
/// The tolerance when a file's time is compared with lyx's clock, since the two differ in resolution.
const CLOCK_TOLERANCE: Duration = Duration::from_millis(20);

/// How long to wait for a moment when no git process runs in the repository, so that a stale lock file can be removed.
/// Each value is a number of checks, which are 50 ms apart.
#[derive(Clone, Copy)]
pub(crate) enum GitIdleWait {
    /// About five seconds.
    Long = 100,
    /// About a quarter of a second, for locks that were waited for before. A pager can keep a git alive for hours.
    Short = 5,
}

impl Git {
    /// Removes the locks that killed git commands of lyx's have left anywhere in the repository, and repairs this
    /// checkout if a move to another commit was interrupted.
    pub fn clear_abandoned_locks(&self) -> Result<()> {
        for path in fs::entries(&self.git_dirs()?.common.join("lyx"))? {
            let Some(mut marker) = CommandMarker::read(&path) else { continue };
            // Taking a dead holder's lock also waits for the git that may have outlived it.
            let Some(held) = Lock::try_take(&path)? else { continue };
            if held.previous_holder_died() {
                let wait = if marker.ended.is_some() { GitIdleWait::Short } else { GitIdleWait::Long };
                self.clear_locks_of(&mut marker, wait)?;
            }
            fs::remove_file(&path)?;
        }
        self.recover_interrupted_move()
    }

    /// Removes the locks of the command that `marker` describes, which must have ended. If they cannot be removed yet,
    /// it leaves a new marker for a later try.
    pub(crate) fn clear_locks_of(&self, marker: &mut CommandMarker, wait: GitIdleWait) -> Result<()> {
        let common = self.git_dirs()?.common;
        let latest = marker.began.checked_add(LOCKING_PERIOD).unwrap_or(Timestamp::MAX);
        let ended = *marker.ended.get_or_insert(latest.min(sys::clock::now()));
        if self.remove_locks(&marker.location(&common), (marker.began, ended), wait)? {
            Ok(())
        } else {
            marker.leave_for_retry(&common)
        }
    }

    /// Removes the locks left by an agent that worked in this checkout from `began` until `ended`.
    pub fn clear_agents_locks(&self, began: Timestamp, ended: Timestamp) -> Result<()> {
        self.remove_locks(&self.git_dirs()?, (began, ended), GitIdleWait::Long).map(drop)
    }

    /// Removes every lock from before the disk was last mounted, whichever git has left it. Call it only when the disk
    /// has been mounted anew.
    pub fn clear_all_stale_locks(&self) -> Result<()> {
        let common = self.git_dirs()?.common;
        let find = || -> Result<Vec<(PathBuf, Option<Timestamp>)>> {
            let folders = fs::entries(&common.join("worktrees"))?.into_iter().chain([common.clone()]);
            let files = folders.flat_map(|folder| fs::entries(&folder).unwrap_or_default());
            let files = files.chain(["refs", "reftable"].iter().flat_map(|name| fs::files_below(&common.join(name))));
            let is_a_lock =
                |file: &PathBuf| file.extension().is_some_and(|it| it == "lock") || file.ends_with("packed-refs.new");
            Ok(files.filter(is_a_lock).map(|file| (file.clone(), fs::modified(&file))).collect())
        };
        let first_seen = find()?;
        if first_seen.is_empty() {
            return Ok(());
        }
        // An editor may hold a lock through a library, with no git process running, but only for a moment.
        std::thread::sleep(Duration::from_secs(1));
        let lasting = || Ok(find()?.into_iter().filter(|it| first_seen.contains(it)).map(|(file, _)| file).collect());
        self.remove_when_git_is_idle(GitIdleWait::Short, lasting).map(drop)
    }

    /// Removes the lock file left by a killed move of `branch` to `new`. The file holds the new commit's id, or the
    /// start of it, which tells it from another process's lock.
    pub fn clear_move_lock(&self, branch: &Branch, new: &CommitId) -> Result<()> {
        let lock = self.git_dirs()?.common.join(format!("{}.lock", branch.reference()));
        let is_ours =
            |value: Vec<u8>| new.0.starts_with(String::from_utf8_lossy(&value).trim_end_matches(['\n', '\0']));
        let find = || Ok(Vec::from_iter(fs::read(&lock)?.is_some_and(is_ours).then(|| lock.clone())));
        self.remove_when_git_is_idle(GitIdleWait::Long, find).map(drop)
    }

    /// Removes the lock files that were written between `from` and `until`: those of one checkout, and those of packed
    /// refs, lyx's refs and remote-tracking refs. Returns false if it gave up waiting for other git processes.
    fn remove_locks(
        &self,
        GitDirs { private, common }: &GitDirs,
        (from, until): (Timestamp, Timestamp),
        wait: GitIdleWait,
    ) -> Result<bool> {
        let span =
            from.checked_sub(CLOCK_TOLERANCE).unwrap_or(from)..=until.checked_add(CLOCK_TOLERANCE).unwrap_or(until);
        // Archives and some file systems keep only whole seconds.
        let is_in_time =
            |made: Timestamp| span.contains(&made) || Timestamp::from_second(from.as_second()).ok() == Some(made);
        self.remove_when_git_is_idle(wait, || {
            let folders = ["refs/lyx", "refs/heads/lyx", "refs/remotes"].into_iter();
            let refs = folders.flat_map(|folder| fs::files_below(&common.join(folder)));
            let candidates = fs::entries(private)?.into_iter().chain(refs).chain([common.join("packed-refs.lock")]);
            let locks = candidates.filter(|file| file.extension().is_some_and(|extension| extension == "lock"));
            let is_left = |file: &PathBuf| file.is_file() && fs::modified(file).is_some_and(is_in_time);
            Ok(locks.chain([common.join("packed-refs.new")]).filter(is_left).collect())
        })
    }

    /// Removes the files that `find` returns, at a moment when no git runs in the repository. Returns true if they are
    /// gone or there were none, and false if no such moment came.
    fn remove_when_git_is_idle(&self, wait: GitIdleWait, find: impl Fn() -> Result<Vec<PathBuf>>) -> Result<bool> {
        for _ in 0..wait as u32 {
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
