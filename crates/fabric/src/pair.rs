//! A task's two worktrees: making them, and opening its record.

use std::path::PathBuf;

use git::{Branch, CommitId, Git, Snapshot, Store};
use sys::fs::{self, Owned};
use sys::{Code, Error, IoContext, Lock, Result, threads};

use crate::hub::{ORIGIN, TASK_BRANCHES};
use crate::origin::Identity;
use crate::{Hub, Origin, Slug, Worktree, links, provide};

/// A task's two worktrees. It exists from the moment that its weft branch does, here or on the remote.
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

    /// Whether it is in this hub, and not only on the remote.
    pub fn is_here(&self) -> Result<bool> {
        Ok(self.ours()?.commit().is_some())
    }

    pub fn origin(&self) -> Result<Origin> {
        Ok(self.identity_in(&self.snapshot()?)?.origin)
    }

    pub fn id(&self) -> Result<String> {
        Ok(self.identity_in(&self.snapshot()?)?.id)
    }

    pub fn identity_in(&self, weft: &Snapshot) -> Result<Identity> {
        Identity::of(weft)?.ok_or_else(|| self.unknown())
    }

    /// The error for a pair that does not exist.
    pub fn unknown(&self) -> Error {
        let slug = &self.slug;
        if !matches!(self.archive(), Ok(Some(_))) {
            return self.hub.with_task_hint(Error::new(Code::NoTask, format!("there is no task `{slug}`")));
        }
        Error::new(Code::NoTask, format!("the task `{slug}` has been removed"))
            .hint(format!("to read what it did: lyx loom log {slug}"))
            .hint("to see what can be brought back: lyx fabric rescued")
    }

    /// The record of the last task of this name that was removed.
    pub fn archive(&self) -> Result<Option<Snapshot>> {
        self.hub.archives()?.filter(|(slug, _)| *slug == self.slug).last().map(|(_, record)| record).transpose()
    }

    /// The weft's last commit: this hub's, unless another has pushed what this one lacks.
    pub fn snapshot(&self) -> Result<Snapshot> {
        if self.lags()? { self.theirs() } else { self.ours() }
    }

    /// Whether the remote was last seen with commits of this task that this hub lacks.
    pub fn lags(&self) -> Result<bool> {
        let depot = self.hub.depot()?;
        let Some(theirs) = depot.tip(&self.weft_branch().on_remote(ORIGIN))? else { return Ok(false) };
        let Some(ours) = depot.tip(&self.weft_branch().reference())? else { return Ok(true) };
        Ok(!depot.contains(&ours, &theirs) && !self.has_namesake()?)
    }

    /// Whether the remote has another task of this name.
    pub(crate) fn has_namesake(&self) -> Result<bool> {
        let ids = Identity::of(&self.ours()?)?.zip(Identity::of(&self.theirs()?)?);
        Ok(ids.is_some_and(|(ours, theirs)| ours.id != theirs.id))
    }

    /// This hub's last commit.
    pub fn ours(&self) -> Result<Snapshot> {
        self.snapshot_at(&self.weft_branch().reference())
    }

    pub(crate) fn theirs(&self) -> Result<Snapshot> {
        self.snapshot_at(&self.weft_branch().on_remote(ORIGIN))
    }

    fn snapshot_at(&self, reference: &str) -> Result<Snapshot> {
        self.hub.depot()?.into_snapshot(reference, &self.weft)
    }

    pub fn lock_path(&self) -> PathBuf {
        self.hub.lock_path(self.slug.as_str())
    }

    /// The task's lock, unless another process holds it. Mends what a kill or a power cut has left half written.
    pub fn try_lock(&self) -> Result<Option<Lock>> {
        let Some(lock) = Lock::try_take(&self.lock_path())? else { return Ok(None) };
        if lock.follows_a_death() {
            Store::clear_locks(&self.hub.weft_repository(), &self.weft_branch(), &self.weft)?;
        }
        self.hub.clear_left_locks()?;
        let disturbance = self.stamp().disturbance()?;
        if (disturbance.is_some() || lock.follows_a_death()) && self.is_here().unwrap_or(false) {
            self.mend_after(disturbance)?;
        }
        Ok(Some(lock))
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
        self.open_store()
    }

    pub(crate) fn open_store(&self) -> Result<Store> {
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
        if self.exists()? { Ok(Some("a task has that name".to_owned())) } else { self.obstacle_here() }
    }

    /// What stands where the pair would be made.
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
    pub fn create(&self, lock: &Lock, origin: &Origin) -> Result<()> {
        self.make(lock, origin, false)
    }

    /// As [`Pair::create`], for a person to work in. Their `post-checkout` hook runs as `git worktree add` runs it.
    pub fn create_for_a_person(&self, lock: &Lock, origin: &Origin) -> Result<()> {
        self.make(lock, origin, true)
    }

    fn make(&self, lock: &Lock, origin: &Origin, runs_the_hook: bool) -> Result<()> {
        let _hub = self.hub.lock()?;
        if let Some(obstacle) = self.obstacle()? {
            let message = format!("a new task cannot be named `{}`: {obstacle}", self.slug);
            return Err(Error::new(Code::SlugTaken, message).hint("pick another name"));
        }
        self.clear_remains()?;
        self.hub.mark_disposable(&self.warp)?;
        let (done, checked_out) = std::sync::mpsc::channel();
        let start = || {
            let mut store = self.store(lock)?;
            store.save(Origin::PATH, &Identity::new(origin))?;
            // The pair exists from this commit on, so the other side must be whole by then.
            let ready = || checked_out.recv().map_err(std::io::Error::other).cannot("check out", &self.warp)?;
            store.commit_after(&format!("Start {}", self.slug), Some(&origin.base), ready)
        };
        let check_out = || {
            // Asked of the prime, this need not wait for the checkout.
            let may_have_a_hook = || Ok::<_, Error>(runs_the_hook && self.hub.warp().may_have_checkout_hook()?);
            let (checked_out, may_have_a_hook) =
                threads::both(|| self.check_out(&origin.base, origin), may_have_a_hook);
            if checked_out.and(may_have_a_hook)? { Git::at(&self.warp).run_checkout_hook() } else { Ok(()) }
        };
        let (made, _) = threads::both(start, move || done.send(check_out()));
        if made.is_err() && !self.is_here()? {
            self.dispose()?;
        }
        self.hub.mark_whole(&self.warp).and(made)?;
        self.mention_unpushed_base(origin)
    }

    fn mention_unpushed_base(&self, Origin { parent, base, .. }: &Origin) -> Result<()> {
        let (warp, Some(remote)) = (self.hub.warp(), self.hub.warp_remote()?) else { return Ok(()) };
        let ahead = warp.reference(&parent.on_remote(&remote))?.map(|pushed| warp.count_between(&pushed, base));
        if let Some(ahead) = ahead.transpose()?.filter(|ahead| *ahead > 0) {
            let commits = sys::text::count(ahead, "commit");
            log::warn!("the task starts from {commits} of {parent} that {remote} lacks, which will be pushed with it");
        }
        Ok(())
    }

    /// Makes the worktree, in place of whatever git's record of an earlier one says.
    pub(crate) fn check_out(&self, at: &CommitId, origin: &Origin) -> Result<()> {
        self.hub.dispose_of(&self.warp)?;
        self.hub.warp().add_worktree(&self.warp, &self.branch(), at)?;
        let provide = || self.wire().and_then(|()| Worktree::open(self, origin.clone())?.provide());
        let (provided, has_lfs) = threads::both(provide, || provide::require_lfs(&Git::at(&self.warp)));
        has_lfs.and(provided).and_then(|()| self.stamp().mark_idle())
    }

    /// Makes or mends the worktree's links, and the hub's shortcuts to it.
    pub fn wire(&self) -> Result<()> {
        links::wire(&self.warp, &self.weft, &self.scratch).and_then(|()| self.make_shortcuts())
    }

    /// Deletes all of a pair that is marked disposable.
    pub(crate) fn dispose(&self) -> Result<()> {
        // Kills leave sockets and pipes, which are named after the scratch folder and its attempts.
        let steps = fs::entries(&self.scratch.join("steps"))?;
        let attempts = steps.iter().flat_map(|step| fs::entries(step).unwrap_or_default());
        attempts.chain([self.scratch.clone()]).try_for_each(|owner| sys::Machine::clear_private_paths(&owner))?;
        self.lanes()?.iter().try_for_each(|lane| lane.save_and_delete().map(drop))?;
        self.release_lanes()?;
        self.hub.dispose_of(&self.warp)?;
        let warp = self.hub.warp();
        for reference in [self.branch().reference(), self.carrier()] {
            fs::remove_file(&warp.location()?.common.join(format!("{reference}.lock")))?;
            if warp.reference(&reference)?.is_some() {
                warp.delete_ref(&reference)?;
            }
        }
        Store::forget_checkout(&self.hub.weft_repository(), &self.weft)?;
        self.remove_shortcuts()?;
        [&self.weft, &self.scratch].into_iter().try_for_each(|folder| Owned(&self.hub.root).delete(folder))
    }

    pub(crate) fn weft_branch(&self) -> Branch {
        Branch::new(format!("{TASK_BRANCHES}{}", self.slug))
    }

    /// The ref of the project's repository by which the task's commits travel. No CI starts for it.
    pub(crate) fn carrier(&self) -> String {
        format!("refs/lyx/task/{}", self.slug)
    }
}
