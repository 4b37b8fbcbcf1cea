//! A task's two worktrees: making them, and opening its record.

use std::path::PathBuf;

use git::{Branch, CommitId, Git, Store, StoreSnapshot};
use sys::fs::{self, OwnedFolder};
use sys::{Error, ErrorCode, IoContext, Lock, Result, threads};

use crate::hub::{ORIGIN, TASK_BRANCHES};
use crate::origin::TaskIdentity;
use crate::{Hub, Slug, TaskOrigin, Worktree, links, provision};

/// A task's two git worktrees: one of the project (the warp), in which the code is changed, and one of the weft, which
/// holds the task's record.
///
/// This value only names their paths. The pair exists from the moment that its weft branch does, in this hub or on the
/// remote.
#[derive(Debug, Clone)]
pub struct Pair {
    pub hub: Hub,
    pub slug: Slug,
    /// The folder of the task's worktree of the project.
    pub warp: PathBuf,
    /// The folder of the task's checkout of the weft.
    pub weft: PathBuf,
    /// The folder of the task's machine-local files, such as prompts and logs.
    pub scratch: PathBuf,
}

impl Pair {
    /// Returns the task's branch in the project's repository.
    pub fn branch(&self) -> Branch {
        Branch::new(format!("lyx/{}", self.slug))
    }

    /// Whether the task exists, in this hub or on the remote as it was last seen.
    pub fn exists(&self) -> Result<bool> {
        Ok(self.snapshot()?.read(TaskOrigin::PATH)?.is_some())
    }

    /// Whether the task has a weft branch in this hub, and not only on the remote.
    pub fn is_here(&self) -> Result<bool> {
        Ok(self.local_snapshot()?.commit().is_some())
    }

    pub fn origin(&self) -> Result<TaskOrigin> {
        Ok(self.identity_in(&self.snapshot()?)?.origin)
    }

    /// Returns the unique id that tells this task from another of the same name.
    pub fn id(&self) -> Result<String> {
        Ok(self.identity_in(&self.snapshot()?)?.id)
    }

    /// Reads the task's identity from this commit of its weft. Fails if the commit has none.
    pub fn identity_in(&self, weft: &StoreSnapshot) -> Result<TaskIdentity> {
        TaskIdentity::of(weft)?.ok_or_else(|| self.not_found_error())
    }

    /// Returns the error for a pair that does not exist.
    pub fn not_found_error(&self) -> Error {
        let slug = &self.slug;
        if !matches!(self.archive(), Ok(Some(_))) {
            return self.hub.with_task_hint(Error::new(ErrorCode::NoTask, format!("there is no task `{slug}`")));
        }
        Error::new(ErrorCode::NoTask, format!("the task `{slug}` has been removed"))
            .hint(format!("to read what it did: lyx loom log {slug}"))
            .hint("to see what can be brought back: lyx fabric rescued")
    }

    /// Returns the record of the last task of this name that was removed.
    pub fn archive(&self) -> Result<Option<StoreSnapshot>> {
        self.hub.archives()?.filter(|(slug, _)| *slug == self.slug).last().map(|(_, record)| record).transpose()
    }

    /// Returns the weft's last commit: this hub's, unless another hub has pushed commits that this one lacks.
    pub fn snapshot(&self) -> Result<StoreSnapshot> {
        if self.is_behind_remote()? { self.remote_snapshot() } else { self.local_snapshot() }
    }

    /// Whether the remote was last seen with commits of this task that this hub lacks.
    pub fn is_behind_remote(&self) -> Result<bool> {
        let weft_repo = self.hub.open_weft_repo()?;
        let Some(theirs) = weft_repo.tip(&self.weft_branch().on_remote(ORIGIN))? else { return Ok(false) };
        let Some(ours) = weft_repo.tip(&self.weft_branch().reference())? else { return Ok(true) };
        Ok(!weft_repo.contains(&ours, &theirs) && !self.has_name_clash()?)
    }

    /// Whether the remote has another task of this name.
    pub(crate) fn has_name_clash(&self) -> Result<bool> {
        let ids = TaskIdentity::of(&self.local_snapshot()?)?.zip(TaskIdentity::of(&self.remote_snapshot()?)?);
        Ok(ids.is_some_and(|(ours, theirs)| ours.id != theirs.id))
    }

