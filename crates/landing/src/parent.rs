//! Moving the local parent branch, and every checkout of it, without disturbing the user's edits.
//!
//! [`ParentBranch::move_branch`] is where a task's change reaches the user's branch.

use std::path::PathBuf;

use fabric::Hub;
use git::{Branch, CommitId, Git};
use serde::{Deserialize, Serialize};
use shed::{Flow, Halt, Stop};
use sys::stored::{self, Stored};
use sys::{Error, ErrorCode, Lock, Result, fs};

use crate::obstacle;

/// The local branch on which a task lands, with what it takes to move that branch and its checkouts safely.
pub(crate) struct ParentBranch {
    /// Git, run in the project's repository.
    pub warp: Git,
    pub branch: Branch,
    /// The commit of the branch that the task has last merged.
    pub base: CommitId,
    /// The file that exists while a move is under way, so that whoever lands next can undo an interrupted one.
    pub marker: PathBuf,
}

/// The content of the marker file that exists while a parent branch is moved from `old` to `new`. It has what is needed
/// to undo the move after a crash.
#[derive(Serialize, Deserialize)]
struct ParentMoveMarker {
    old: CommitId,
    new: CommitId,
    /// The checkouts whose files may have begun to change.
    checkouts: Vec<PathBuf>,
}

impl Stored for ParentMoveMarker {
    const VERSION: u32 = 1;
}

impl ParentBranch {
    /// Returns the branch's commit. Makes the run wait if the branch no longer exists.
    pub fn tip(&self) -> Flow<CommitId> {
        self.warp.tip(&self.branch)?.ok_or_else(|| {
            let stop = Stop::because(format!("the parent branch {} no longer exists", self.branch));
            let stop = stop.hint(format!("make it again: git branch {} {}", self.branch, self.base.short()));
            Halt::Waiting(stop.hint("or, in a run, land on another by giving `lyx run` --base BRANCH"))
        })
    }

