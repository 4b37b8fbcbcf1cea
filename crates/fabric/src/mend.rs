//! How a pair differs from its recorded layout, and bringing it back. Nothing that holds work is deleted.

use std::path::{Path, PathBuf};

use git::{Checkout, CommitId, Git, Location};
use sys::{Code, Disturbance, Error, Lock, Result, fs};

use crate::litter::Litter;
use crate::worktree::rescue_ref;
use crate::{Hub, Pair, links};

/// What stands at the path of a pair's worktree.
#[derive(PartialEq)]
pub(crate) enum Condition {
    Whole,
    /// Whole, and still marked as half made by a process that died.
    Unmarked,
    /// It and this record of git's no longer lead to each other.
    Unlinked(PathBuf),
    /// Nothing, or a half-made worktree.
    Missing,
    /// Something that git does not know as that worktree.
    Foreign,
}

impl Pair {
    pub(crate) fn condition(&self) -> Result<Condition> {
        let warp = self.hub.warp();
        let is_marked = self.hub.is_disposable(&self.warp);
        let is_owned = warp.owns_worktree(&self.warp);
        Ok(match is_marked {
            false if is_owned => Condition::Whole,
            // Git writes the index when all of the files are there.
            true if is_owned && Git::at(&self.warp).private_path("index")?.exists() => Condition::Unmarked,
            true => Condition::Missing,
            false if is_no_folder(&self.warp) => Condition::Foreign,
            false if fs::entries(&self.warp)?.is_empty() => Condition::Missing,
            false => {
                let dot_git = self.warp.join(".git");
                let was_ours = dot_git.is_file() || (self.warp.join(links::LINKS[0]).is_symlink() && !dot_git.exists());
                let record =
                    warp.record_of_moved(&self.warp)?.filter(|record| was_ours && record.join("HEAD").exists());
                record.map_or(Condition::Foreign, Condition::Unlinked)
            }
        })
    }

    /// Whether the worktree's files are gone, and with them whatever was not committed.
    pub fn has_lost_its_files(&self) -> Result<bool> {
        Ok(matches!(self.condition()?, Condition::Missing | Condition::Foreign))
    }

