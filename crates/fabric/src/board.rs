use git::{Branch, Store};
use sys::fs::Files;
use sys::{Lock, Result};

use crate::Hub;

/// Write access to what the hub's tasks share: config, stencils and recipes.
///
/// People edit the board's files in place, and lyx reads them from there. Its history follows behind.
pub struct Board {
    store: Store,
    _lock: Lock,
}

pub(crate) fn branch() -> Branch {
    Branch::new("main")
}

impl Hub {
    pub fn board(&self) -> Result<Board> {
        let lock = Lock::take(&self.lock_path("_board"), "another lyx to finish writing the board")?;
        if lock.follows_a_death() {
            Store::clear_locks(&self.weft_repository(), &branch(), &self.board_folder())?;
        }
        let mut store = Store::open(&self.weft_repository(), &branch(), &self.board_folder())?;
        store.commit_edits("Keep edits made by hand")?;
        Ok(Board { store, _lock: lock })
    }
}

impl Board {
    pub fn write(&mut self, path: &str, content: &str, message: &str) -> Result<()> {
        self.store.write(path, content);
        self.store.commit(message)
    }

    /// Adds those of `files` that the board lacks.
    pub(crate) fn furnish(&mut self, files: &Files) -> Result<()> {
        for (path, content) in files {
            if self.store.read(path)?.is_none() {
                self.store.write(path, content.as_slice());
            }
        }
        self.store.commit("Lay out the shipped files")
    }
}
