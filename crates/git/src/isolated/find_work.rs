//! Reading an isolated git directory after its program has ended, to decide which commit is the program's work,
//! whichever branch it has left checked out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use sys::{Result, fs};

use super::{GitRedirect, ImportPolicy, IsolatedGitDir};
use crate::{CommitId, UncommittedChange};

/// The commits that a program has left in its isolated git directory: its HEAD, the refs that it moved or made, and its
/// stashes.
pub(super) struct ProgramRefs {
    /// The commit at HEAD; `None` if HEAD is on a branch that has no commit.
    pub head: Option<CommitId>,
    /// The branches that the program has moved or made, by their full names.
    pub branches: BTreeMap<String, CommitId>,
    /// The tips of the remote-tracking refs that the program has moved or made. Those commits are not its work.
    pub fetched: Vec<CommitId>,
    /// The entries of its stash, the newest first.
    pub stashes: Vec<CommitId>,
}

/// The commit that the real checkout is to be at once a program's work is imported, and whether it stays on its branch.
pub(super) enum CheckoutTarget {
    /// The checkout's branch, or its HEAD if that was detached already, moves to this commit.
    OnItsBranch(CommitId),
    /// HEAD is detached at this commit. The files belong to another line of history, and a person must sort that out.
    Detached(CommitId),
}

impl IsolatedGitDir {
    /// Replaces the directory's config, which the program may have changed, with lyx's original, and removes its lock
    /// files. Returns false if the directory is too damaged for git to read.
    pub(super) fn reset_config_and_locks(&self) -> Result<bool> {
        let directory = self.directory();
        if !["HEAD", "objects/info/alternates", "refs"].iter().all(|name| directory.join(name).exists()) {
            return Ok(false);
        }
        for name in ["config", "config.worktree", "commondir", "index.lock", "HEAD.lock"] {
            fs::remove_file(&directory.join(name))?;
        }
        fs::copy_with_time(&self.original("config"), &directory.join("config")).map(|()| true)
    }

    /// Returns whether the directory's files show, without running git, that the program has moved no ref.
    pub(super) fn has_untouched_refs(&self) -> Result<bool> {
        let directory = self.directory();
        Ok(!directory.join("logs").exists()
            && fs::read(&directory.join("packed-refs"))? == fs::read(&self.original("packed-refs"))?)
    }

    /// Returns whether the directory has a stash, which can only be the program's.
    pub(super) fn has_stashed(&self) -> bool {
        self.directory().join("logs/refs/stash").exists()
    }

    /// Aborts a rebase that the program has left half done. Returns a commit of the tracked files as they were before
    /// the abort, or `None` if there was no rebase.
    pub(super) fn abort_rebase(&self) -> Result<Option<CommitId>> {
        let has = |name: &str| self.directory().join(name).exists();
        if !has("rebase-merge") && !has("rebase-apply") {
            return Ok(None);
        }
        let git = self.isolated_git();
        git.call(["add", "--update"]).run()?;
        let tree = git.call(["write-tree"]).line()?;
        let commit = git.call(["commit-tree", &tree, "-p", "HEAD", "-m", "Unfinished rebase"]);
        let commit = commit.envs(self.checkout.missing_identity()?).line()?;
        let verb = if has("rebase-apply/applying") { "am" } else { "rebase" };
        git.call([verb, "--abort"]).envs(self.checkout.missing_identity()?).expecting(&[0, 1, 128])?;
        Ok(Some(CommitId(commit)))
    }

    /// Returns the untracked files that the program's git ignores only because of the program's additions to
    /// `info/exclude`.
    pub(super) fn excluded_files(&self) -> Result<Vec<PathBuf>> {
        if fs::read(&self.directory().join("info/exclude"))? == fs::read(&self.original("exclude"))? {
            return Ok(Vec::new());
        }
        let shown = BTreeSet::from_iter(self.isolated_git().changes()?.into_iter().map(|change| change.path));
        let untracked = self.checkout.changes()?.into_iter().filter(|change| !change.is_tracked());
        let staged = self.index_change()?.paths;
        Ok(untracked.map(|change| change.path).filter(|path| !shown.contains(path) && !staged.contains(path)).collect())
    }

