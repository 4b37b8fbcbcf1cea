//! The files in `.git/lyx` that say where and when a git command of lyx's has run, in case it is killed.

use std::path::{Path, PathBuf};

use sys::clock::{self, Timestamp};
use sys::{Lock, Result, durable, fs, process};

use crate::locks::Patience;
use crate::{Git, Location};

const PREFIX: &str = "git-";
/// Git's exit code for a wrong usage. Any above it is a signal's.
const HIGHEST_OWN_CODE: i32 = 129;

/// All of it is in the file's name, since whoever clears a mark signs it anew, and may be killed too.
pub(crate) struct Mark {
    pub began: Timestamp,
    /// Set once the command is known to be gone, and its locks could not be removed.
    pub ended: Option<Timestamp>,
    /// Git's name for the checkout, which is empty for the main one.
    worktree: String,
}

/// Keeps a mark for as long as a git command of this process may hold locks.
pub(crate) struct InFlight {
    git: Git,
    mark: Mark,
    path: PathBuf,
    _lock: Lock,
}

impl Mark {
    /// `None` unless someone has signed the file, though a power cut may have taken their name.
    pub fn read(path: &Path) -> Option<Self> {
        let name = fs::name_of(path);
        let (times, worktree) = name.strip_prefix(PREFIX)?.split_once('@')?;
        let mut times =
            times.split('+').skip(1).filter_map(|time| Timestamp::from_millisecond(time.parse().ok()?).ok());
        let is_signed = path.metadata().is_ok_and(|found| found.len() > 0);
        Some(Self { began: times.next().filter(|_| is_signed)?, ended: times.next(), worktree: worktree.to_owned() })
    }

    pub fn location(&self, common: &Path) -> Location {
        let private =
            if self.worktree.is_empty() { common.into() } else { common.join("worktrees").join(&self.worktree) };
        Location { private, common: common.into() }
    }

    /// For a later try.
    pub fn leave(&self, common: &Path) -> Result<()> {
        Lock::leave_as_dead(&self.new_path(common))
    }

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

impl InFlight {
    /// Without a mark a left lock is only reported, so failing to make one is no fault.
    pub fn mark(checkout: &Path) -> Option<Self> {
        let Location { private, common } = Location::of(checkout).filter(|it| it.common.join("lyx").is_dir())?;
        let worktree = if private.join("commondir").exists() { fs::name_of(&private) } else { String::new() };
        let mark = Mark { began: clock::now(), ended: None, worktree };
        let path = mark.new_path(&common);
        Some(Self { _lock: Lock::try_take(&path).ok()??, git: Git::at(checkout), mark, path })
    }

    /// If a signal has ended the command, its locks are removed, now or later.
    pub fn end(mut self, exit_code: i32, must_be_durable: bool) -> Result<()> {
        if exit_code > HIGHEST_OWN_CODE {
            // The command's own failure is what the caller must hear of.
            let _ = self.git.clear_locks_of(&mut self.mark, Patience::Seconds);
        }
        let folder = self.path.with_file_name("");
        drop(self);
        // Git syncs a ref's content, and not the rename that puts it in place.
        if must_be_durable { durable::sync_names_up_to(&folder) } else { Ok(()) }
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
