//! Lanes: a task's extra worktrees, in which batches of cards are implemented side by side.

use std::collections::BTreeSet;
use std::path::PathBuf;

use git::{Branch, CommitId, Git, StoreSnapshot, UncommittedChangeKind};
use serde::{Deserialize, Serialize};
use sys::Result;
use sys::fs::{self, OwnedFolder};
use sys::stored::Stored;

use crate::hub::{LANES_FOLDER, parse_lane_name};
use crate::litter::WorktreeFileState;
use crate::{Pair, Worktree, links};

/// An extra worktree of a task, on a branch of its own, in which one batch of cards at a time is implemented in
/// parallel with other batches. This value only names its paths, and the worktree need not exist.
#[derive(Debug, Clone)]
pub struct Lane {
    pair: Pair,
    pub number: u32,
    /// The folder of the lane's worktree.
    pub folder: PathBuf,
    /// The folder of the lane's machine-local files.
    pub scratch: PathBuf,
}

/// The commits, such as those of lanes, that a task's weft needs and that the task's branch does not have. They are
/// listed in `unjoined.json` in the weft, so that they are pushed and rescued with the task.
#[derive(Default, Serialize, Deserialize)]
pub struct UnjoinedCommits {
    pub commits: Vec<CommitId>,
}

impl Stored for UnjoinedCommits {
    const VERSION: u32 = 1;
}

impl UnjoinedCommits {
    pub const PATH: &str = "unjoined.json";

    /// Reads the list from a commit of a task's weft. It is empty if the file is missing.
    pub(crate) fn of(weft: &StoreSnapshot) -> Result<Vec<CommitId>> {
        Ok(weft.load::<Self>(Self::PATH)?.unwrap_or_default().commits)
    }
}

impl Pair {
    /// Returns the lane of this number, which need not exist.
    pub fn lane(&self, number: u32) -> Lane {
        let folder = self.hub.root.join(LANES_FOLDER).join(format!("{}.{number}", self.slug));
        Lane { pair: self.clone(), number, folder, scratch: self.scratch.join("lanes").join(number.to_string()) }
    }

    /// Returns the task's lanes that have a worktree or a scratch folder. A lane's scratch is made first, and deleted
    /// last.
    pub fn lanes(&self) -> Result<Vec<Lane>> {
        let in_scratch = |folder: &PathBuf| fs::name_of(folder).parse().ok();
        let in_hub = |folder: &PathBuf| {
            parse_lane_name(&fs::name_of(folder))
                .and_then(|(slug, number)| (slug == self.slug.as_str()).then_some(number))
        };
        let mut numbers = BTreeSet::from_iter(fs::entries(&self.scratch.join("lanes"))?.iter().filter_map(in_scratch));
        numbers.extend(fs::entries(&self.hub.root.join(LANES_FOLDER))?.iter().filter_map(in_hub));
        Ok(numbers.into_iter().map(|number| self.lane(number)).collect())
    }

    /// Keeps a lane's commit under a ref for as long as the task exists, since recorded steps start from it.
    pub fn pin_commit(&self, commit: &CommitId) -> Result<()> {
        if self.is_pinned(commit)? { Ok(()) } else { self.hub.warp().set_ref(&self.pin_ref(commit), commit) }
    }

    /// Deletes the refs of all pinned commits, and the lanes' branches. The caller has removed the lanes themselves.
    pub(crate) fn release_lanes(&self) -> Result<()> {
        let warp = self.hub.warp();
        for prefix in [self.pin_ref_prefix(), Branch::new(self.lane_branches()).reference()] {
            for (name, _) in warp.references(&prefix)? {
                fs::remove_file(&warp.git_dirs()?.common.join(format!("{prefix}{name}.lock")))?;
                warp.delete_ref(&format!("{prefix}{name}"))?;
            }
        }
        Ok(())
    }

    fn is_pinned(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.hub.warp().reference(&self.pin_ref(commit))?.is_some())
    }

    /// Returns the name of the ref that pins `commit`.
    fn pin_ref(&self, commit: &CommitId) -> String {
        format!("{}{commit}", self.pin_ref_prefix())
    }

    fn pin_ref_prefix(&self) -> String {
        format!("refs/lyx/lane/{}/", self.slug)
    }

    /// Returns the prefix of the names of the lanes' branches.
    fn lane_branches(&self) -> String {
        format!("lyx/_lane/{}/", self.slug)
    }
}

impl Lane {
    pub fn branch(&self) -> Branch {
        Branch::new(format!("{}{}", self.pair.lane_branches(), self.number))
    }

    /// Returns the lane's worktree with its files as they are, if there is one. Repairs its links, and reconnects it to
    /// git after a move of the hub.
    pub fn reopen(&self) -> Result<Option<Worktree>> {
        let hub = &self.pair.hub;
        let warp = self.pair.hub.warp();
        let is_unlinked = self.folder.join(".git").is_file() && !warp.owns_worktree(&self.folder);
        if is_unlinked
            && !hub.is_disposable(&self.folder)
            && let Some(admin_dir) = warp.admin_dir_of_moved(&self.folder)?
        {
            warp.relink_worktree(&admin_dir, &self.folder)?;
        }
        let worktree = self.worktree()?;
        worktree.as_ref().map(|_| links::wire(&self.folder, &self.pair.weft, &self.pair.scratch)).transpose()?;
        Ok(worktree)
    }