    /// Each way in which the pair differs from its layout, in words. Writes nothing.
    pub fn drift(&self) -> Result<Vec<&'static str>> {
        let worktree = match self.condition()? {
            Condition::Whole if !links::is_wired(&self.warp, &self.weft, &self.scratch)? => Some("its links are wrong"),
            Condition::Whole => None,
            Condition::Unmarked => Some("it is marked as half made"),
            Condition::Unlinked(_) => Some("git has lost the way to its worktree"),
            Condition::Missing => Some("its worktree is missing"),
            Condition::Foreign => Some("git does not know its folder"),
        };
        let others = [
            (self.hub.warp().tip(&self.branch())?.is_some(), "its branch is missing"),
            (self.hub.depot()?.has_checkout(&self.weft_branch(), &self.weft)?, "its weft is not checked out"),
            (self.shortcuts().iter().all(|(link, target)| fs::leads_to(link, target)), "its shortcuts are wrong"),
            (self.stamp().disturbance()? != Some(Disturbance::PowerCut), "a power cut may have torn its files"),
        ];
        Ok(worktree.into_iter().chain(others.into_iter().filter(|(holds, _)| !holds).map(|(_, drift)| drift)).collect())
    }

    /// Moves what is not lyx's out of the pair's places, and gives where it went.
    pub fn clear_the_way(&self, _proof: &Lock) -> Result<Vec<String>> {
        let mut moved = Vec::from_iter(self.hub.shelve_unless_a_weft(&self.weft)?);
        match self.condition()? {
            Condition::Foreign => moved.push(self.hub.shelve(&self.warp)?),
            Condition::Unlinked(record) => self.hub.warp().relink_worktree(&record, &self.warp)?,
            _ => {}
        }
        if self.hub.warp().owns_worktree(&self.warp) {
            moved.extend(self.hub.shelve_usurpers(&self.warp)?);
        }
        // A worktree that was lost when the hub moved is still known by its old path.
        for gone in self.hub.vanished_checkouts()? {
            if gone.branch == Some(self.branch()) && gone.folder.file_name() == self.warp.file_name() {
                self.hub.warp().forward_record(&gone.folder, &self.warp)?;
            }
        }
        Ok(moved)
    }

    /// Brings back whatever is missing of the pair, and gives what had to be rescued on the way.
    pub fn mend(&self, lock: &Lock) -> Result<Vec<String>> {
        let head = self.store(lock)?.last_commit().warp_commit().map_or_else(|| Ok(self.origin()?.base), Ok)?;
        let warp = self.hub.warp();
        let mut rescued = Vec::new();
        self.take_back_its_name()?;
        let tip = warp.tip(&self.branch())?;
        if tip.is_none() {
            warp.set_ref(&self.branch().reference(), &self.last_tip()?.unwrap_or(head.clone()))?;
        }
        match self.condition()? {
            Condition::Whole => {}
            Condition::Unmarked => self.hub.mark_whole(&self.warp)?,
            Condition::Unlinked(record) => warp.relink_worktree(&record, &self.warp)?,
            Condition::Missing => rescued = self.check_out_again(&tip.unwrap_or(head))?,
            Condition::Foreign => return Err(self.not_ours()),
        }
        self.wire()?;
        self.worktree()?.provide().map(|()| rescued)
    }

    /// A worktree that was renamed by hand would go on sharing its git files with a new one.
    fn take_back_its_name(&self) -> Result<()> {
        let record = if fs::occupied(&self.warp) { None } else { self.hub.warp().record_of(&self.warp)? };
        let Some(record) = record else { return Ok(()) };
        let is_it = |folder: &PathBuf| Location::of(folder).is_some_and(|found| found.private == record);
        let Some(renamed) = fs::entries(&self.hub.root)?.into_iter().find(is_it) else { return Ok(()) };
        log::warn!("{} is the worktree of `{}`, and gets its name back", renamed.display(), self.slug);
        fs::rename(&renamed, &self.warp)
    }

    /// Where the branch was before it was deleted, if the worktree was on it.
    fn last_tip(&self) -> Result<Option<CommitId>> {
        let git = Git::at(&self.warp);
        let was_on_it = self.has_worktree() && git.current_branch()? == Some(self.branch());
        if was_on_it { git.last_logged_head() } else { Ok(None) }
    }

    fn check_out_again(&self, tip: &CommitId) -> Result<Vec<String>> {
        let _hub = self.hub.lock()?;
        let mut rescued = Vec::new();
        self.require_branch_unused()?;
        if !self.hub.is_disposable(&self.warp) {
            log::warn!("{} was missing, and is checked out again", self.warp.display());
            if let Some(remains) = self.remains()?
                && !self.hub.warp().is_ancestor(&remains, tip)?
            {
                rescued.push(self.keep(&remains)?);
                log::warn!("what git still had of it is kept as {}", rescued.concat());
            }
            rescued.extend(self.shelve_submodules()?);
            self.hub.mark_disposable(&self.warp)?;
        }
        fs::remove_file(&Litter::path(&self.scratch))?;
        self.check_out(tip, &self.origin()?)?;
        self.hub.mark_whole(&self.warp).map(|()| rescued)
    }

    /// The HEAD and the index of a worktree whose folder is gone, as one commit.
    pub(crate) fn remains(&self) -> Result<Option<CommitId>> {
        let warp = self.hub.warp();
        warp.record_of(&self.warp)?.map_or(Ok(None), |record| warp.remains_in(&record, crate::worktree::STAGED))
    }

    /// Git keeps the repositories of a worktree's submodules in its record, where they outlive the folder.
    pub(crate) fn shelve_submodules(&self) -> Result<Option<String>> {
        let modules = self.hub.warp().record_of(&self.warp)?.map(|record| record.join("modules"));
        modules.filter(|modules| modules.is_dir()).map(|modules| self.hub.shelve(&modules)).transpose()
    }

    pub(crate) fn keep(&self, commit: &CommitId) -> Result<String> {
        let reference = rescue_ref(&self.branch(), commit);
        self.hub.warp().set_ref(&reference, commit).map(|()| reference)
    }

    pub(crate) fn require_branch_unused(&self) -> Result<()> {
        let mut others = self.hub.warp().checkouts()?.into_iter().filter(|checkout| checkout.folder != self.warp);
        others.find(|checkout| checkout.branch == Some(self.branch())).map_or(Ok(()), |other| {
            let folder = other.folder.display();
            let home = self.warp.display();
            Err(Error::new(Code::Damaged, format!("the branch {} is checked out in {folder}", self.branch()))
                .hint(format!("if that is the task's worktree: git worktree move {folder} {home}"))
                .hint("otherwise switch to another branch there; if that folder is gone: git worktree prune")
                .hint("if the hub was moved: lyx fabric reconcile"))
        })
    }

    pub(crate) fn not_ours(&self) -> Error {
        let message = format!("{} is not the worktree that lyx made", self.warp.display());
        Error::new(Code::Damaged, message).hint("lyx fabric reconcile")
    }
}

