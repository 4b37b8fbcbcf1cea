//! Removing a pair. Nothing is deleted that is not merged or saved under a rescue ref.

use git::{Change, ChangeKind, CommitId, Git};
use serde::Serialize;
use sys::{Code, Error, Lock, Result, fs};

use crate::Pair;
use crate::worktree::rescue_ref;

pub struct Removal {
    /// Save unmerged work under a rescue ref, where it would otherwise be a reason to refuse.
    pub force: bool,
    /// A task commit and the commit that it landed as, since ancestry does not show a squash.
    pub squashed: Option<(CommitId, CommitId)>,
}

#[derive(Debug, Serialize)]
pub struct Removed {
    /// Refs in the project's repository that hold unmerged work.
    pub rescued: Vec<String>,
    /// The ref in the weft's repository that holds the task's record.
    pub archived: Option<String>,
}

impl Pair {
    pub fn remove(&self, lock: &Lock, removal: &Removal) -> Result<Removed> {
        let _hub = self.hub.lock()?;
        let has_worktree = self.has_worktree();
        if self.warp.is_symlink() || (!has_worktree && !self.hub.is_disposable(&self.warp) && fs::occupied(&self.warp))
        {
            let message = format!("{} is not the worktree that lyx made", self.warp.display());
            return Err(Error::new(Code::Damaged, message).hint("move it out of the hub first"));
        }
        let worktree = has_worktree.then(|| self.worktree()).transpose()?;
        let mut uncommitted = Vec::new();
        let mut tips = Vec::from_iter(self.hub.warp().tip(&self.branch())?);
        if let Some(worktree) = &worktree {
            refuse_nested_work(worktree.git())?;
            uncommitted = worktree.unsaved()?;
            tips.push(worktree.git().head()?);
        }
        tips.dedup();
        let unmerged = self.unmerged(tips, removal)?;

        if !removal.force && (!uncommitted.is_empty() || !unmerged.is_empty()) {
            let what = match uncommitted.as_slice() {
                [] => format!("commits that are not on {}", self.origin()?.parent),
                changes => format!("uncommitted changes ({})", Change::name_some(changes)),
            };
            return Err(Error::new(Code::UnsavedWork, format!("the task `{}` has {what}", self.slug)).hint(format!(
                "to save them under a rescue ref and remove it: lyx fabric remove {} --force",
                self.slug
            )));
        }
        let mut rescued = Vec::new();
        for commit in unmerged {
            rescued.push(rescue_ref(&self.branch(), &commit));
            self.hub.warp().set_ref(&rescue_ref(&self.branch(), &commit), &commit)?;
        }
        rescued.extend(worktree.filter(|_| !uncommitted.is_empty()).map(|worktree| worktree.rescue()).transpose()?);

        let mut store = self.store(lock)?;
        store.commit_edits("Keep edits made by hand")?;
        self.hub.mark_disposable(&self.warp)?;
        let archived = store.put_away("archive")?;
        self.dispose()?;
        self.hub.mark_whole(&self.warp)?;
        Ok(Removed { rescued, archived })
    }

    fn unmerged(&self, tips: Vec<CommitId>, removal: &Removal) -> Result<Vec<CommitId>> {
        let warp = self.hub.warp();
        let Some(parent) = warp.tip(&self.origin()?.parent)? else { return Ok(tips) };
        let mut unmerged = Vec::new();
        for tip in tips {
            let landed_as = removal.squashed.as_ref().filter(|(source, _)| *source == tip).map(|(_, landed)| landed);
            if !warp.is_ancestor(landed_as.unwrap_or(&tip), &parent)? {
                unmerged.push(tip);
            }
        }
        Ok(unmerged)
    }
}

/// A ref of this repository cannot save another repository's work.
fn refuse_nested_work(git: &Git) -> Result<()> {
    let nested =
        git.changes()?.into_iter().find(|change| change.kind == ChangeKind::Repository).map(|change| change.path);
    match nested.or(git.unsaved_submodule(git.folder())?.map(|(path, _)| path)) {
        None => Ok(()),
        Some(path) => {
            let message =
                format!("{} is a repository of its own, whose work lyx cannot save", git.folder().join(path).display());
            Err(Error::new(Code::UnsavedWork, message)
                .hint("move it away, or empty it if it holds nothing that you need"))
        }
    }
}