    /// Returns the checkouts of the branch. Makes the run wait if any of them cannot go from `old` to `new` unharmed.
    pub fn require_movable_checkouts(&self, old: &CommitId, new: &CommitId) -> Flow<Vec<Git>> {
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

    /// Moves the branch and its checkouts from `old` to `new`. If the branch is no longer at `old`, nothing moves, and
    /// that is no error.
    pub fn move_branch(&self, old: &CommitId, new: &CommitId) -> Flow<()> {
        let mark =
            |checkouts| stored::save(&self.marker, &ParentMoveMarker { old: old.clone(), new: new.clone(), checkouts });
        mark(Vec::new())?;
        let message = self.warp.message_of(new)?;
        let reason = format!("land: {}", sys::text::shorten(message.lines().next().unwrap_or_default(), 100));
        // With the ref locked, no commit of the user's can slip in between the checkout's move and the branch's.
        let moved = self.warp.swap_branch(&self.branch, (old, new), &reason, || {
            let checkouts = self.require_movable_checkouts(old, new)?;
            for git in &checkouts {
                if let Some(said) = git.why_files_cannot_move(old, new)? {
                    let stop = Stop::because(format!("a file in {} is in the landing's way", git.folder().display()));
                    return Err(Halt::Waiting(stop.with_findings([said]).hint("commit it, or put it away")));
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
    /// resumed, with the settings that it has then.
    pub fn undo_interrupted_move(&self) -> Flow<()> {
        if self.marker.exists() { Ok(self.undo_move(&self.tip()?)?) } else { Ok(()) }
    }

    /// Puts the checkouts that the marker names back, unless the branch's `tip` shows that the move was completed. Then
    /// removes the marker.
    fn undo_move(&self, tip: &CommitId) -> Result<()> {
        let Some(ParentMoveMarker { old, new, checkouts }) = stored::load(&self.marker)? else { return Ok(()) };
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

/// Fast-forwards the local `branch` to the one on `remote`. A branch that has commits of its own is left alone.
pub fn fast_forward_to_remote(hub: &Hub, branch: &Branch, remote: &git::GitRemote) -> Result<()> {
    let warp = hub.warp();
    let paths = hub.landing_paths(branch);
    let Some(theirs) = remote.fetch_branch(branch)? else { return Ok(()) };
    warp.clear_abandoned_locks()?;
    // A landing may hold its lock for long, and moves the branch only at its very end.
    if paths.move_marker.exists() {
        let busy = || Error::new(ErrorCode::Busy, format!("a landing is moving {branch}"));
        let _lock = Lock::try_take(&paths.lock)?.ok_or_else(busy)?;
        let parent =
            ParentBranch { warp: hub.warp(), branch: branch.clone(), base: theirs.clone(), marker: paths.move_marker };
        warp.tip(branch)?.map(|tip| parent.undo_move(&tip)).transpose()?;
    }
    match warp.tip(branch)? {
        Some(ours) if ours == theirs || !warp.is_ancestor(&ours, &theirs)? => Ok(()),
        _ if warp.current_branch()?.as_ref() == Some(branch) => warp.fast_forward(&theirs),
        _ => warp.set_ref(&branch.reference(), &theirs),
    }
}

#[cfg(test)]
mod tests {
    use test_repository::TestRepository;

    use super::*;

    /// A project whose `main` is checked out at `old`, and a commit `new` on top of it that changes `code`.
    struct Scene {
        project: TestRepository,
        parent: ParentBranch,
        old: CommitId,
        new: CommitId,
    }

    fn scene() -> Scene {
        let project = TestRepository::default();
        project.commit("code", "old\n");
        project.git("switch --quiet --create task");
        project.commit("code", "new\n");
        project.commit("added", "new\n");
        let warp = Git::at(&project.folder);
        let new = warp.head().unwrap();
        project.git("switch --quiet main");
        let old = warp.head().unwrap();
        let marker = project.folder.with_file_name("marker.json");
        let parent = ParentBranch { warp, branch: Branch::new("main"), base: old.clone(), marker };
        Scene { project, parent, old, new }
    }

    fn reason_to_wait<T>(flow: Flow<T>) -> String {
        let Err(Halt::Waiting(stop)) = flow else { panic!("the landing does not wait") };
        stop.reason
    }

    #[test]
    fn a_move_updates_the_checkout_and_keeps_an_edit_beside_it() {
        let Scene { project, parent, old, new } = scene();
        project.write("README", "mine\n");
        parent.move_branch(&old, &new).unwrap();
        assert_eq!(parent.tip().unwrap(), new);
        assert_eq!([project.read("code"), project.read("README")], ["new\n", "mine\n"]);
        assert_eq!(project.git("status --short"), "M README");
        assert!(!parent.marker.exists());
    }

    #[test]
    fn a_move_waits_for_an_edit_of_a_file_that_it_changes() {
        let Scene { project, parent, old, new } = scene();
        project.write("code", "mine\n");
        assert!(reason_to_wait(parent.move_branch(&old, &new)).ends_with("overlap the landing: code"));
        assert_eq!(parent.tip().unwrap(), old);
        assert_eq!(project.read("code"), "mine\n");
        assert!(!parent.marker.exists());
    }

    #[test]
    fn a_move_waits_for_an_ignored_file_that_it_would_overwrite() {
        let Scene { project, parent, old, new } = scene();
        std::fs::create_dir_all(project.folder.join(".git/info")).unwrap();
        project.write(".git/info/exclude", "added\n");
        project.write("added", "mine\n");
        assert!(reason_to_wait(parent.move_branch(&old, &new)).contains("would overwrite ignored files"));
        assert_eq!(project.read("added"), "mine\n");
    }

    #[test]
    fn a_branch_that_has_moved_meanwhile_is_left_alone() {
        let Scene { project, parent, old, new } = scene();
        project.commit("other", "mine\n");
        let tip = parent.tip().unwrap();
        parent.move_branch(&old, &new).unwrap();
        assert_eq!(parent.tip().unwrap(), tip);
        assert_eq!(project.read("code"), "old\n");
    }

    #[test]
    fn a_checkout_of_another_branch_is_neither_moved_nor_waited_for() {
        let Scene { project, parent, old, new } = scene();
        project.git("switch --quiet --create other");
        project.write("code", "mine\n");
        parent.move_branch(&old, &new).unwrap();
        assert_eq!(parent.tip().unwrap(), new);
        assert_eq!(project.read("code"), "mine\n");
    }

    #[test]
    fn an_interrupted_move_is_undone_unless_the_branch_has_moved() {
        for (has_branch_moved, code) in [(false, "old\n"), (true, "new\n")] {
            let Scene { project, parent, old, new } = scene();
            parent.warp.move_files(&old, &new).unwrap();
            if has_branch_moved {
                project.git("update-ref refs/heads/main task");
            }
            project.write("README", "mine\n");
            let checkouts = vec![project.folder.clone()];
            stored::save(&parent.marker, &ParentMoveMarker { old, new, checkouts }).unwrap();

            parent.undo_interrupted_move().unwrap();
            assert_eq!(project.read("code"), code);
            assert_eq!(project.git("status --short"), "M README");
            assert!(!parent.marker.exists());
        }
    }

    #[test]
    fn a_deleted_parent_makes_the_run_wait() {
        let Scene { project, parent, .. } = scene();
        project.git("branch --move main renamed");
        assert_eq!(reason_to_wait(parent.tip()), "the parent branch main no longer exists");
    }
}
