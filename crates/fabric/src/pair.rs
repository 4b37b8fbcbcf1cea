use std::path::PathBuf;

use git::{Branch, CommitId, Git, Snapshot, Store};
use serde::{Deserialize, Serialize};
use sys::fs::{self, Owned};
use sys::stored::Stored;
use sys::{Code, Error, Lock, Result};

use crate::hub::TASK_BRANCHES;
use crate::litter::Litter;
use crate::{Hub, Place, Slug, Worktree, links};

const RECORD: &str = "pair.json";

/// A task's two worktrees. It exists from the moment that its weft branch does.
#[derive(Debug, Clone)]
pub struct Pair {
    pub hub: Hub,
    pub slug: Slug,
    pub warp: PathBuf,
    pub weft: PathBuf,
    pub scratch: PathBuf,
}

/// Where a task starts and where it lands.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Origin {
    pub parent: Branch,
    pub base: CommitId,
}

impl Stored for Origin {
    const VERSION: u32 = 1;
}

impl Origin {
    /// Makes the task of `store` land on `parent`, with the store's next commit.
    pub fn retarget(store: &mut Store, parent: &Branch) -> Result<()> {
        let origin = store.load::<Self>(RECORD)?;
        origin.map_or(Ok(()), |origin| store.save(RECORD, &Self { parent: parent.clone(), ..origin }))
    }

    /// For a new task made at `place`. `base` is a branch, or an earlier commit of the current one.
    pub fn choose(place: &Place, base: Option<&str>) -> Result<Self> {
        let git = place.hub.as_ref().filter(|_| place.task.is_some()).map_or_else(|| place.git(), Hub::warp);
        if let Some(parent) = base.map(|name| Branch::new(name.strip_prefix("refs/heads/").unwrap_or(name)))
            && let Some(base) = git.tip(&parent)?
        {
            return Ok(Self { parent, base });
        }
        let parent = match (&place.hub, &place.task) {
            // A task's own branch goes nowhere, so a task made inside another lands where that one does.
            (Some(hub), Some(slug)) => hub.pair(slug).origin()?.parent,
            _ => require_commit(&git).and_then(|()| git.current_branch())?.ok_or_else(|| {
                Error::new(Code::DetachedHead, "HEAD is detached, so the task would have no branch to land on")
                    .hint("git switch BRANCH, or name one with --base BRANCH")
            })?,
        };
        let refuse = |message: String| Error::new(Code::BadBase, message);
        let tip = git
            .tip(&parent)?
            .ok_or_else(|| refuse(format!("the branch {parent} is gone")).hint("use --base BRANCH"))?;
        let Some(name) = base else { return Ok(Self { parent, base: tip }) };
        match git.resolve(name)? {
            Some(base) if git.is_ancestor(&base, &tip)? => Ok(Self { parent, base }),
            Some(_) => Err(refuse(format!("`{name}` is neither a local branch nor in the history of {parent}"))
                .hint("make a local branch at it for the task to land on, and give that as --base")),
            None => Err(refuse(format!("`{name}` names no branch or commit")).hint("git branch --all")),
        }
    }
}

pub(crate) fn require_commit(git: &Git) -> Result<()> {
    if git.resolve("HEAD")?.is_some() {
        return Ok(());
    }
    Err(Error::new(
        Code::NoCommits,
        format!("{} has no commits yet, and a task needs one to start from", git.folder().display()),
    )
    .hint("git add --all && git commit -m \"First commit\""))
}

impl Pair {
    pub fn branch(&self) -> Branch {
        Branch::new(format!("lyx/{}", self.slug))
    }

    pub fn exists(&self) -> Result<bool> {
        Ok(self.snapshot()?.read(RECORD)?.is_some())
    }

    pub fn origin(&self) -> Result<Origin> {
        self.snapshot()?.load(RECORD)?.ok_or_else(|| self.unknown())
    }

    /// The error for a pair that does not exist.
    pub fn unknown(&self) -> Error {
        self.hub.with_task_hint(Error::new(Code::NoTask, format!("there is no task `{}`", self.slug)))
    }

    /// The weft's last commit.
    pub fn snapshot(&self) -> Result<Snapshot> {
        Snapshot::of(&self.hub.weft_repository(), &self.weft_branch(), &self.weft)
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
        Worktree::open(&self.warp, self.branch(), &self.scratch)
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
            self.check_out(&origin.base)?;
            let mut store = self.store(lock)?;
            store.save(RECORD, origin)?;
            store.commit(&format!("Start {}\n\nWarp: {}", self.slug, origin.base))
        });
        if made.is_err() && !self.exists()? {
            self.dispose()?;
        }
        self.hub.mark_whole(&self.warp).and(made)
    }

    /// Brings back whatever is missing of the worktree and its links. `head` serves if the branch is gone too.
    pub fn mend(&self, _proof: &Lock, head: &CommitId) -> Result<()> {
        if self.has_worktree() {
            return self.wire();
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
        self.check_out(self.hub.warp().tip(&self.branch())?.as_ref().unwrap_or(head))?;
        self.hub.mark_whole(&self.warp)
    }

    fn check_out(&self, at: &CommitId) -> Result<()> {
        // Made by `update-ref`, the branch has no upstream, whatever `branch.autoSetupMerge` says.
        self.hub.warp().set_ref(&self.branch().reference(), at)?;
        self.hub.warp().add_worktree(&self.warp, &self.branch())?;
        self.wire()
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
