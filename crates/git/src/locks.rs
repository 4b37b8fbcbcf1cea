//! Git's lock files, after a process of lyx's was killed while it held them. Another's lock is never removed.

use std::path::{Path, PathBuf};

use sys::clock::{Timestamp, seconds_between};
use sys::{Lock, Result, fs};

use crate::{Branch, CommitId, Git, Location};

/// A lock that appeared longer than this after one of lyx's git commands began is not from that command.
const COMMAND_SECONDS: f64 = 600.0;
const IN_FLIGHT: &str = "git-";

/// A file in `.git/lyx` that exists while a git command of this process may hold locks. One that is left over says
/// when the command began that was killed.
pub(crate) struct InFlight {
    path: PathBuf,
    _lock: Lock,
}

impl InFlight {
    /// Without a mark a left lock is only reported, so failing to make one is no fault.
    pub fn mark(checkout: &Path) -> Option<Self> {
        let folder = Some(Location::of(checkout)?.common.join("lyx")).filter(|folder| folder.is_dir())?;
        let path = folder.join(format!("{IN_FLIGHT}{}", sys::process::token()));
        Some(Self { _lock: Lock::try_take(&path).ok()??, path })
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl Git {
    /// Removes the lock files of this checkout and its branch. The caller must know that a process of lyx's was
    /// killed here; while any git is at work in the checkout, nothing is removed.
    pub fn clear_locks(&self, branch: Option<&Branch>) -> Result<()> {
        let Some(Location { private, common }) = Location::of(self.folder()) else { return Ok(()) };
        let mut locks = fs::entries(&private)?;
        locks.extend(branch.map(|branch| common.join(format!("{}.lock", branch.reference()))));
        locks.retain(|file| file.extension().is_some_and(|extension| extension == "lock") && file.is_file());
        if locks.is_empty() || sys::reap::git_runs_in(&[self.folder()])? {
            return Ok(());
        }
        locks.iter().try_for_each(|lock| fs::remove_file(lock))
    }

    /// Removes the locks on `packed-refs` and on lyx's own refs that a killed git command of lyx's left.
    pub fn clear_shared_locks(&self) -> Result<()> {
        let common = self.location()?.common;
        for mark in
            fs::entries(&common.join("lyx"))?.into_iter().filter(|file| fs::name_of(file).starts_with(IN_FLIGHT))
        {
            let began = fs::modified(&mark);
            // Taking a dead holder's lock also waits for the git that may have outlived it.
            let Some(held) = Lock::holder(&mark).map(|_| Lock::try_take(&mark)).transpose()?.flatten() else {
                continue;
            };
            let refs =
                ["refs/lyx", "refs/heads/lyx"].into_iter().flat_map(|folder| fs::files_below(&common.join(folder)));
            let ref_locks = refs.filter(|file| file.extension().is_some_and(|extension| extension == "lock"));
            let mut locks: Vec<PathBuf> =
                ref_locks.chain(["packed-refs.new", "packed-refs.lock"].map(|name| common.join(name))).collect();
            locks.retain(|lock| held.follows_a_death() && was_made_since(began, lock));
            if !locks.is_empty() && !self.is_in_use()? {
                locks.iter().try_for_each(|lock| fs::remove_file(lock))?;
            }
            fs::remove_file(&mark)?;
        }
        Ok(())
    }

    /// Whether git stays at work in some checkout of the repository for a few seconds on end.
    fn is_in_use(&self) -> Result<bool> {
        let others = self.checkouts().unwrap_or_default().into_iter().map(|checkout| checkout.folder);
        let folders: Vec<PathBuf> = others.chain([self.folder().to_owned()]).collect();
        for _ in 0..100 {
            if !sys::reap::git_runs_in(&folders)? {
                return Ok(false);
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        Ok(true)
    }

    /// Removes the locks of a killed move of `branch` to `new`, which began when `marker` was written.
    pub fn clear_move_locks(&self, branch: &Branch, new: &CommitId, checkouts: &[Git], marker: &Path) -> Result<()> {
        let is_from_the_move = |lock: &Path| was_made_since(fs::modified(marker), lock);
        // A ref's lock holds the value that the ref is to get, which says whose lock it is.
        let ref_lock = self.location()?.common.join(format!("{}.lock", branch.reference()));
        let Some(value) = fs::read(&ref_lock)? else {
            return remove_unless_in_use(checkouts, "index.lock", is_from_the_move);
        };
        let is_ours = value.trim_ascii() == new.0.as_bytes() || (value.is_empty() && is_from_the_move(&ref_lock));
        if is_ours && !sys::reap::git_runs_in(&[self.folder()])? {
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

fn was_made_since(began: Option<Timestamp>, lock: &Path) -> bool {
    let times = began.zip(fs::modified(lock)).filter(|_| lock.is_file());
    times.is_some_and(|(began, made)| made >= began && seconds_between(began, made) < COMMAND_SECONDS)
}

fn remove_unless_in_use(checkouts: &[Git], name: &str, is_ours: impl Fn(&Path) -> bool) -> Result<()> {
    for checkout in checkouts {
        let lock = checkout.private_path(name)?;
        if is_ours(&lock) && !sys::reap::git_runs_in(&[checkout.folder()])? {
            fs::remove_file(&lock)?;
        }
    }
    Ok(())
}
