//! The marker files in `.git/lyx` that say where and when a git command of lyx's has run, so that its locks can be
//! removed if it is killed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use sys::clock::{self, Timestamp};
use sys::{Lock, Result, durable, fs, process};

use crate::GitDirs;
use crate::lock_removal::{GitIdleWait, remove_locks};

/// The start of every marker file's name.
const PREFIX: &str = "git-";
/// Git's exit code for wrong usage. A higher code means that a signal ended the command.
const HIGHEST_OWN_CODE: i32 = 129;
/// How long after its start one of lyx's git commands may still take a lock, since hooks run in between.
const LOCKING_PERIOD: Duration = Duration::from_secs(600);

/// A note of when, and in which checkout, lyx ran a git command that may have left lock files.
///
/// It is stored as a file in `.git/lyx`, with all of its data in the file's name. The content names the holder of the
/// file's lock, and is overwritten by whoever clears the marker, who may be killed too.
pub(crate) struct CommandMarker {
    /// When the command started.
    pub began: Timestamp,
    /// When the command had ended at the latest. It is set once the command is known to be gone, and stored if its
    /// locks could not be removed.
    pub ended: Option<Timestamp>,
    /// Git's name for the worktree. It is empty for the main checkout.
    worktree: String,
}

/// A guard that keeps a [`CommandMarker`] file on disk while a git command of this process may hold locks. Dropping it
/// deletes the file, so the file outlasts the command only if this process is killed.
pub(crate) struct RunningCommand {
    checkout: PathBuf,
    marker: CommandMarker,
    path: PathBuf,
    _lock: Lock,
}

impl CommandMarker {
    /// Parses a marker file's name. Returns `None` for any other file, and for an empty one, whose lock nobody has
    /// taken. The length decides, since a power cut may have lost the holder's name.
    pub fn read(path: &Path) -> Option<Self> {
        let name = fs::name_of(path);
        let (times, worktree) = name.strip_prefix(PREFIX)?.split_once('@')?;
        let mut times =
            times.split('+').skip(1).filter_map(|time| Timestamp::from_millisecond(time.parse().ok()?).ok());
        let is_signed = path.metadata().is_ok_and(|found| found.len() > 0);
        Some(Self { began: times.next().filter(|_| is_signed)?, ended: times.next(), worktree: worktree.to_owned() })
    }

    /// Removes the locks of the command, which must have ended. `checkout` is any checkout of its repository. If the
    /// locks cannot be removed yet, it leaves a new marker as if its holder had died, so that a later call tries again.
    pub fn clear_locks(&mut self, checkout: &Path, wait: GitIdleWait) -> Result<()> {
        let common = GitDirs::require(checkout)?.common;
        let latest = self.began.checked_add(LOCKING_PERIOD).unwrap_or(Timestamp::MAX);
        let ended = *self.ended.get_or_insert(latest.min(clock::now()));
        let is_cleared = remove_locks(checkout, &self.location(&common), (self.began, ended), wait)?;
        if is_cleared { Ok(()) } else { Lock::write_as_abandoned(&self.new_path(&common)) }
    }

    /// Returns the git directories of the checkout in which the command ran. `common` is the repository's shared one.
    fn location(&self, common: &Path) -> GitDirs {
        let private =
            if self.worktree.is_empty() { common.into() } else { common.join("worktrees").join(&self.worktree) };
        GitDirs { private, common: common.into() }
    }

    /// Returns a unique path for the marker's file, whose name holds the times and the worktree.
    fn new_path(&self, common: &Path) -> PathBuf {
        let times = [self.began].into_iter().chain(self.ended).map(|time| format!("+{}", time.as_millisecond()));
        common.join("lyx").join(format!(
            "{PREFIX}{}{}@{}",
            process::unique_name(),
            String::from_iter(times),
            self.worktree
        ))
    }
}

impl RunningCommand {
    /// Makes the marker for a command that is about to run in `checkout`. Returns `None` if the repository has no `lyx`
    /// folder or the marker cannot be made. That is no error: without a marker, a leftover lock is only reported.
    pub fn start(checkout: &Path) -> Option<Self> {
        let GitDirs { private, common } = GitDirs::of(checkout).filter(|it| it.common.join("lyx").is_dir())?;
        let worktree = if private.join("commondir").exists() { fs::name_of(&private) } else { String::new() };
        let marker = CommandMarker { began: clock::now(), ended: None, worktree };
        let path = marker.new_path(&common);
        Some(Self { _lock: Lock::try_take(&path).ok()??, checkout: checkout.to_owned(), marker, path })
    }

    /// Deletes the marker once the command has exited. If a signal ended the command, its locks are removed, now or
    /// later. With `must_be_durable`, the command's renames are synced to disk.
    pub fn end(mut self, exit_code: i32, must_be_durable: bool) -> Result<()> {
        if exit_code > HIGHEST_OWN_CODE {
            // An error here is ignored, so that the caller reports the command's own failure.
            let _ = self.marker.clear_locks(&self.checkout, GitIdleWait::Long);
        }
        let folder = self.path.with_file_name("");
        drop(self);
        // Git syncs a ref's content, and not the rename that puts it in place.
        if must_be_durable { durable::sync_names_up_to(&folder) } else { Ok(()) }
    }
}

impl Drop for RunningCommand {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
