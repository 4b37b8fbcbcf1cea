//! Git's lock files, after a process of lyx's was killed while it held them. Another's lock is never removed.

use std::path::Path;

use sys::{Result, fs};

use crate::{Branch, CommitId, Git, Location};

/// A lock that appeared longer than this after lyx began to move a branch is not from that move.
const MOVE_SECONDS: f64 = 600.0;

impl Git {
    /// Removes the lock files of this checkout and its branch. The caller must know that a process of lyx's was
    /// killed here; while any git is at work in the checkout, nothing is removed.
    pub fn clear_locks(&self, branch: Option<&Branch>) -> Result<()> {
        let Some(Location { private, common }) = Location::of(self.folder()) else { return Ok(()) };
        let mut locks = fs::entries(&private)?;
        locks.extend(branch.map(|branch| common.join(format!("{}.lock", branch.reference()))));
        locks.retain(|file| file.extension().is_some_and(|extension| extension == "lock") && file.is_file());
        if locks.is_empty() || sys::reap::git_runs_in(self.folder())? {
            return Ok(());
        }
        locks.iter().try_for_each(|lock| fs::remove_file(lock))
    }

    /// Removes the locks of a killed move of `branch` to `new`, which began when `marker` was written.
    pub fn clear_move_locks(&self, branch: &Branch, new: &CommitId, checkouts: &[Git], marker: &Path) -> Result<()> {
        let is_from_the_move = |lock: &Path| {
            let times = fs::modified(marker).zip(fs::modified(lock)).filter(|_| lock.is_file());
            times.is_some_and(|(began, made)| made >= began && sys::clock::seconds_between(began, made) < MOVE_SECONDS)
        };
        // A ref's lock holds the value that the ref is to get, which says whose lock it is.
        let ref_lock = self.location()?.common.join(format!("{}.lock", branch.reference()));
        let Some(value) = fs::read(&ref_lock)? else {
            return remove_unless_in_use(checkouts, "index.lock", is_from_the_move);
        };
        let is_ours = value.trim_ascii() == new.0.as_bytes() || (value.is_empty() && is_from_the_move(&ref_lock));
        if is_ours && !sys::reap::git_runs_in(self.folder())? {
            remove_unless_in_use(checkouts, "index.lock", is_from_the_move)?;
            // Git locks HEAD together with the branch that it names.
            if self.current_branch()?.as_ref() == Some(branch) {
                fs::remove_file(&self.private_path("HEAD.lock")?)?;
            }
            fs::remove_file(&ref_lock)?;
        }
        Ok(())
    }
}

fn remove_unless_in_use(checkouts: &[Git], name: &str, is_ours: impl Fn(&Path) -> bool) -> Result<()> {
    for checkout in checkouts {
        let lock = checkout.private_path(name)?;
        if is_ours(&lock) && !sys::reap::git_runs_in(checkout.folder())? {
            fs::remove_file(&lock)?;
        }
    }
    Ok(())
}
