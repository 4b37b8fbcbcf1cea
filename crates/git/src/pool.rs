//! A cache of open libgit2 repositories. Opening one costs a hundred system calls, and most uses of it only a few.

use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use git2::Repository;

/// The most unused repositories that stay open. Each keeps its pack files open.
const IDLE_LIMIT: usize = 12;

/// The open repositories that nobody is using, the most recently used last.
static IDLE: Mutex<Vec<(PoolKey, Repository)>> = Mutex::new(Vec::new());

/// The identity under which an open repository is cached. It tells a repository from an earlier one at the same path.
/// Refs and settings are no part of it, since libgit2 reads them afresh itself.
#[derive(PartialEq)]
struct PoolKey {
    folder: PathBuf,
    /// The inode of `.git`, or of `objects` in a bare repository.
    inode: u64,
    /// When that folder was created, or when a `.git` file was last written.
    since: Option<SystemTime>,
    /// A label for the way in which it was opened, since the same folder can be open with different settings.
    purpose: &'static str,
}

/// An open libgit2 repository, borrowed from the process-wide cache. It goes back there when it is dropped.
///
/// The vector always has one element, which `drop` can move out.
pub(crate) struct PooledRepository(Vec<(PoolKey, Repository)>);

impl PooledRepository {
    /// Takes the cached repository for `folder` and `purpose`, or calls `open` if there is none.
    pub fn take(
        folder: &Path,
        purpose: &'static str,
        open: impl FnOnce() -> Result<Repository, git2::Error>,
    ) -> Result<Self, git2::Error> {
        let found = folder.join(".git").metadata().or_else(|_| folder.join("objects").metadata()).ok();
        let since = found.as_ref().and_then(|it| if it.is_file() { it.modified() } else { it.created() }.ok());
        let key = PoolKey { folder: folder.to_owned(), inode: found.map_or(0, |it| it.ino()), since, purpose };
        let idle = IDLE.lock().ok().and_then(|mut idle| {
            let index = idle.iter().rposition(|(known, _)| *known == key)?;
            Some(idle.remove(index).1)
        });
        Ok(Self(vec![(key, idle.map_or_else(open, Ok)?)]))
    }
}

impl Deref for PooledRepository {
    type Target = Repository;

    fn deref(&self) -> &Repository {
        &self.0[0].1
    }
}

impl Drop for PooledRepository {
    fn drop(&mut self) {
        if let Ok(mut idle) = IDLE.lock() {
            idle.append(&mut self.0);
            let surplus = idle.len().saturating_sub(IDLE_LIMIT);
            idle.drain(..surplus);
        }
    }
}