    /// Returns the last commit of the task's weft branch in this hub.
    pub fn local_snapshot(&self) -> Result<StoreSnapshot> {
        self.snapshot_at(&self.weft_branch().reference())
    }

    /// Returns the commit at which the task's weft branch was last seen on the remote.
    pub(crate) fn remote_snapshot(&self) -> Result<StoreSnapshot> {
        self.snapshot_at(&self.weft_branch().on_remote(ORIGIN))
    }

    fn snapshot_at(&self, reference: &str) -> Result<StoreSnapshot> {
        self.hub.open_weft_repo()?.into_snapshot(reference, &self.weft)
    }

    pub fn lock_path(&self) -> PathBuf {
        self.hub.lock_path(self.slug.as_str())
    }

    /// Takes the task's lock, or returns `None` if another process holds it. Repairs what a kill or a power cut has
    /// left half written.
    pub fn try_lock(&self) -> Result<Option<Lock>> {
        let Some(lock) = Lock::try_take(&self.lock_path())? else { return Ok(None) };
        if lock.previous_holder_died() {
            Store::clear_locks(&self.hub.weft_repository(), &self.weft_branch(), &self.weft)?;
        }
        self.hub.clear_left_locks()?;
        let disturbance = self.stamp().disturbance()?;
        if (disturbance.is_some() || lock.previous_holder_died()) && self.is_here().unwrap_or(false) {
            self.repair_after(disturbance)?;
        }
        Ok(Some(lock))
    }

    /// Returns the error that says who holds the task's lock.
    pub fn busy_error(&self) -> Error {
        let holder = Lock::holder(&self.lock_path());
        let who =
            holder.map_or("another process".to_owned(), |it| format!("process {}, since {:.0}", it.pid, it.since));
        Error::new(ErrorCode::Busy, format!("the task `{}` is being driven by {who}", self.slug))
            .hint(format!("lyx loom status --task {}", self.slug))
            .hint(format!("lyx loom pause --task {}", self.slug))
    }

    /// Opens the task's weft for writing. Only the holder of the task's lock may write it.
    pub fn store(&self, _proof: &Lock) -> Result<Store> {
        self.open_store()
    }

    pub(crate) fn open_store(&self) -> Result<Store> {
        Store::open(&self.hub.weft_repository(), &self.weft_branch(), &self.weft)
    }

    /// Whether the task's worktree of the project is there and intact.
    pub fn has_worktree(&self) -> bool {
        self.hub.is_intact(&self.warp)
    }

    pub fn worktree(&self) -> Result<Worktree> {
        Worktree::open(self, self.origin()?)
    }

    /// Returns the reason why a new pair cannot have this name, or `None` if it can.
    pub fn obstacle(&self) -> Result<Option<String>> {
        if self.exists()? { Ok(Some("a task has that name".to_owned())) } else { self.obstacle_here() }
    }