    /// Reads the program's HEAD, its stashes, and the refs that it has moved or made.
    pub(super) fn program_refs(&self) -> Result<ProgramRefs> {
        let git = self.isolated_git();
        // The file is a copy of git's output, and its names must decode just as those of the listing below do.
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
        Ok(ProgramRefs {
            head: git.call(["rev-parse", "--quiet", "--verify", "HEAD^{commit}"]).optional_line()?.map(CommitId),
            branches,
            fetched: fetched.into_values().collect(),
            stashes: stashes.lines().map(|id| CommitId(id.to_owned())).collect(),
        })
    }

    /// Decides which commit the real checkout is to be at. It may move the files and the program's index to that
    /// commit.
    pub(super) fn target(&self, refs: &ProgramRefs, policy: &dyn ImportPolicy) -> Result<CheckoutTarget> {
        let start = &self.start.head;
        let reference = self.start.branch.as_ref().map(crate::Branch::reference);
        let on_the_branch = reference.and_then(|name| refs.branches.get(&name)).unwrap_or(start);
        let Some(head) = &refs.head else { return Ok(CheckoutTarget::OnItsBranch(on_the_branch.clone())) };

        if self.start.redirect == GitRedirect::Wrapper {
            // The user's branch moves only by commits that were made on it, and only forwards.
            let target = if self.contains(on_the_branch, start)? { on_the_branch } else { start };
            let left_known_history_at = self.last_known_ancestor(head)?.unwrap_or(head.clone());
            let builds_on_it = self.contains(head, target)? && self.contains(target, &left_known_history_at)?;
            if head != on_the_branch && !builds_on_it {
                self.try_move_files(&left_known_history_at, target)?;
            }
            return Ok(CheckoutTarget::OnItsBranch(target.clone()));
        }
        if head == start && on_the_branch == start {
            // The program may have done its work on a new branch, and switched back without merging that.
            let mut others = refs.branches.values().filter(|tip| *tip != start);
            if let (Some(only), None) = (others.next(), others.next())
                && self.last_known_ancestor(only)?.as_ref() == Some(start)
                && !self
                    .isolated_git()
                    .changes()?
                    .iter()
                    .any(|it: &UncommittedChange| it.is_tracked() || policy.is_work(&it.path))
                && self.try_move_files(start, only)?
            {
                return Ok(CheckoutTarget::OnItsBranch(only.clone()));
            }
        }
        if head == on_the_branch || self.start.branch.is_none() {
            return Ok(CheckoutTarget::OnItsBranch(head.clone()));
        }
        let left_known_history_at = self.last_known_ancestor(head)?.unwrap_or(head.clone());
        if self.contains(head, on_the_branch)? && self.contains(on_the_branch, &left_known_history_at)? {
            return Ok(CheckoutTarget::OnItsBranch(head.clone()));
        }
        // The program has switched to other commits, such as the parent branch's. What it has changed there is moved to
        // the checkout's branch, uncommitted.
        Ok(match self.try_move_files(&left_known_history_at, on_the_branch)? {
            true => CheckoutTarget::OnItsBranch(on_the_branch.clone()),
            false => CheckoutTarget::Detached(head.clone()),
        })
    }

    /// Returns whether `ancestor` is `commit`, or in its history.
    pub(super) fn contains(&self, commit: &CommitId, ancestor: &CommitId) -> Result<bool> {
        let ask = self.git_with_program_objects().call(["merge-base", "--is-ancestor", &ancestor.0, &commit.0]);
        Ok(commit == ancestor || ask.optional_line()?.is_some())
    }

    /// Returns the commit of the real repository on top of which the program has made `head`, or `None` if the
    /// repository's refs already contain `head`.
    fn last_known_ancestor(&self, head: &CommitId) -> Result<Option<CommitId>> {
        let list = self.git_with_program_objects().call([
            "rev-list",
            "--first-parent",
            "--boundary",
            &head.0,
            "--not",
            "--all",
        ]);
        Ok(list.line()?.lines().find_map(|line| line.strip_prefix('-')).map(|id| CommitId(id.to_owned())))
    }

    /// Tries to move the files and the program's index from one commit to another. Returns whether that could be done
    /// with no edit lost.
    fn try_move_files(&self, from: &CommitId, to: &CommitId) -> Result<bool> {
        let git = self.isolated_git();
        git.call(["update-index", "-q", "--refresh"]).expecting(&[0, 1])?;
        Ok(git.call(["read-tree", "-m", "-u", &from.0, &to.0]).expecting(&[0, 128])?.code == 0)
    }
}