    /// Brings the lane's worktree to just the files of `commit`, making it if need be. Returns it with the rescue refs
    /// and paths of any work that was in the way.
    pub fn check_out(&self, commit: &CommitId) -> Result<(Worktree, Vec<String>)> {
        let Some(mut worktree) = self.reopen()?.filter(|it| it.is_on_its_branch().unwrap_or(false)) else {
            let rescued = self.remove()?;
            return Ok((self.build(commit)?, rescued));
        };
        let is_there = worktree.git().resolve("HEAD")?.as_ref() == Some(commit);
        let is_clean = worktree.changes()?.is_empty();
        if is_there && is_clean {
            return Ok((worktree, Vec::new()));
        }
        worktree.forget_set_up()?;
        let rescued = match is_clean && self.stray_commits()?.is_empty() {
            true => worktree.move_to(commit).map(|()| Vec::new())?,
            false => vec![worktree.set_aside(commit)?],
        };
        // Files that only the previous commit had git ignore would be taken for the next agent's work.
        for change in worktree.changes()?.iter().filter(|change| change.kind == UncommittedChangeKind::Untracked) {
            fs::remove_file(&self.folder.join(&change.path))?;
        }
        Ok((worktree, rescued))
    }

    /// Deletes the lane, having saved all work that the weft does not know of. Returns the rescue refs and paths of
    /// that work.
    pub fn remove(&self) -> Result<Vec<String>> {
        let _hub = self.pair.hub.lock()?;
        self.save_and_delete()
    }

    /// As [`Lane::remove`], for a caller that holds the hub's lock.
    pub(crate) fn save_and_delete(&self) -> Result<Vec<String>> {
        let hub = &self.pair.hub;
        let warp = self.pair.hub.warp();
        let mut rescued = self.worktree()?.map(|it| it.rescue_left_git()).transpose()?.unwrap_or_default();
        rescued.extend(
            self.stray_commits()?.iter().map(|it| self.pair.keep_under_rescue_ref(it)).collect::<Result<Vec<_>>>()?,
        );
        match self.worktree()? {
            Some(worktree) => rescued.extend(self.save_files(&worktree)?),
            None if fs::occupied(&self.folder) && !hub.is_disposable(&self.folder) => {
                rescued.push(hub.move_to_rescued(&self.folder)?);
            }
            None => {}
        }
        if !self.scratch.exists() && !fs::occupied(&self.folder) && warp.tip(&self.branch())?.is_none() {
            return Ok(rescued);
        }
        hub.clear_worktree(&self.folder)?;
        if warp.tip(&self.branch())?.is_some() {
            warp.delete_ref(&self.branch().reference())?;
        }
        hub.mark_intact(&self.folder)?;
        OwnedFolder(&hub.root).delete(&self.scratch).map(|()| rescued)
    }

    /// Returns the lane's worktree, if it is intact. Writes nothing.
    pub(crate) fn worktree(&self) -> Result<Option<Worktree>> {
        self.pair.hub.is_intact(&self.folder).then(|| self.open_worktree()).transpose()
    }

    fn open_worktree(&self) -> Result<Worktree> {
        Worktree::at(&self.pair, &self.folder, self.branch(), &self.scratch, self.pair.origin()?)
    }

    /// Returns the commits at the lane's branch and HEAD that are neither pinned nor on the task's branch.
    pub(crate) fn stray_commits(&self) -> Result<Vec<CommitId>> {
        let warp = self.pair.hub.warp();
        let mut strays = Vec::new();
        let head = self.pair.hub.is_intact(&self.folder).then(|| Git::at(&self.folder).resolve("HEAD")).transpose()?;
        let task = warp.tip(&self.pair.branch())?;
        for commit in warp.tip(&self.branch())?.into_iter().chain(head.flatten()) {
            let is_on_the_task = || task.as_ref().map_or(Ok(false), |tip| warp.is_ancestor(&commit, tip));
            if !strays.contains(&commit) && !self.pair.is_pinned(&commit)? && !is_on_the_task()? {
                strays.push(commit);
            }
        }
        Ok(strays)
    }

    /// Saves the lane's uncommitted work, and returns its rescue refs and paths. What no commit can hold, such as a
    /// nested repository, is moved to `_rescued`.
    fn save_files(&self, worktree: &Worktree) -> Result<Vec<String>> {
        let hub = &self.pair.hub;
        let git = worktree.git();
        let has_changes = !worktree.unsaved()?.is_empty() && git.resolve("HEAD")?.is_some();
        let mut rescued = Vec::from_iter(has_changes.then(|| worktree.rescue()).transpose()?);
        let nested = git.changes()?.into_iter().filter(|change| change.kind == UncommittedChangeKind::Repository);
        let mut places =
            Vec::from_iter(nested.map(|it| it.path).chain(worktree.edited_copies()?).chain(worktree.ignored_work()?));
        if let Some((submodule, _)) = git.unsaved_submodule(&hub.source_checkout)? {
            places.extend([submodule, git.private_path("modules")?]);
        }
        for place in places.iter().map(|place| self.folder.join(place)).filter(|place| fs::occupied(place)) {
            rescued.push(hub.move_to_rescued(&place)?);
        }
        Ok(rescued)
    }

    fn build(&self, commit: &CommitId) -> Result<Worktree> {
        let hub = &self.pair.hub;
        let warp = self.pair.hub.warp();
        fs::make_folder(&self.scratch)?;
        fs::remove_file(&WorktreeFileState::path(&self.scratch))?;
        let lock = hub.lock()?;
        hub.mark_disposable(&self.folder)?;
        warp.add_worktree(&self.folder, &self.branch(), commit)?;
        drop(lock);
        links::wire(&self.folder, &self.pair.weft, &self.pair.scratch)?;
        let mut worktree = self.open_worktree()?;
        worktree.provision()?;
        hub.mark_intact(&self.folder).map(|()| worktree)
    }
}
