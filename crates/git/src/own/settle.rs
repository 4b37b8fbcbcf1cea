//! Deciding which commit is a program's work, whichever branch it has left checked out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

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

    pub(super) fn has_stashed(&self) -> bool {
        self.directory().join("logs/refs/stash").exists()
    }

    /// Aborts a rebase that the program has left half done. Gives a commit with the files as they were.
    pub(super) fn abort_rebase(&self) -> Result<Option<CommitId>> {
        let has = |name: &str| self.directory().join(name).exists();
        if !has("rebase-merge") && !has("rebase-apply") {
            return Ok(None);
        }
        let git = self.inside();
        git.call(["add", "--update"]).run()?;
        let tree = git.call(["write-tree"]).line()?;
        let commit = git.call(["commit-tree", &tree, "-p", "HEAD", "-m", "Unfinished rebase"]);
        let commit = commit.envs(self.checkout.missing_identity()?).line()?;
        let verb = if has("rebase-apply/applying") { "am" } else { "rebase" };
        git.call([verb, "--abort"]).envs(self.checkout.missing_identity()?).expecting(&[0, 1, 128])?;
        Ok(Some(CommitId(commit)))
    }

    /// The untracked files that only the program's own additions to `info/exclude` keep from its git.
    pub(super) fn excluded_files(&self) -> Result<Vec<PathBuf>> {
        if fs::read(&self.directory().join("info/exclude"))? == fs::read(&self.original("exclude"))? {
            return Ok(Vec::new());
        }
        let shown = BTreeSet::from_iter(self.inside().changes()?.into_iter().map(|change| change.path));
        let untracked = self.checkout.changes()?.into_iter().filter(|change| !change.is_tracked());
        let staged = self.index_change()?.paths;
        Ok(untracked.map(|change| change.path).filter(|path| !shown.contains(path) && !staged.contains(path)).collect())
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
        let stashes = match self.has_stashed() {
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

        if self.start.redirect == Redirect::Wrapper {
            // The user's branch moves only by commits that were made on it, and only ever on.
            let target = if self.contains(on_the_branch, start)? { on_the_branch } else { start };
            let left_known_history_at = self.last_known_ancestor(head)?.unwrap_or(head.clone());
            let builds_on_it = self.contains(head, target)? && self.contains(target, &left_known_history_at)?;
            if head != on_the_branch && !builds_on_it {
                self.carry(&left_known_history_at, target)?;
            }
            return Ok(Target::OnItsBranch(target.clone()));
        }
        if head == start && on_the_branch == start {
            // It may have done its work on a new branch, and switched back without merging that.
            let mut others = tips.branches.values().filter(|tip| *tip != start);
            if let (Some(only), None) = (others.next(), others.next())
                && self.last_known_ancestor(only)?.as_ref() == Some(start)
                && !self.inside().changes()?.iter().any(|it: &Change| it.is_tracked() || receiver.is_work(&it.path))
                && self.carry(start, only)?
            {
                return Ok(Target::OnItsBranch(only.clone()));
            }
        }
        if head == on_the_branch || self.start.branch.is_none() {
            return Ok(Target::OnItsBranch(head.clone()));
        }
        let left_known_history_at = self.last_known_ancestor(head)?.unwrap_or(head.clone());
        if self.contains(head, on_the_branch)? && self.contains(on_the_branch, &left_known_history_at)? {
            return Ok(Target::OnItsBranch(head.clone()));
        }
        // It has gone to other commits, such as the parent's. What it has changed there comes along, uncommitted.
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
