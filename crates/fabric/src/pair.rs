use std::path::PathBuf;

use git::{Branch, CommitId, Git, Snapshot, Store};
use sys::fs::{self, Owned};
use sys::{Code, Error, Lock, Result};

use crate::hub::TASK_BRANCHES;
use crate::litter::Litter;
use crate::origin::Identity;
use crate::{Hub, Origin, Slug, Worktree, links, provide};

/// A task's two worktrees. It exists from the moment that its weft branch does.
#[derive(Debug, Clone)]
pub struct Pair {
    pub hub: Hub,
    pub slug: Slug,
    pub warp: PathBuf,
    pub weft: PathBuf,
    pub scratch: PathBuf,
}

impl Pair {
    pub fn branch(&self) -> Branch {
        Branch::new(format!("lyx/{}", self.slug))
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(self.snapshot()?.read(Origin::PATH)?.is_some())
    }

    pub fn origin(&self) -> Result<Origin> {
        Identity::of(&self.snapshot()?)?.map(|identity| identity.origin).ok_or_else(|| self.unknown())
    }

    /// The error for a pair that does not exist.
    pub fn unknown(&self) -> Error {
        self.hub.with_task_hint(Error::new(Code::NoTask, format!("there is no task `{}`", self.slug)))
    }

    /// The weft's last commit.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let depot = self.hub.depot()?;
        depot.snapshot(depot.tip(&self.weft_branch().reference())?.as_ref(), &self.weft)
    }

    pub fn lock_path(&self) -> PathBuf {
        self.hub.lock_path(self.slug.as_str())
    }

    /// The task's lock, unless another process holds it. Clears the git locks that a killed holder left.
    pub fn try_lock(&self) -> Result<Option<Lock>> {
        let lock = Lock::try_take(&self.lock_path())?;
        if lock.as_ref().is_some_and(Lock::follows_a_death) {
            Store::clear_locks(&self.hub.weft_repository(), &self.weft_branch(), &self.weft)?;
        }
        if lock.is_some() {
            self.hub.warp().clear_left_locks()?;
        }
        Ok(lock)
    }

    /// The error that says who holds the task's lock.
    pub fn busy(&self) -> Error {
        let holder = Lock::holder(&self.lock_path());
        let who =
            holder.map_or("another process".to_owned(), |it| format!("process {}, since {:.0}", it.pid, it.since));
        Error::new(Code::Busy, format!("the task `{}` is being driven by {who}", self.slug))
            .hint(format!("lyx loom status --task {}", self.slug))
            .hint(format!("lyx loom pause --task {}", self.slug))
    }

    /// Only the holder of the task's lock writes its weft.
    pub fn store(&self, _proof: &Lock) -> Result<Store> {
        Store::open(&self.hub.weft_repository(), &self.weft_branch(), &self.weft)
    }

    pub fn has_worktree(&self) -> bool {
        self.hub.is_whole(&self.warp)
    }

    pub fn worktree(&self) -> Result<Worktree> {
        Worktree::open(self, self.origin()?)
    }

    /// What keeps this name from a new pair, if anything.
    pub fn obstacle(&self) -> Result<Option<String>> {
        if self.exists()? {
            return Ok(Some("a task has that name".to_owned()));
        }
        if self.hub.is_disposable(&self.warp) {
            return Ok(None);
        }
        if let Some(path) = [&self.warp, &self.weft].into_iter().find(|path| fs::occupied(path)) {
            return Ok(Some(format!("{} exists", path.display())));
        }
        Ok(self.hub.warp().tip(&self.branch())?.map(|_| format!("the branch {} exists", self.branch())))
    }

    /// Makes both worktrees, or neither.
    pub fn create(&self, lock: &Lock, origin: &Origin) -> Result<()> {
        let _hub = self.hub.lock()?;
        if let Some(obstacle) = self.obstacle()? {
            let message = format!("a new task cannot be named `{}`: {obstacle}", self.slug);
            return Err(Error::new(Code::SlugTaken, message).hint("pick another name"));
        }
        self.hub.mark_disposable(&self.warp)?;
        let made = self.dispose().and_then(|()| {
            self.check_out(&origin.base, origin)?;
            let mut store = self.store(lock)?;
            store.save(Origin::PATH, &Identity::new(origin))?;
            store.commit_for(&format!("Start {}", self.slug), Some(&origin.base))
        });
        if made.is_err() && !self.exists()? {
            self.dispose()?;
        }
        self.hub.mark_whole(&self.warp).and(made)
    }

    /// Brings back whatever is missing of the worktree and its links. `head` serves if the branch is gone too.
    pub fn mend(&self, _proof: &Lock, head: &CommitId) -> Result<()> {
        if self.has_worktree() {
            return self.wire().and_then(|()| self.worktree()?.provide());
        }
        let _hub = self.hub.lock()?;
        if !self.hub.is_disposable(&self.warp) {
            if !fs::entries(&self.warp)?.is_empty() {
                let message =
                    format!("{} is no longer a worktree of {}", self.warp.display(), self.hub.prime.display());
                return Err(
                    Error::new(Code::Damaged, message).hint("move that folder away, and lyx will make it again")
                );
            }
            log::warn!("{} was missing, and is checked out again", self.warp.display());
            self.hub.mark_disposable(&self.warp)?;
        }
        self.hub.dispose_of(&self.warp)?;
        fs::remove_file(&Litter::path(&self.scratch))?;
        self.check_out(self.hub.warp().tip(&self.branch())?.as_ref().unwrap_or(head), &self.origin()?)?;
        self.hub.mark_whole(&self.warp)
    }

    fn check_out(&self, at: &CommitId, origin: &Origin) -> Result<()> {
        // Made by `update-ref`, the branch has no upstream, whatever `branch.autoSetupMerge` says.
        self.hub.warp().set_ref(&self.branch().reference(), at)?;
        self.hub.warp().add_worktree(&self.warp, &self.branch())?;
        provide::require_lfs(&Git::at(&self.warp))?;
        self.wire()?;
        Worktree::open(self, origin.clone())?.provide()
    }

    /// Makes or mends the worktree's links.
    pub fn wire(&self) -> Result<()> {
        links::wire(&self.warp, &self.weft, &self.scratch)
    }

    /// Deletes the worktrees, branch and scratch of a pair that is marked disposable.
    pub(crate) fn dispose(&self) -> Result<()> {
        self.hub.dispose_of(&self.warp)?;
        let (warp, branch) = (self.hub.warp(), self.branch());
        fs::remove_file(&warp.location()?.common.join(format!("{}.lock", branch.reference())))?;
        if warp.tip(&branch)?.is_some() {
            warp.delete_ref(&branch.reference())?;
        }
        Store::forget_checkout(&self.hub.weft_repository(), &self.weft)?;
        [&self.weft, &self.scratch].into_iter().try_for_each(|folder| Owned(&self.hub.root).delete(folder))
    }

    fn weft_branch(&self) -> Branch {
        Branch::new(format!("{TASK_BRANCHES}{}", self.slug))
    }
}
