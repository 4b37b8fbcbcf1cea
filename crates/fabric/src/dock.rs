//! Where changes land.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git::{Branch, CommitId, Git};
use sys::{Result, fs};

use crate::Hub;

/// Where changes land on one parent branch.
#[derive(Debug, Clone)]
pub struct Dock {
    pub lock: PathBuf,
    /// A worktree in which no agent ever works.
    pub worktree: PathBuf,
    /// Exists while the parent is being moved.
    pub move_marker: PathBuf,
}

impl Hub {
    pub fn dock(&self, parent: &Branch) -> Dock {
        self.dock_named(&format!("land-{}", sys::text::abbreviate(&sys::text::digest([parent.as_str()]))))
    }

    /// Those that have a worktree, or git's record of one.
    pub(crate) fn docks(&self) -> Result<Vec<Dock>> {
        let folders = fs::entries(&self.docks_folder())?.into_iter().chain(self.vanished_docks()?);
        let names: BTreeSet<String> = folders.map(|folder| fs::name_of(&folder)).collect();
        let is_dock = |name: &&String| name.starts_with("land-") && !name.contains('.');
        Ok(names.iter().filter(is_dock).map(|name| self.dock_named(name)).collect())
    }

    /// After a move of the hub, git knows its docks by their old paths.
    fn vanished_docks(&self) -> Result<Vec<PathBuf>> {
        let is_dock = |folder: &PathBuf| folder.parent().and_then(Path::file_name) == self.docks_folder().file_name();
        Ok(self.vanished_checkouts()?.into_iter().map(|checkout| checkout.folder).filter(is_dock).collect())
    }

    /// Makes the dock's worktree if it is missing. The caller holds the dock's lock.
    pub fn build_dock(&self, dock: &Dock, at: &CommitId) -> Result<Git> {
        if !self.is_whole(&dock.worktree) {
            let _lock = self.lock()?;
            self.clear_dock(dock)?;
            self.warp().add_detached_worktree(&dock.worktree, at)?;
            self.mark_whole(&dock.worktree)?;
        }
        Ok(Git::at(&dock.worktree))
    }

    /// Deletes the dock's worktree. The caller holds the dock's lock and the hub's.
    pub(crate) fn clear_dock(&self, dock: &Dock) -> Result<()> {
        self.mark_disposable(&dock.worktree)?;
        for old in self.vanished_docks()?.iter().filter(|old| old.file_name() == dock.worktree.file_name()) {
            self.warp().forget_worktree(old)?;
        }
        // In a copy of the hub, git knows it by the original's path.
        if let Some(record) = self.warp().record_of_moved(&dock.worktree)? {
            fs::Owned(&self.warp().location()?.common).delete(&record)?;
        }
        self.dispose_of(&dock.worktree)
    }

    fn dock_named(&self, name: &str) -> Dock {
        Dock {
            lock: self.lock_path(&format!("_{name}")),
            worktree: self.docks_folder().join(name),
            move_marker: self.docks_folder().join(format!("{name}.moving.json")),
        }
    }
}
