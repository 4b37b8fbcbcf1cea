//! The first step of a landing: merging the parent into the task, in the task's own worktree.

use fabric::Worktree;
use gateway::Gateway;
use git::{CommitId, CommitOutcome, Git, MergeOutcome, UncommittedChange, UncommittedChangeKind};
use sys::Result;
use task::StepAction;

use crate::migrations;

/// The subject of the commit that ties a parent's rewritten history to the task's old base.
const REWRITTEN_HISTORY_SUBJECT: &str = "Follow the parent's rewritten history";

/// Returns whether the task's branch already has the parent's commit `parent`, so that no merge is needed.
pub(crate) fn has_merged_parent(parent: &CommitId, gateway: &Gateway) -> Result<bool> {
    let git = gateway.git();
    // A parent that was reset to an older commit is an ancestor too, but the task holds what it has dropped.
    Ok(git.is_ancestor(parent, &git.head()?)? && git.is_ancestor(gateway.work().base(), parent)?)
}

/// Returns whether the history of the task's commit `source` has commits that a rewriting of the parent has dropped.
/// `tip` is where the parent is now.
pub(crate) fn holds_dropped_commits(git: &Git, tip: &CommitId, source: &CommitId) -> Result<bool> {
    git.has_history_only_merge(tip, source)
}

/// Brings a task that has no work of its own yet up to its parent's `tip`. Returns whether it has merged anything.
pub fn catch_up_with_parent(tip: &CommitId, gateway: &mut Gateway) -> Result<bool> {
    let git = gateway.git().clone();
    let has_own_work = git.tree_of(&git.head()?)? != git.tree_of(gateway.work().base())?;
    if has_own_work || has_merged_parent(tip, gateway)? {
        return Ok(false);
    }
    start(tip, gateway).map(|()| true)
}

/// Returns the message of the commit that merges `branch`.
pub(crate) fn message(branch: &str) -> String {
    format!("Merge branch '{branch}'")
}

/// How a merge into a task's worktree has ended.
pub(crate) enum WorktreeMergeOutcome {
    /// The merge is committed, or there was nothing to merge.
    Committed,
    /// The merge has conflicts, and is still in progress.
    Conflicts,
    /// A git hook has refused the commit with this output, and the merge is still in progress.
    Refused(String),
}

/// Merges the commit `other`, which is called `name`, into the worktree, and commits a clean merge. `base` is the
/// commit of the same branch that the task last merged, if known.
pub(crate) fn merge_and_commit(
    worktree: &mut Worktree,
    name: &str,
    other: &CommitId,
    base: Option<&CommitId>,
) -> Result<WorktreeMergeOutcome> {
    let other = commit_to_merge(worktree.git(), other, base)?;
    worktree.clear_files_blocking_merge(&other)?;
    match stage(worktree, name, &other)? {
        MergeOutcome::Conflicted => Ok(WorktreeMergeOutcome::Conflicts),
        MergeOutcome::Clean => commit_staged(worktree.git(), name),
    }
}

/// Returns the commit that git must merge to bring in `other`. That is `other` itself, unless its history no longer has
/// `base`, which the task last merged.
fn commit_to_merge(git: &Git, other: &CommitId, base: Option<&CommitId>) -> Result<CommitId> {
    match base {
        // If the parent's history was rewritten, a plain merge would bring back what it dropped. A commit with the new
        // files and the old base as a second parent makes git measure both sides from that base.
        Some(base) if !git.is_ancestor(base, other)? => {
            git.commit_object(&git.tree_of(other)?, &[other, base], REWRITTEN_HISTORY_SUBJECT)
        }
        _ => Ok(other.clone()),
    }
}

/// Merges `other` into the worktree's index and files, and does not commit.
fn stage(worktree: &Worktree, name: &str, other: &CommitId) -> Result<MergeOutcome> {
    let merged = worktree.git().merge(other, &message(name))?;
    worktree.follow_submodules().map(|()| merged)
}

/// Commits the merge of `name` that is in progress, if there is one.
fn commit_staged(git: &Git, name: &str) -> Result<WorktreeMergeOutcome> {
    Ok(match git.is_merging()?.then(|| git.commit(&message(name))).transpose()? {
        Some(CommitOutcome::Rejected(said)) => WorktreeMergeOutcome::Refused(said),
        _ => WorktreeMergeOutcome::Committed,
    })
}

/// Takes back a merge that is in progress or was cut short. Returns the rescue ref that keeps the worktree's state, or
/// `None` if there was nothing to take back.
pub(crate) fn undo(worktree: &Worktree) -> Result<Option<String>> {
    let has_begun = worktree.git().is_merging()? || !worktree.changes()?.is_empty();
    has_begun.then(|| worktree.set_aside(&worktree.git().head()?)).transpose()
}

/// As [`undo`], and tells the user where the worktree's state is kept.
pub(crate) fn undo_interrupted(worktree: &Worktree) -> Result<()> {
    undo(worktree)?.inspect(|kept| log::info!("an interrupted merge was undone; what it left is kept as {kept}"));
    Ok(())
}

/// Returns a sentence about a file that is in conflict, or `None` if `change` is no conflict.
pub(crate) fn describe_conflict(change: &UncommittedChange) -> Option<String> {
    let UncommittedChangeKind::Conflicted(how) = change.kind else { return None };
    Some(format!("{} is in conflict ({how})", change.path.display()))
}

