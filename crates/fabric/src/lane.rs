//! A task's further worktrees, in each of which one batch at a time is done apart from the others.

use std::collections::BTreeSet;
use std::path::PathBuf;

use git::{Branch, ChangeKind, CommitId, Git, Snapshot};
use serde::{Deserialize, Serialize};
use sys::Result;
use sys::fs::{self, Owned};
use sys::stored::Stored;

use crate::litter::Litter;
use crate::{Pair, Worktree, links};

pub(crate) const FOLDER: &str = "_lanes";

#[derive(Debug, Clone)]
pub struct Lane {
    pair: Pair,
    pub number: u32,
    pub folder: PathBuf,
    pub scratch: PathBuf,
}

/// `unjoined.json`: the commits that the record needs, and that the task's branch does not have.
#[derive(Default, Serialize, Deserialize)]
pub struct Unjoined {
    pub commits: Vec<CommitId>,
}

impl Stored for Unjoined {
    const VERSION: u32 = 1;
}

impl Unjoined {
    pub const PATH: &str = "unjoined.json";

    pub(crate) fn of(weft: &Snapshot) -> Result<Vec<CommitId>> {
        Ok(weft.load::<Self>(Self::PATH)?.unwrap_or_default().commits)
    }
}

/// The task and the number in the name of a lane's folder.
pub(crate) fn parse_name(name: &str) -> Option<(&str, u32)> {
    let (slug, number) = name.rsplit_once('.')?;
    Some((slug, number.parse().ok()?))
}

impl Pair {
    /// The lane of this number, which need not exist.
    pub fn lane(&self, number: u32) -> Lane {
        let folder = self.hub.root.join(FOLDER).join(format!("{}.{number}", self.slug));
        Lane { pair: self.clone(), number, folder, scratch: self.scratch.join("lanes").join(number.to_string()) }
    }

    /// Those of which anything exists. A lane's scratch is made first, and deleted last.
    pub fn lanes(&self) -> Result<Vec<Lane>> {
        let in_scratch = |folder: &PathBuf| fs::name_of(folder).parse().ok();
        let in_hub = |folder: &PathBuf| {
            parse_name(&fs::name_of(folder)).and_then(|(slug, number)| (slug == self.slug.as_str()).then_some(number))
        };
        let mut numbers = BTreeSet::from_iter(fs::entries(&self.scratch.join("lanes"))?.iter().filter_map(in_scratch));
        numbers.extend(fs::entries(&self.hub.root.join(FOLDER))?.iter().filter_map(in_hub));
        Ok(numbers.into_iter().map(|number| self.lane(number)).collect())
    }

    /// Keeps a lane's commit for as long as the task exists, since recorded steps start from it.
    pub fn hold(&self, commit: &CommitId) -> Result<()> {
        if self.holds(commit)? { Ok(()) } else { self.hub.warp().set_ref(&self.holder(commit), commit) }
    }

    /// Lets go of all commits of lanes. The caller has removed the lanes themselves.
    pub(crate) fn release_lanes(&self) -> Result<()> {
        let warp = self.hub.warp();
        for prefix in [self.holders(), Branch::new(self.lane_branches()).reference()] {
            for (name, _) in warp.references(&prefix)? {
                fs::remove_file(&warp.location()?.common.join(format!("{prefix}{name}.lock")))?;
                warp.delete_ref(&format!("{prefix}{name}"))?;
            }
        }
        Ok(())
    }

    fn holds(&self, commit: &CommitId) -> Result<bool> {
        Ok(self.hub.warp().reference(&self.holder(commit))?.is_some())
    }

    fn holder(&self, commit: &CommitId) -> String {
        format!("{}{commit}", self.holders())
    }

    fn holders(&self) -> String {
        format!("refs/lyx/lane/{}/", self.slug)
    }

    fn lane_branches(&self) -> String {
        format!("lyx/_lane/{}/", self.slug)
    }
}

impl Lane {
    pub fn branch(&self) -> Branch {
        Branch::new(format!("{}{}", self.pair.lane_branches(), self.number))
    }

    /// The worktree as it stands, if there is one. After a move of the hub, git is shown the way to it.
    pub fn reopen(&self) -> Result<Option<Worktree>> {
        let hub = &self.pair.hub;
        let warp = self.pair.hub.warp();
        let is_unlinked = self.folder.join(".git").is_file() && !warp.owns_worktree(&self.folder);
        if is_unlinked
            && !hub.is_disposable(&self.folder)
            && let Some(record) = warp.record_of_moved(&self.folder)?
        {
            warp.relink_worktree(&record, &self.folder)?;
        }
        let worktree = self.worktree()?;
        worktree.as_ref().map(|_| links::wire(&self.folder, &self.pair.weft, &self.pair.scratch)).transpose()?;
        Ok(worktree)
    }