    /// As [`Pair::obstacle`], but considers only the folders and the project's branch that the pair would take.
    pub(crate) fn obstacle_here(&self) -> Result<Option<String>> {
        if self.warp == self.hub.prime || self.weft == self.hub.prime_weft() {
            return Ok(Some("your own checkout has that name".to_owned()));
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
    pub fn create(&self, lock: &Lock, origin: &TaskOrigin) -> Result<()> {
        self.make(lock, origin, false)
    }

    /// As [`Pair::create`], for a person to work in. Their `post-checkout` hook runs as `git worktree add` runs it.
    pub fn create_for_a_person(&self, lock: &Lock, origin: &TaskOrigin) -> Result<()> {
        self.make(lock, origin, true)
    }

    fn make(&self, lock: &Lock, origin: &TaskOrigin, runs_the_hook: bool) -> Result<()> {
        let _hub = self.hub.lock()?;
        if let Some(obstacle) = self.obstacle()? {
            let message = format!("a new task cannot be named `{}`: {obstacle}", self.slug);
            return Err(Error::new(ErrorCode::SlugTaken, message).hint("pick another name"));
        }
        self.clear_leftovers()?;
        self.hub.mark_disposable(&self.warp)?;
        let (done, checked_out) = std::sync::mpsc::channel();
        let start = || {
            let mut store = self.store(lock)?;
            store.save(TaskOrigin::PATH, &TaskIdentity::new(origin))?;
            // The pair exists from this commit on, so the project's worktree must be complete by then.
            let ready = || checked_out.recv().map_err(std::io::Error::other).cannot("check out", &self.warp)?;
            store.commit_after(&format!("Start {}", self.slug), Some(&origin.base), ready)
        };
        let check_out = || {
            // The prime is asked about hooks, so that this need not wait for the checkout.
            let may_have_a_hook = || Ok::<_, Error>(runs_the_hook && self.hub.warp().may_have_checkout_hook()?);
            let (checked_out, may_have_a_hook) =
                threads::both(|| self.check_out(&origin.base, origin), may_have_a_hook);
            if checked_out.and(may_have_a_hook)? { Git::at(&self.warp).run_checkout_hook() } else { Ok(()) }
        };
        let (made, _) = threads::both(start, move || done.send(check_out()));
        if made.is_err() && !self.is_here()? {
            self.dispose()?;
        }
        self.hub.mark_intact(&self.warp).and(made)?;
        self.mention_unpushed_base(origin)
    }

    /// Warns if the task starts from commits that the project's remote lacks.
    fn mention_unpushed_base(&self, TaskOrigin { parent, base, .. }: &TaskOrigin) -> Result<()> {
        let (warp, Some(remote)) = (self.hub.warp(), self.hub.warp_remote()?) else { return Ok(()) };
        let ahead = warp.reference(&parent.on_remote(&remote))?.map(|pushed| warp.count_between(&pushed, base));
        if let Some(ahead) = ahead.transpose()?.filter(|ahead| *ahead > 0) {
            let commits = sys::text::count(ahead, "commit");
            log::warn!("the task starts from {commits} of {parent} that {remote} lacks, which will be pushed with it");
        }
        Ok(())
    }

    /// Makes the task's worktree at the commit `at`, with its links, submodules and copies. It replaces any earlier
    /// worktree, which must be marked as disposable.
    pub(crate) fn check_out(&self, at: &CommitId, origin: &TaskOrigin) -> Result<()> {
        self.hub.dispose_of(&self.warp)?;
        self.hub.warp().add_worktree(&self.warp, &self.branch(), at)?;
        let provision = || self.wire().and_then(|()| Worktree::open(self, origin.clone())?.provision());
        let (provisioned, has_lfs) = threads::both(provision, || provision::require_lfs(&Git::at(&self.warp)));
        has_lfs.and(provisioned).and_then(|()| self.stamp().mark_idle())
    }

    /// Makes or repairs the worktree's links, and the hub's shortcuts to the task.
    pub fn wire(&self) -> Result<()> {
        links::wire(&self.warp, &self.weft, &self.scratch).and_then(|()| self.make_shortcuts())
    }

    /// Deletes the folders, the lanes and the project's refs of a pair that is marked as disposable.
    pub(crate) fn dispose(&self) -> Result<()> {
        // Kills leave sockets and pipes, which are named after the scratch folder and its attempts.
        let steps = fs::entries(&self.scratch.join("steps"))?;
        let attempts = steps.iter().flat_map(|step| fs::entries(step).unwrap_or_default());
        attempts.chain([self.scratch.clone()]).try_for_each(|owner| sys::Machine::clear_private_paths(&owner))?;
        self.lanes()?.iter().try_for_each(|lane| lane.save_and_delete().map(drop))?;
        self.release_lanes()?;
        self.hub.dispose_of(&self.warp)?;
        let warp = self.hub.warp();
        for reference in [self.branch().reference(), self.transfer_ref()] {
            fs::remove_file(&warp.git_dirs()?.common.join(format!("{reference}.lock")))?;
            if warp.reference(&reference)?.is_some() {
                warp.delete_ref(&reference)?;
            }
        }
        Store::forget_checkout(&self.hub.weft_repository(), &self.weft)?;
        self.remove_shortcuts()?;
        [&self.weft, &self.scratch].into_iter().try_for_each(|folder| OwnedFolder(&self.hub.root).delete(folder))
    }

    pub(crate) fn weft_branch(&self) -> Branch {
        Branch::new(format!("{TASK_BRANCHES}{}", self.slug))
    }

    /// Returns the name of the transfer ref: the ref of the project's repository by which the task's commits travel
    /// between hubs. It is not a branch, so no CI starts for it.
    pub(crate) fn transfer_ref(&self) -> String {
        format!("refs/lyx/task/{}", self.slug)
    }
}
