//! Reading both sides of a pair or of the prime: how they stand, and what has changed. Nothing here writes.

use std::path::{Path, PathBuf};

use git::{Branch, Change, ChangeKind, CommitId, Git, TreeId};
use serde::Serialize;
use sys::{Code, Error, Result};

use crate::hub::ORIGIN;
use crate::{Hub, LINKS, Place};

/// One checkout, against its last commit and against where its branch was last seen on the remote.
#[derive(Debug, Serialize)]
pub struct Side {
    pub path: PathBuf,
    /// `None` with a detached HEAD.
    pub branch: Option<Branch>,
    pub head: Option<CommitId>,
    /// The uncommitted paths.
    pub changes: Vec<String>,
    pub conflicts: Vec<String>,
    /// The merge, rebase, cherry-pick or revert that is in progress.
    pub operation: Option<&'static str>,
    /// `None` where the branch has not been seen on a remote.
    pub ahead: Option<usize>,
    pub behind: Option<usize>,
}

#[derive(Debug, Default)]
pub struct Difference {
    pub warp: Vec<String>,
    pub weft: Vec<String>,
    /// Of both, with the weft's paths below `_lyx/`.
    pub patch: Vec<u8>,
}

impl Side {
    fn read(git: &Git, changes: &[Change], remote: Option<&str>) -> Result<Self> {
        let branch = git.current_branch()?;
        let head = git.resolve("HEAD")?;
        let theirs = branch.as_ref().zip(remote).map(|(branch, remote)| git.reference(&branch.on_remote(remote)));
        let both = head.clone().zip(theirs.transpose()?.flatten());
        let names = |wanted: fn(&&Change) -> bool| {
            changes.iter().filter(wanted).map(|it| it.path.display().to_string()).collect()
        };
        Ok(Self {
            path: git.folder().to_owned(),
            changes: names(|_| true),
            conflicts: names(|change| change.is_conflicted()),
            operation: git.operation_in_progress()?,
            ahead: both.as_ref().map(|(ours, theirs)| git.count_between(theirs, ours)).transpose()?,
            behind: both.as_ref().map(|(ours, theirs)| git.count_between(ours, theirs)).transpose()?,
            branch,
            head,
        })
    }
}

impl Hub {
    /// The warp and the weft of `place`, and the board. One that is not checked out is `None`.
    pub fn sides(&self, place: &Place) -> Result<[Option<Side>; 3]> {
        let pair = place.task.as_ref().map(|slug| self.pair(slug));
        let warp = match &pair {
            Some(pair) if !pair.has_worktree() => None,
            Some(pair) => Some(Side::read(&Git::at(&pair.warp), &pair.worktree()?.changes()?, None)?),
            None => Some(Side::read(&self.warp(), &self.warp().changes()?, self.warp().usual_remote()?.as_deref())?),
        };
        let side = |folder: PathBuf| {
            let git = self.weft_checkout(&folder);
            git.map(|git| Side::read(&git, &git.changes()?, Some(ORIGIN))).transpose()
        };
        Ok([warp, side(pair.map_or(self.prime_weft(), |pair| pair.weft))?, side(self.board_folder())?])
    }

    /// What both sides of `place` hold now, against the project's commit `since` and the weft as it was then.
    /// Without `since`, against their last commits.
    pub fn difference(&self, place: &Place, since: Option<&str>) -> Result<Difference> {
        let pair = place.task.as_ref().map(|slug| self.pair(slug));
        let (warp, folder) =
            pair.as_ref().map_or((self.warp(), self.prime_weft()), |it| (Git::at(&it.warp), it.weft.clone()));
        let weft = self.weft_checkout(&folder).filter(|_| pair.as_ref().is_none_or(|pair| pair.has_worktree()));
        let weft = weft.ok_or_else(|| {
            Error::new(Code::Damaged, format!("a side of {} is not checked out", warp.folder().display()))
                .hint("lyx fabric reconcile")
        })?;
        let name = since.unwrap_or("HEAD");
        let old = warp.resolve(name)?.ok_or_else(|| {
            Error::new(Code::BadInput, format!("`{name}` names no commit of the project")).hint("git log --oneline")
        })?;
        let record = self.depot()?.snapshot(Some(&weft.head()?), &folder)?;
        let was_then =
            |it: &git::Snapshot| it.warp_commit().map_or(Ok(false), |commit| warp.is_ancestor(&commit, &old));
        let then = if since.is_some() { record.latest(was_then)? } else { Some(record) };
        let then = then.and_then(|record| record.commit()).map(|commit| weft.tree_of(&commit)).transpose()?;

        let changes = pair.map_or_else(|| warp.changes(), |pair| pair.worktree()?.changes())?;
        let (warp, mut patch) = against(&warp, "", Some(&warp.tree_of(&old)?), &changes)?;
        let (weft, more) = against(&weft, &format!("{}/", LINKS[0]), then.as_ref(), &weft.changes()?)?;
        patch.extend(more);
        Ok(Difference { warp, weft, patch })
    }

    /// The paths that someone has changed in a checkout of the weft.
    pub fn edits_in(&self, weft: &Path) -> Result<Vec<String>> {
        let changes = self.weft_checkout(weft).map(|git| git.changes()).transpose()?.unwrap_or_default();
        Ok(changes.iter().map(|change| change.path.display().to_string()).collect())
    }

    fn weft_checkout(&self, folder: &Path) -> Option<Git> {
        let is_ours =
            git::Location::of(folder).is_some_and(|it| it.common == self.weft_repository() && it.private.is_dir());
        is_ours.then(|| Git::at(folder))
    }
}

fn against(git: &Git, prefix: &str, old: Option<&TreeId>, changes: &[Change]) -> Result<(Vec<String>, Vec<u8>)> {
    let new = changes.iter().filter(|change| change.kind == ChangeKind::Untracked).map(|change| change.path.as_path());
    let new: Vec<&Path> = new.collect();
    let (paths, patch) = git.without_trace(|git| git.diff_below(prefix, old, &git.tree_if_staged(&new, &[])?))?;
    Ok((paths.iter().map(|path| path.display().to_string()).collect(), patch))
}