    /// The worktree with just the files of `commit`, and where anything that was in the way has been put.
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
        // What only the last commit had git ignore would be taken for the next agent's work.
        for change in worktree.changes()?.iter().filter(|change| change.kind == ChangeKind::Untracked) {
            fs::remove_file(&self.folder.join(&change.path))?;
        }
        Ok((worktree, rescued))
    }

    /// Deletes it, having saved all that the record does not know of, and gives where that went.
    pub fn remove(&self) -> Result<Vec<String>> {
        let _hub = self.pair.hub.lock()?;
        self.save_and_delete()
    }

    /// As [`Lane::remove`], for a caller that holds the hub's lock.
    pub(crate) fn save_and_delete(&self) -> Result<Vec<String>> {
        let hub = &self.pair.hub;
        let warp = self.pair.hub.warp();
        let mut rescued = self.worktree()?.map(|it| it.rescue_left_git()).transpose()?.unwrap_or_default();
        rescued.extend(self.stray_commits()?.iter().map(|it| self.pair.keep(it)).collect::<Result<Vec<_>>>()?);
        match self.worktree()? {
            Some(worktree) => rescued.extend(self.save_files(&worktree)?),
            None if fs::occupied(&self.folder) && !hub.is_disposable(&self.folder) => {
                rescued.push(hub.shelve(&self.folder)?);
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
        hub.mark_whole(&self.folder)?;
        Owned(&hub.root).delete(&self.scratch).map(|()| rescued)
    }

    /// The worktree, if it is whole. Writes nothing.
    pub(crate) fn worktree(&self) -> Result<Option<Worktree>> {
        self.pair.hub.is_whole(&self.folder).then(|| Worktree::of_lane(&self.pair, self)).transpose()
    }

    /// What its branch and its HEAD lead to, unless the task has that.
    pub(crate) fn stray_commits(&self) -> Result<Vec<CommitId>> {
        let warp = self.pair.hub.warp();
        let mut strays = Vec::new();
        let head = self.pair.hub.is_whole(&self.folder).then(|| Git::at(&self.folder).resolve("HEAD")).transpose()?;
        let task = warp.tip(&self.pair.branch())?;
        for commit in warp.tip(&self.branch())?.into_iter().chain(head.flatten()) {
            let is_on_the_task = || task.as_ref().map_or(Ok(false), |tip| warp.is_ancestor(&commit, tip));
            if !strays.contains(&commit) && !self.pair.holds(&commit)? && !is_on_the_task()? {
                strays.push(commit);
            }
        }
        Ok(strays)
    }

    /// Another repository's work fits under no ref of this one, so it goes to the shelf.
    fn save_files(&self, worktree: &Worktree) -> Result<Vec<String>> {
        let hub = &self.pair.hub;
        let git = worktree.git();
        let has_changes = !worktree.unsaved()?.is_empty() && git.resolve("HEAD")?.is_some();
        let mut rescued = Vec::from_iter(has_changes.then(|| worktree.rescue()).transpose()?);
        let nested = git.changes()?.into_iter().filter(|change| change.kind == ChangeKind::Repository);
        let mut places =
            Vec::from_iter(nested.map(|it| it.path).chain(worktree.edited_copies()?).chain(worktree.ignored_work()?));
        if let Some((submodule, _)) = git.unsaved_submodule(&hub.source)? {
            places.extend([submodule, git.private_path("modules")?]);
        }
        for place in places.iter().map(|place| self.folder.join(place)).filter(|place| fs::occupied(place)) {
            rescued.push(hub.shelve(&place)?);
        }
        Ok(rescued)
    }

    fn build(&self, commit: &CommitId) -> Result<Worktree> {
        let hub = &self.pair.hub;
        let warp = self.pair.hub.warp();
        fs::make_folder(&self.scratch)?;
        fs::remove_file(&Litter::path(&self.scratch))?;
        let lock = hub.lock()?;
        hub.mark_disposable(&self.folder)?;
        warp.add_worktree(&self.folder, &self.branch(), commit)?;
        drop(lock);
        links::wire(&self.folder, &self.pair.weft, &self.pair.scratch)?;
        let mut worktree = Worktree::of_lane(&self.pair, self)?;
        worktree.provide()?;
        hub.mark_whole(&self.folder).map(|()| worktree)
    }
}