impl Hub {
    /// The worktrees that git has a record of, and whose folders are gone.
    pub(crate) fn vanished_checkouts(&self) -> Result<Vec<Checkout>> {
        Ok(self.warp().checkouts()?.into_iter().filter(|checkout| !fs::occupied(&checkout.folder)).collect())
    }

    /// Those of them that were in `folder` of this hub. After a move of the hub, git knows them by their old paths.
    pub(crate) fn vanished_in(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let was_there = |old: &PathBuf| old.parent().and_then(Path::file_name) == folder.file_name();
        Ok(self.vanished_checkouts()?.into_iter().map(|checkout| checkout.folder).filter(was_there).collect())
    }

    /// Deletes the worktree of a dock or a lane, and leaves it marked as disposable. The caller holds the hub's lock.
    pub(crate) fn clear_worktree(&self, worktree: &Path) -> Result<()> {
        self.mark_disposable(worktree)?;
        if !self.warp().owns_worktree(worktree) {
            let vanished = self.vanished_in(worktree.parent().unwrap_or(worktree))?;
            for old in vanished.iter().filter(|old| old.file_name() == worktree.file_name()) {
                self.warp().forget_worktree(old)?;
            }
        }
        // In a copy of the hub, git knows it by the original's path.
        if let Some(record) = self.warp().record_of_moved(worktree)? {
            fs::Owned(&self.warp().location()?.common).delete(&record)?;
        }
        self.dispose_of(worktree)
    }

    pub(crate) fn shelve_unless_a_weft(&self, folder: &Path) -> Result<Option<String>> {
        (is_no_folder(folder) || folder.join(".git").is_dir()).then(|| self.shelve(folder)).transpose()
    }

    /// Moves away what stands where a link belongs, unless the project tracks it.
    pub(crate) fn shelve_usurpers(&self, checkout: &Path) -> Result<Vec<String>> {
        untracked_usurpers(checkout)?.iter().map(|path| self.shelve(path)).collect()
    }
}

/// What stands where a link belongs. Git is told to ignore those names, so it would not show it.
pub(crate) fn untracked_usurpers(checkout: &Path) -> Result<Vec<PathBuf>> {
    let git = Git::at(checkout);
    let mut found = Vec::new();
    for path in links::usurpers(checkout) {
        let tracked = git.resolve("HEAD")?.map(|head| git.found_in(&head, &[fs::name_of(&path).as_ref()]));
        found.extend(tracked.transpose()?.is_none_or(|found| found.is_empty()).then_some(path));
    }
    Ok(found)
}

fn is_no_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| !found.is_dir())
}
