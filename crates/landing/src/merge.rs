//! Merging the parent into the task, in the task's own worktree.

use fabric::Worktree;
use gateway::Gateway;
use git::{CommitId, CommitOutcome, Git, MergeOutcome, UncommittedChange, UncommittedChangeKind};
use sys::Result;
use task::Action;

use crate::migrations;

const STAND_IN: &str = "Follow the parent's rewritten history";

pub(crate) fn has_taken_in(parent: &CommitId, gateway: &Gateway) -> Result<bool> {
    let git = gateway.git();
    // A parent that was reset to an older commit is an ancestor too, but the task holds what it has dropped.
    Ok(git.is_ancestor(parent, &git.head()?)? && git.is_ancestor(gateway.work().base(), parent)?)
}

/// Whether `source` has followed a rewriting of the parent, which is now at `tip`.
pub(crate) fn holds_dropped_commits(git: &Git, tip: &CommitId, source: &CommitId) -> Result<bool> {
    git.has_history_only_merge(tip, source)
}

/// Brings a task that has no work of its own yet up to its parent's `tip`. Says whether that changed anything.
pub fn catch_up(tip: &CommitId, gateway: &mut Gateway) -> Result<bool> {
    let git = gateway.git().clone();
    let has_own_work = git.tree_of(&git.head()?)? != git.tree_of(gateway.work().base())?;
    if has_own_work || has_taken_in(tip, gateway)? {
        return Ok(false);
    }
    start(tip, gateway).map(|()| true)
}

pub(crate) fn message(branch: &str) -> String {
    format!("Merge branch '{branch}'")
}

pub(crate) enum Joined {
    Committed,
    Conflicts,
    /// A hook refused the commit, in these words.
    Refused(String),
}

/// Merges `other`, which is called `name`, into the worktree. `base` is the commit of it that the task last took in.
pub(crate) fn join(worktree: &mut Worktree, name: &str, other: &CommitId, base: Option<&CommitId>) -> Result<Joined> {
    let other = commit_to_merge(worktree.git(), other, base)?;
    worktree.clear_files_blocking_merge(&other)?;
    match stage(worktree, name, &other)? {
        MergeOutcome::Conflicted => Ok(Joined::Conflicts),
        MergeOutcome::Clean => commit_staged(worktree.git(), name),
    }
}

/// The commit that brings in `other`, of which the task last took in `base`.
fn commit_to_merge(git: &Git, other: &CommitId, base: Option<&CommitId>) -> Result<CommitId> {
    match base {
        // If the parent's history was rewritten, a plain merge would bring back what it dropped. A stand-in with the
        // old base as a parent makes git measure both sides from that base.
        Some(base) if !git.is_ancestor(base, other)? => {
            git.commit_object(&git.tree_of(other)?, &[other, base], STAND_IN)
        }
        _ => Ok(other.clone()),
    }
}

/// Merges `other` into the worktree's index and files, and does not commit.
fn stage(worktree: &Worktree, name: &str, other: &CommitId) -> Result<MergeOutcome> {
    let merged = worktree.git().merge(other, &message(name))?;
    worktree.follow_submodules().map(|()| merged)
}

fn commit_staged(git: &Git, name: &str) -> Result<Joined> {
    Ok(match git.is_merging()?.then(|| git.commit(&message(name))).transpose()? {
        Some(CommitOutcome::Rejected(said)) => Joined::Refused(said),
        _ => Joined::Committed,
    })
}

/// Takes back a merge that is in progress or was cut short, and gives the ref that keeps what it had come to.
pub(crate) fn undo(worktree: &Worktree) -> Result<Option<String>> {
    let has_begun = worktree.git().is_merging()? || !worktree.changes()?.is_empty();
    has_begun.then(|| worktree.set_aside(&worktree.git().head()?)).transpose()
}

pub(crate) fn undo_interrupted(worktree: &Worktree) -> Result<()> {
    undo(worktree)?.inspect(|kept| log::info!("an interrupted merge was undone; what it left is kept as {kept}"));
    Ok(())
}

pub(crate) fn describe(change: &UncommittedChange) -> Option<String> {
    let UncommittedChangeKind::Conflicted(how) = change.kind else { return None };
    Some(format!("{} is in conflict ({how})", change.path.display()))
}

/// Merges `parent`. If it conflicts, or a hook refuses it, the merge is left in progress.
pub(crate) fn start(parent: &CommitId, gateway: &mut Gateway) -> Result<()> {
    gateway.announce(&format!("merging {}", gateway.terms().parent));
    let git = gateway.git().clone();
    let base = gateway.work().base().clone();
    gateway.work_mut().begin_merge_of(parent.clone());
    gateway.begin_effect(Action::Merge { parent: parent.clone(), before: git.head()? })?;

    gateway.renew_boundary()?;
    let name = gateway.terms().parent.to_string();
    let other = commit_to_merge(&git, parent, Some(&base))?;
    gateway.make_way_for(&other)?;
    let joined = match stage(gateway.worktree(), &name, &other)? {
        MergeOutcome::Clean if migrations::clashes(parent, gateway)?.is_empty() => commit_staged(gateway.git(), &name)?,
        MergeOutcome::Clean | MergeOutcome::Conflicted => Joined::Conflicts,
    };
    let has_conflicts = matches!(joined, Joined::Conflicts);
    if has_conflicts {
        gateway.notice_conflicts()?;
    } else {
        gateway.work_mut().set_refused_work(matches!(joined, Joined::Refused(_)));
    }
    gateway.follow_worktree(false)?;
    gateway.end_effect(if has_conflicts { "conflicts" } else { "merged" })
}

/// Commits a merge in progress if nothing stands in its way, and otherwise says what does. After a resolver that
/// gave up, what it staged is not trusted.
pub(crate) fn conclude(is_trusted: bool, gateway: &mut Gateway) -> Result<Option<Vec<String>>> {
    let mut findings: Vec<String> = gateway.notice_conflicts()?.iter().filter_map(describe).collect();
    if findings.is_empty() {
        findings = gateway.unresolved();
    }
    if let Some(parent) = gateway.work().merging() {
        findings.extend(migrations::clashes(parent, gateway)?);
    }
    if !findings.is_empty() || !is_trusted {
        return Ok(Some(findings));
    }
    let message = message(gateway.terms().parent.as_str());
    match gateway.worktree().commit(&message)? {
        CommitOutcome::Rejected(said) => Ok(Some(vec![gateway.hook_complaint(&message, &said)?])),
        CommitOutcome::Created(_) => gateway.follow_worktree(true).map(|()| None),
    }
}

/// After a crash in the middle of a merge: keeps it if it was committed, and undoes it if not.
pub fn recover_merge(gateway: &mut Gateway) -> Result<()> {
    let Some(Action::Merge { before, .. }) = &gateway.record().open_step()?.map(|step| step.action) else {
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
