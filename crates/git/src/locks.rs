//! Removing the lock files that git leaves when a process of lyx's, or only its git command, is killed.
//!
//! A git lock file does not name its owner. So it is removed only if it was made while a killed process of lyx's was at
//! work there, or before the disk was last mounted, and if no git is running that could still need it.

use std::path::PathBuf;
use std::time::Duration;

use sys::clock::Timestamp;
use sys::{Lock, Result, fs};

use crate::command_markers::CommandMarker;
use crate::lock_removal::{GitIdleWait, remove_locks, remove_when_git_is_idle};
use crate::{Branch, CommitId, Git};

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
                marker.clear_locks(self.folder(), wait)?;
            }
            fs::remove_file(&path)?;
        }
        self.recover_interrupted_move()
    }

    /// Removes the locks left by an agent that worked in this checkout from `began` until `ended`.
    pub fn clear_agents_locks(&self, began: Timestamp, ended: Timestamp) -> Result<()> {
        remove_locks(self.folder(), &self.git_dirs()?, (began, ended), GitIdleWait::Long).map(drop)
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
        remove_when_git_is_idle(self.folder(), GitIdleWait::Short, lasting).map(drop)
    }

    /// Removes the lock file left by a killed move of `branch` to `new`. The file holds the new commit's id, or the
    /// start of it, which tells it from another process's lock.
    pub fn clear_move_lock(&self, branch: &Branch, new: &CommitId) -> Result<()> {
        let lock = self.git_dirs()?.common.join(format!("{}.lock", branch.reference()));
        let is_ours = |value: Vec<u8>| {
            str::from_utf8(&value).is_ok_and(|id| new.0.starts_with(id.trim_end_matches(['\n', '\0'])))
        };
        let find = || Ok(Vec::from_iter(fs::read(&lock)?.is_some_and(is_ours).then(|| lock.clone())));
        remove_when_git_is_idle(self.folder(), GitIdleWait::Long, find).map(drop)
    }
}
