//! Removing git's lock files at a moment when no git could still need them. Nothing here starts git.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sys::clock::Timestamp;
use sys::{Result, fs};

use crate::git_dirs::{GitDirs, folder_in};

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

/// Removes the lock files that were written between `from` and `until`: those of one checkout, and those of packed
/// refs, lyx's refs and remote-tracking refs. Returns false if it gave up waiting for other git processes.
pub(crate) fn remove_locks(
    checkout: &Path,
    GitDirs { private, common }: &GitDirs,
    (from, until): (Timestamp, Timestamp),
    wait: GitIdleWait,
) -> Result<bool> {
    let span = from.checked_sub(CLOCK_TOLERANCE).unwrap_or(from)..=until.checked_add(CLOCK_TOLERANCE).unwrap_or(until);
    // Archives and some file systems keep only whole seconds.
    let is_in_time =
        |made: Timestamp| span.contains(&made) || Timestamp::from_second(from.as_second()).ok() == Some(made);
    remove_when_git_is_idle(checkout, wait, || {
        let folders = ["refs/lyx", "refs/heads/lyx", "refs/remotes"].into_iter();
        let refs = folders.flat_map(|folder| fs::files_below(&common.join(folder)));
        let candidates = fs::entries(private)?.into_iter().chain(refs).chain([common.join("packed-refs.lock")]);
        let locks = candidates.filter(|file| file.extension().is_some_and(|extension| extension == "lock"));
        let is_left = |file: &PathBuf| file.is_file() && fs::modified(file).is_some_and(is_in_time);
        Ok(locks.chain([common.join("packed-refs.new")]).filter(is_left).collect())
    })
}

/// Removes the files that `find` returns, at a moment when no git runs in the repository of `checkout`. Returns true
/// if they are gone or there were none, and false if no such moment came.
pub(crate) fn remove_when_git_is_idle(
    checkout: &Path,
    wait: GitIdleWait,
    find: impl Fn() -> Result<Vec<PathBuf>>,
) -> Result<bool> {
    for _ in 0..wait as u32 {
        let locks = find()?;
        if locks.is_empty() {
            return Ok(true);
        }
        if !sys::reap::git_runs_in(&folders_of_repository(checkout))? && find()? == locks {
            return locks.iter().try_for_each(|lock| fs::remove_file(lock)).map(|()| true);
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(false)
}

/// Returns `checkout`, and the folders that `git worktree list` would name there.
fn folders_of_repository(checkout: &Path) -> Vec<PathBuf> {
    let mut folders = vec![checkout.to_owned()];
    if let Some(GitDirs { common, .. }) = GitDirs::of(checkout) {
        let admin_dirs = fs::entries(&common.join("worktrees")).unwrap_or_default();
        folders.extend(admin_dirs.iter().filter_map(|admin_dir| folder_in(admin_dir).ok()?));
        folders.push(common.parent().filter(|_| common.ends_with(".git")).unwrap_or(&common).to_owned());
    }
    folders
}
