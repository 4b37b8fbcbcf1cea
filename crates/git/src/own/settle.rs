//! Deciding which commit is a program's work, whichever branch it has left checked out.

use std::collections::{BTreeMap, BTreeSet};

use sys::{Result, fs};

use super::{OwnGit, Receiver, Redirect};
use crate::{Change, CommitId};

/// The refs that a program has moved or made.
pub(super) struct Tips {
    /// `None` if it is on a branch that has no commit.
    pub head: Option<CommitId>,
    /// By their full names.
    pub branches: BTreeMap<String, CommitId>,
    /// What it has fetched, which is nobody's work.
    pub fetched: Vec<CommitId>,
    pub stashes: Vec<CommitId>,
}

/// Where the checkout is to stand.
pub(super) enum Target {
    OnItsBranch(CommitId),
    /// The files belong to another line of history, and a person must sort that out.
    Detached(CommitId),
}

impl OwnGit {
    /// Gives the directory lyx's config again, and clears its locks. Says whether git can still read it.
    pub(super) fn make_safe(&self) -> Result<bool> {
        let directory = self.directory();
        if !["HEAD", "objects/info/alternates", "refs"].iter().all(|name| directory.join(name).exists()) {
            return Ok(false);
        }
        for name in ["config", "config.worktree", "commondir", "index.lock", "HEAD.lock"] {
            fs::remove_file(&directory.join(name))?;
        }
        fs::copy_with_time(&self.original("config"), &directory.join("config")).map(|()| true)
    }

    /// Whether it is plain from its files that the program has moved no ref.
    pub(super) fn has_untouched_refs(&self) -> Result<bool> {
        let directory = self.directory();
        Ok(!directory.join("logs").exists()
            && fs::read(&directory.join("packed-refs"))? == fs::read(&self.original("packed-refs"))?)
    }

    pub(super) fn tips(&self) -> Result<Tips> {
        let git = self.inside();
        let before =
            String::from_utf8_lossy(&fs::read(&self.original("packed-refs"))?.unwrap_or_default()).into_owned();
        let before = BTreeSet::from_iter(before.lines());
        let listing =
            git.call(["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes"]).line()?;
        let moved = listing.lines().filter(|line| !before.contains(line)).filter_map(|line| line.split_once(' '));
        let (branches, fetched): (BTreeMap<_, _>, BTreeMap<_, _>) = moved
            .map(|(id, name)| (name.to_owned(), CommitId(id.to_owned())))
            .partition(|(name, _)| name.starts_with("refs/heads/"));
        let stashes = match self.directory().join("logs/refs/stash").exists() {
            true => git.call(["rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--"]).line()?,
            false => String::new(),
        };
        Ok(Tips {
            head: git.call(["rev-parse", "--quiet", "--verify", "HEAD^{commit}"]).optional_line()?.map(CommitId),
            branches,
            fetched: fetched.into_values().collect(),
            stashes: stashes.lines().map(|id| CommitId(id.to_owned())).collect(),
        })
    }

    /// It may move the files and the program's index to the commit that it gives.
    pub(super) fn target(&self, tips: &Tips, receiver: &dyn Receiver) -> Result<Target> {
        let start = &self.start.head;
        let reference = self.start.branch.as_ref().map(crate::Branch::reference);
        let on_the_branch = reference.and_then(|name| tips.branches.get(&name)).unwrap_or(start);
        let Some(head) = &tips.head else { return Ok(Target::OnItsBranch(on_the_branch.clone())) };

        // The user's own branch only ever moves on.
        if self.start.redirect == Redirect::Wrapper {
            return Ok(Target::OnItsBranch(if self.contains(head, start)? { head } else { start }.clone()));
        }
        if head == start && on_the_branch == start {
            // It may have done its work on a new branch, and switched back without merging that.
            let mut others = tips.branches.values().filter(|tip| *tip != start);
            if let (Some(only), None) = (others.next(), others.next())
                && self.contains(only, start)?
                && !self.inside().changes()?.iter().any(|it: &Change| it.is_tracked() || receiver.is_work(&it.path))
                && self.carry(start, only)?
            {
                return Ok(Target::OnItsBranch(only.clone()));
            }
        }
        if head == on_the_branch || self.start.branch.is_none() || self.contains(head, on_the_branch)? {
            return Ok(Target::OnItsBranch(head.clone()));
        }
        // It has gone to another commit, such as the parent's. What it has changed there comes along, uncommitted.
        let left_known_history_at = self.last_known_ancestor(head)?.unwrap_or(head.clone());
        Ok(match self.carry(&left_known_history_at, on_the_branch)? {
            true => Target::OnItsBranch(on_the_branch.clone()),
            false => Target::Detached(head.clone()),
        })
    }

    pub(super) fn contains(&self, commit: &CommitId, ancestor: &CommitId) -> Result<bool> {
        let ask = self.with_its_objects().call(["merge-base", "--is-ancestor", &ancestor.0, &commit.0]);
        Ok(commit == ancestor || ask.optional_line()?.is_some())
    }

    /// The commit of the repository's on which the program has made `head`, if it has made that.
    fn last_known_ancestor(&self, head: &CommitId) -> Result<Option<CommitId>> {
        let list =
            self.with_its_objects().call(["rev-list", "--first-parent", "--boundary", &head.0, "--not", "--all"]);
        Ok(list.line()?.lines().find_map(|line| line.strip_prefix('-')).map(|id| CommitId(id.to_owned())))
    }

    /// Says whether the files and the index could be moved with no edit lost.
    fn carry(&self, from: &CommitId, to: &CommitId) -> Result<bool> {
        let git = self.inside();
        git.call(["update-index", "-q", "--refresh"]).expecting(&[0, 1])?;
        Ok(git.call(["read-tree", "-m", "-u", &from.0, &to.0]).expecting(&[0, 128])?.code == 0)
    }
}
