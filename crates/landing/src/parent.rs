//! Moving the parent branch, and every checkout of it, without disturbing the user's edits.

use std::path::PathBuf;

use fabric::Hub;
use git::{Branch, CommitId, Git};
use serde::{Deserialize, Serialize};
use shed::{Flow, Halt, Stop};
use sys::stored::{self, Stored};
use sys::{Error, ErrorCode, Lock, Result, fs};

use crate::obstacle;

pub(crate) struct Parent {
    pub warp: Git,
    pub branch: Branch,
    /// The commit of it that the task has last taken in.
    pub base: CommitId,
    /// Exists while a move is under way, so that whoever lands next can undo it.
    pub marker: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Move {
    old: CommitId,
    new: CommitId,
    /// The checkouts whose files may have begun to change.
    checkouts: Vec<PathBuf>,
}

impl Stored for Move {
    const VERSION: u32 = 1;
}

impl Parent {
    pub fn tip(&self) -> Flow<CommitId> {
        self.warp.tip(&self.branch)?.ok_or_else(|| {
            let stop = Stop::because(format!("the parent branch {} no longer exists", self.branch));
            let stop = stop.hint(format!("make it again: git branch {} {}", self.branch, self.base.short()));
            Halt::Waiting(stop.hint("or, in a run, land on another by giving `lyx run` --base BRANCH"))
        })
    }

    /// The checkouts of the branch. Waits if any of them cannot go from `old` to `new` unharmed.
    pub fn require_clear_way(&self, old: &CommitId, new: &CommitId) -> Flow<Vec<Git>> {
        let changed = self.warp.paths_changed(old, new)?;
        let mut checkouts = Vec::new();
        for checkout in
            self.warp.checkouts()?.into_iter().filter(|checkout| git::GitDirs::of(&checkout.folder).is_some())
        {
            let git = Git::at(checkout.folder);
            if checkout.branch.or_else(|| git.branch_being_rebased()).as_ref() == Some(&self.branch) {
                obstacle::find(&git, &changed)?.map_or(Ok(()), |stop| Err(Halt::Waiting(stop)))?;
                checkouts.push(git);
            }
        }
        Ok(checkouts)
    }

    /// Moves the branch from `old` to `new`, unless it has left `old`.
    pub fn advance(&self, old: &CommitId, new: &CommitId) -> Flow<()> {
        let mark = |checkouts| stored::save(&self.marker, &Move { old: old.clone(), new: new.clone(), checkouts });
        mark(Vec::new())?;
        let message = self.warp.message_of(new)?;
        let reason = format!("land: {}", sys::text::shorten(message.lines().next().unwrap_or_default(), 100));
        // With the ref locked, no commit of the user's can slip in between the checkout's move and the branch's.
        let moved = self.warp.swap_branch(&self.branch, (old, new), &reason, || {
            let checkouts = self.require_clear_way(old, new)?;
            for git in &checkouts {
                if let Some(said) = git.why_files_cannot_move(old, new)? {
                    let stop = Stop::because(format!("a file in {} is in the landing's way", git.folder().display()));
                    return Err(Halt::Waiting(stop.with([said]).hint("commit it, or put it away")));
                }
            }
            mark(checkouts.iter().map(|git| git.folder().to_owned()).collect())?;
            Ok(checkouts.iter().try_for_each(|git| git.move_files(old, new))?)
        });
        // After a fault a checkout may be half moved, and the marker must stay to say so.
        if !matches!(moved, Err(Halt::Failed(_))) {
            fs::remove_durably(&self.marker)?;
        }
        moved.map(drop)
    }

    /// Undoes a move that a crash or a fault cut short, whichever task began it. That task lands again if it is
    /// resumed, by the terms that it has then.
    pub fn undo_interrupted_move(&self) -> Flow<()> {
        if self.marker.exists() { Ok(self.undo_move(&self.tip()?)?) } else { Ok(()) }
    }

    fn undo_move(&self, tip: &CommitId) -> Result<()> {
        let Some(Move { old, new, checkouts }) = stored::load(&self.marker)? else { return Ok(()) };
        let checkouts: Vec<Git> = checkouts.into_iter().filter(|folder| folder.exists()).map(Git::at).collect();
        self.warp.clear_move_lock(&self.branch, &new)?;
        if !self.warp.is_ancestor(&new, tip)? {
            for git in checkouts.iter().filter(|git| git.current_branch() == Ok(Some(self.branch.clone()))) {
                git.undo_half_move(&old, &new, tip)?;
            }
        }
        fs::remove_durably(&self.marker)
    }
}

/// Brings the local `branch` up to the remote's, if it is only behind.
pub fn follow_the_remote(hub: &Hub, branch: &Branch, remote: &git::GitRemote) -> Result<()> {
    let warp = hub.warp();
    let dock = hub.landing_paths(branch);
    let Some(theirs) = remote.fetch_branch(branch)? else { return Ok(()) };
    warp.clear_abandoned_locks()?;
    // A landing may hold its lock for long, and moves the branch only at its very end.
    if dock.move_marker.exists() {
        let busy = || Error::new(ErrorCode::Busy, format!("a landing is moving {branch}"));
        let _lock = Lock::try_take(&dock.lock)?.ok_or_else(busy)?;
        let parent =
            Parent { warp: hub.warp(), branch: branch.clone(), base: theirs.clone(), marker: dock.move_marker };
        warp.tip(branch)?.map(|tip| parent.undo_move(&tip)).transpose()?;
    }
    match warp.tip(branch)? {
        Some(ours) if ours == theirs || !warp.is_ancestor(&ours, &theirs)? => Ok(()),
        _ if warp.current_branch()?.as_ref() == Some(branch) => warp.fast_forward(&theirs),
        _ => warp.set_ref(&branch.reference(), &theirs),
    }
}
