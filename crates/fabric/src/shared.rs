//! The branches of the weft that belong to no task: the board, and the prime's.
//!
//! People edit their files in place, and lyx reads them from there. The history follows behind.

use std::path::PathBuf;

use git::{Branch, CommitId, Snapshot, Store};
use sys::fs::Files;
use sys::{Lock, Result, Stamp};

use crate::Hub;

#[derive(Debug, Clone)]
pub struct Shared {
    pub(crate) hub: Hub,
    /// What messages and its lock call it.
    pub name: &'static str,
    pub(crate) branch: Branch,
    pub(crate) folder: PathBuf,
}

/// Write access to a [`Shared`] branch.
pub struct SharedStore {
    pub store: Store,
    _lock: Lock,
}

impl Hub {
    /// What the hub's tasks share: the list of them, config, stencils and recipes.
    pub fn board(&self) -> Shared {
        Shared { hub: self.clone(), name: "board", branch: Branch::new("main"), folder: self.board_folder() }
    }
}

impl Shared {
    /// Begins a page that lyx writes anew.
    pub const GENERATED: &str = "<!-- Made by lyx from tasks/ and notes/. An edit here does not last. -->\n";

    /// Commits what people have edited first.
    pub fn open(&self) -> Result<SharedStore> {
        let mut opened = self.open_as_it_is()?;
        let stamp = Stamp(self.hub.locks_folder().join(format!("_{}.stamp", self.name)));
        if stamp.disturbance()?.is_some() {
            opened.store.require_no_torn_edits()?;
            stamp.mark_idle()?;
        }
        opened.store.commit_edits("Keep edits made by hand").map(|_| opened)
    }

    /// Commits what people have edited, as belonging to the project's commit `warp`, and gives those paths.
    pub fn commit(&self, message: &str, warp: Option<&CommitId>) -> Result<Vec<String>> {
        let SharedStore { store, .. } = &mut self.open_as_it_is()?;
        let paths = store.edited_paths()?;
        if !paths.is_empty() {
            store.adopt_edits(&paths)?;
            store.commit_for(message, warp)?;
        }
        Ok(paths)
    }

    /// Its last commit.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let depot = self.hub.depot()?;
        depot.snapshot(depot.tip(&self.branch.reference())?.as_ref(), &self.folder)
    }

    pub(crate) fn is_checked_out(&self) -> Result<bool> {
        self.hub.depot()?.has_checkout(&self.branch, &self.folder)
    }

    pub(crate) fn open_as_it_is(&self) -> Result<SharedStore> {
        let repository = self.hub.weft_repository();
        let waiting_for = format!("another lyx to finish with the {}", self.name);
        let lock = Lock::take(&self.hub.lock_path(&format!("_{}", self.name)), &waiting_for)?;
        if lock.follows_a_death() {
            Store::clear_locks(&repository, &self.branch, &self.folder)?;
        }
        let depot = self.hub.depot()?;
        if depot.tip(&self.branch.reference())?.is_none() {
            let theirs = depot.tip(&self.branch.on_remote(crate::hub::ORIGIN))?;
            // A branch that is new everywhere goes on from what the folder holds.
            let last = depot.last_checkout(&self.folder)?.map(|(_, commit)| commit);
            depot.set_ref(&self.branch.reference(), theirs.or(last).as_ref())?;
        }
        Ok(SharedStore { store: Store::open(&repository, &self.branch, &self.folder)?, _lock: lock })
    }
}

impl SharedStore {
    pub fn write(&mut self, path: &str, content: impl Into<Vec<u8>>, message: &str) -> Result<()> {
        self.store.write(path, content);
        self.store.commit(message)
    }

    /// Adds those of `files` that it lacks.
    pub(crate) fn furnish(&mut self, files: &Files) -> Result<()> {
        for (path, content) in files {
            if !self.store.has(path)? {
                self.store.write(path, content.as_slice());
            }
        }
        self.store.commit("Lay out the shipped files")
    }
}
