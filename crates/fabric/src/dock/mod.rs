//! Where changes land, and the clean checkouts in which they are checked first.

mod clean;

use std::collections::BTreeSet;
use std::path::PathBuf;

use git::{Branch, CommitId, Git};
use sys::{Disturbance, Lock, Result, Stamp, fs};

pub use self::clean::CleanCheckout;
use crate::Hub;

/// Where changes land on one parent branch.
#[derive(Debug, Clone)]
pub struct Dock {
    /// Held by the task whose turn it is to land.
    pub lock: PathBuf,
    /// A worktree in which no agent ever works.
    pub(crate) worktree: PathBuf,
    /// Held by whoever uses that worktree.
    pub(crate) worktree_lock: PathBuf,
    /// Exists while the parent is being moved.
    pub move_marker: PathBuf,
}

impl Hub {
    pub fn dock(&self, parent: &Branch) -> Dock {
        self.dock_named(&name_for(parent))
    }

    /// Those that have a worktree, or git's record of one.
    pub(crate) fn docks(&self) -> Result<Vec<Dock>> {
        let folders = fs::entries(&self.docks_folder())?.into_iter().chain(self.vanished_in(&self.docks_folder())?);
        let names: BTreeSet<String> = folders.map(|folder| fs::name_of(&folder)).collect();
        let is_dock = |name: &&String| name.starts_with("land-") && !name.contains('.');
        Ok(names.iter().filter(is_dock).map(|name| self.dock_named(name)).collect())
    }

    /// The first of the parent's worktrees that nobody uses, made at the commit `at` if it is missing. Tasks that
    /// run side by side each get one, and a task that runs alone always gets the first, whose caches are warm.
    pub fn take_clean_checkout(&self, parent: &Branch, at: &CommitId) -> Result<CleanCheckout> {
        let mut dock = self.dock(parent);
        let mut number = 1;
        let lock = loop {
            if let Some(lock) = Lock::try_take(&dock.worktree_lock)? {
                break lock;
            }
            number += 1;
            dock = self.dock_named(&format!("{}-{number}", name_for(parent)));
        };
        self.warp().clear_left_locks()?;
        let git = Git::at(&dock.worktree);
        let disturbance = if self.is_whole(&dock.worktree) { stamp_of(&git)?.disturbance()? } else { None };
        if disturbance == Some(Disturbance::Remount) {
            git.restore_torn_files()?;
        }
        // After a cut, its packages and caches may be torn too.
        if !self.is_whole(&dock.worktree) || disturbance == Some(Disturbance::PowerCut) {
            let _lock = self.lock()?;
            self.clear_worktree(&dock.worktree)?;
            self.warp().add_detached_worktree(&dock.worktree, at)?;
            self.mark_whole(&dock.worktree)?;
        }
        stamp_of(&git)?.mark_in_use()?;
        git.left_own_gits()?.into_iter().try_for_each(git::OwnGit::discard)?;
        Ok(CleanCheckout { hub: self.clone(), git, _lock: lock })
    }

    fn dock_named(&self, name: &str) -> Dock {
        Dock {
            lock: self.lock_path(&format!("_{name}")),
            worktree: self.docks_folder().join(name),
            worktree_lock: self.lock_path(&format!("_{name}-worktree")),
            move_marker: self.docks_folder().join(format!("{name}.moving.json")),
        }
    }
}

fn stamp_of(checkout: &Git) -> Result<Stamp> {
    checkout.private_path("lyx-stamp").map(Stamp)
}

impl Drop for CleanCheckout {
    fn drop(&mut self) {
        // If this fails, it is only made anew after the next boot.
        let _ = stamp_of(&self.git).and_then(|stamp| stamp.mark_idle());
    }
}

fn name_for(parent: &Branch) -> String {
    format!("land-{}", sys::text::abbreviate(&sys::text::digest([parent.as_str()])))
}
