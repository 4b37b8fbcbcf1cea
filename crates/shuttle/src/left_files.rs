//! `left.json`: the changes that an agent has left in its worktree, each by its content.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use git::Git;
use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Result, durable, fs};

use crate::Attempt;

#[derive(Serialize, Deserialize)]
struct LeftFiles {
    /// A hash of each uncommitted file, by its path in the worktree; `None` for a deletion.
    files: BTreeMap<String, Option<String>>,
}

impl Stored for LeftFiles {
    const VERSION: u32 = 1;
}

impl Attempt {
    /// Makes the agent's changes and its outbox durable. Only then may its outcome be written.
    pub(crate) fn seal(&self, worktree: &Path) -> Result<()> {
        let paths = Vec::from_iter(Git::at(worktree).changes()?.into_iter().map(|change| change.path));
        let entry = |path: &PathBuf| (path.to_string_lossy().into_owned(), fs::fingerprint(&worktree.join(path)));
        let list = stored::encode(&LeftFiles { files: paths.iter().map(entry).collect() })?;
        fs::replace_via(&self.folder, &self.left_files(), list)?;
        durable::sync_files(paths.iter().map(|path| worktree.join(path)))?;
        durable::sync_files(fs::files_below(&self.outbox()).chain([self.left_files()]))
    }

    /// The paths in `worktree` that are still as the agent has left them; `None` if it did not end in good order.
    pub fn unchanged_files(&self, worktree: &Path) -> Option<BTreeSet<PathBuf>> {
        let LeftFiles { files } = stored::load(&self.left_files()).ok()??;
        let is_unchanged = |(path, hash): &(String, Option<String>)| fs::fingerprint(&worktree.join(path)) == *hash;
        Some(files.into_iter().filter(is_unchanged).map(|(path, _)| path.into()).collect())
    }

    fn left_files(&self) -> PathBuf {
        self.folder.join("left.json")
    }
}