/// Merges the parent's commit `parent` as a recorded step. If it conflicts, or a hook refuses it, the merge is left in
/// progress.
pub(crate) fn start(parent: &CommitId, gateway: &mut Gateway) -> Result<()> {
    gateway.announce(&format!("merging {}", gateway.settings().parent));
    let git = gateway.git().clone();
    let base = gateway.work().base().clone();
    gateway.work_mut().begin_merge_of(parent.clone());
    gateway.begin_effect(StepAction::Merge { parent: parent.clone(), before: git.head()? })?;

    gateway.refresh_confinement()?;
    let name = gateway.settings().parent.to_string();
    let other = commit_to_merge(&git, parent, Some(&base))?;
    gateway.clear_files_blocking_merge(&other)?;
    let outcome = match stage(gateway.worktree(), &name, &other)? {
        MergeOutcome::Clean if migrations::clashes(parent, gateway)?.is_empty() => commit_staged(gateway.git(), &name)?,
        MergeOutcome::Clean | MergeOutcome::Conflicted => WorktreeMergeOutcome::Conflicts,
    };
    let has_conflicts = matches!(outcome, WorktreeMergeOutcome::Conflicts);
    if has_conflicts {
        gateway.notice_conflicts()?;
    } else {
        gateway.work_mut().set_refused_work(matches!(outcome, WorktreeMergeOutcome::Refused(_)));
    }
    gateway.follow_worktree(false)?;
    gateway.end_effect(if has_conflicts { "conflicts" } else { "merged" })
}

/// Commits the merge in progress and returns `None`, or returns the findings that stand in its way. `is_trusted` is
/// false after a resolver that gave up; what that has staged is not committed, even if no finding is left.
pub(crate) fn conclude(is_trusted: bool, gateway: &mut Gateway) -> Result<Option<Vec<String>>> {
    let mut findings: Vec<String> = gateway.notice_conflicts()?.iter().filter_map(describe_conflict).collect();
    if findings.is_empty() {
        findings = gateway.unresolved_conflicts();
    }
    if let Some(parent) = gateway.work().merging() {
        findings.extend(migrations::clashes(parent, gateway)?);
    }
    if !findings.is_empty() || !is_trusted {
        return Ok(Some(findings));
    }
    let message = message(gateway.settings().parent.as_str());
    match gateway.worktree().commit(&message)? {
        CommitOutcome::Rejected(said) => Ok(Some(vec![gateway.hook_complaint(&message, &said)?])),
        CommitOutcome::Created(_) => gateway.follow_worktree(true).map(|()| None),
    }
}

/// Recovers from a crash in the middle of a merge of the parent: keeps the merge if it was committed, and undoes it if
/// not. Does nothing unless the weft's open step is a merge.
pub fn recover_merge(gateway: &mut Gateway) -> Result<()> {
    let Some(StepAction::Merge { before, .. }) = &gateway.weft().open_step()?.map(|step| step.action) else {
        return Ok(());
    };
    let git = gateway.git().clone();
    let head = git.head()?;
    undo_interrupted(gateway.worktree())?;
    // Any commit but the merge itself is a person's, and must be reviewed.
    let is_only_the_merge =
        head == *before || git.resolve("HEAD^")?.as_ref() == Some(before) && git.resolve("HEAD^2")?.is_some();
    gateway.follow_worktree(!is_only_the_merge)?;
    gateway.end_effect("interrupted")
}

#[cfg(test)]
mod tests {
    use test_repository::TestRepository;

    use super::*;

    /// Starts the branch `task` from a `main` that has the file `dropped`, and returns to `main`. Returns the task's
    /// base.
    fn start_task(project: &TestRepository) -> CommitId {
        project.commit("dropped", "a mistake\n");
        let base = Git::at(&project.folder).head().unwrap();
        project.git("switch --quiet --create task");
        project.commit("work", "the task's\n");
        project.git("switch --quiet main");
        base
    }

    /// Gives `main` a new commit and merges it into the task as a landing does. Returns the tips of `main` and the
    /// task.
    fn merge_moved_parent(project: &TestRepository, base: &CommitId) -> [CommitId; 2] {
        let git = Git::at(&project.folder);
        project.commit("other", "someone else's\n");
        let tip = git.head().unwrap();
        project.git("switch --quiet task");
        project.git(&format!("merge --quiet --no-edit {}", commit_to_merge(&git, &tip, Some(base)).unwrap()));
        [tip, git.head().unwrap()]
    }

    #[test]
    fn a_parent_that_has_only_grown_is_merged_as_it_is() {
        let project = TestRepository::default();
        let base = start_task(&project);
        let [tip, task] = merge_moved_parent(&project, &base);
        assert_eq!(project.git("rev-parse HEAD^2"), tip.to_string());
        assert_eq!(holds_dropped_commits(&Git::at(&project.folder), &tip, &task), Ok(false));
    }

    #[test]
    fn what_a_rewritten_parent_has_dropped_stays_dropped_and_its_commits_are_known() {
        let project = TestRepository::default();
        let base = start_task(&project);
        project.git("reset --quiet --hard HEAD^");
        let [tip, task] = merge_moved_parent(&project, &base);
        assert_eq!(project.git("ls-files"), "README\nother\nwork");
        assert_eq!(holds_dropped_commits(&Git::at(&project.folder), &tip, &task), Ok(true));
    }
}
