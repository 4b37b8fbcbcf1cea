//! Removing a pair. Nothing is deleted that is not merged or saved.

use std::path::PathBuf;

use git::{Change, ChangeKind, CommitId, Git};
use sys::{Code, Error, Lock, Result, fs};

use crate::mend::{Condition, untracked_usurpers};
use crate::origin::Identity;
use crate::{Item, Pair, Saved, Unjoined, Worktree};

#[derive(Clone)]
pub struct Removal {
    /// Save unmerged work, where it would otherwise be a reason to refuse.
    pub force: bool,
    /// A task commit and the commit that it landed as, since ancestry does not show a squash.
    pub squashed: Option<(CommitId, CommitId)>,
}

/// What must be saved before a pair can go. The dry run and the real one both start from this.
#[derive(Default)]
struct Unsaved {
    worktree: Option<Worktree>,
    commits: Vec<CommitId>,
    changes: Vec<Change>,
    changes_in_lanes: Vec<Change>,
    /// Edited files that no commit may hold, or that git is told not to look at.
    files: Vec<PathBuf>,
    /// Git's record of the worktree holds a submodule's repository, into which lyx has not looked.
    has_idle_submodule: bool,
    /// Where the work was left.
    head: Option<CommitId>,
}

impl Pair {
    /// What [`Pair::remove`] would save and delete, or why it would refuse.
    pub fn plan_removal(&self, removal: &Removal) -> Result<Item> {
        let mut item = self.deletions(Item::new(&self.slug, "remove"))?;
        item.saves = self.describe(&self.unsaved(removal)?)?;
        Ok(item)
    }

    pub fn remove(&self, lock: &Lock, removal: &Removal) -> Result<Saved> {
        let _hub = self.hub.lock()?;
        let is_whole = matches!(self.condition()?, Condition::Whole | Condition::Unmarked);
        let mut rescued = if is_whole { self.worktree()?.rescue_left_git()? } else { Vec::new() };
        let Unsaved { worktree, commits, changes, files, has_idle_submodule, mut head, .. } = self.unsaved(removal)?;
        let mut store = self.store(lock)?;
        rescued.extend(commits.iter().map(|commit| self.keep(commit)).collect::<Result<Vec<_>>>()?);
        if let Some(worktree) = worktree.filter(|_| !changes.is_empty()) {
            rescued.extend(worktree.shelve_what_the_gate_refuses()?);
            rescued.push(self.keep(head.insert(worktree.commit_aside()?))?);
        }
        for lane in self.lanes()? {
            rescued.extend(lane.save_and_delete()?.into_iter().filter(|it| !rescued.contains(it)).collect::<Vec<_>>());
        }
        if has_idle_submodule {
            rescued.extend(self.shelve_submodules()?);
        }
        for file in files {
            rescued.push(self.hub.shelve(&self.warp.join(file))?);
        }

        store.commit_edits("Keep edits made by hand")?;
        store.commit_for("Note where the work was left", head.or(store.last_commit().warp_commit()).as_ref())?;
        // A weft's commit holds plain files only.
        for change in Git::at(&self.weft).changes()? {
            let path = self.weft.join(change.path);
            rescued.extend(fs::occupied(&path).then(|| self.hub.shelve(&path)).transpose()?);
        }
        self.hub.mark_disposable(&self.warp)?;
        let archived = store.put_away("archive")?;
        self.dispose()?;
        self.hub.mark_whole(&self.warp).map(|()| Saved { rescued, archived })
    }

    /// Whether a process died while it made or removed this pair, which is not here.
    pub fn has_remains(&self) -> Result<bool> {
        Ok(self.hub.is_disposable(&self.warp) && !self.is_here()?)
    }

    /// Whether a process died while it made or removed this pair, which is here.
    pub fn is_half_made(&self) -> Result<bool> {
        Ok(self.hub.is_disposable(&self.warp) && self.is_here()?)
    }

    pub fn plan_clearing(&self) -> Result<Item> {
        self.deletions(Item::new(&self.slug, "clear what is left of it"))
    }

    /// Deletes what is left of a pair that is not here.
    pub fn clear(&self, _proof: &Lock) -> Result<Vec<String>> {
        let _hub = self.hub.lock()?;
        self.clear_remains()
    }

    /// The caller holds the hub's lock.
    pub(crate) fn clear_remains(&self) -> Result<Vec<String>> {
        if !self.has_remains()? {
            self.remove_shortcuts()?;
            return fs::Owned(&self.hub.root).delete(&self.scratch).map(|()| Vec::new());
        }
        // Someone may have worked in it since.
        let mut rescued = Vec::new();
        if self.condition()? == Condition::Unmarked {
            let git = Git::at(&self.warp);
            let origin = crate::Origin { parent: self.branch(), base: git.head()?, folder: PathBuf::new() };
            let worktree = Worktree::open(self, origin)?;
            if worktree.unsaved()?.iter().any(|change| fs::occupied(&self.warp.join(&change.path))) {
                rescued.push(worktree.rescue()?);
            }
        }
        self.dispose()?;
        self.hub.mark_whole(&self.warp).map(|()| rescued)
    }

    fn deletions(&self, item: Item) -> Result<Item> {
        let links = self.shortcuts().into_iter().map(|(link, _)| link).filter(|link| link.is_symlink());
        if !self.is_here()? && !self.has_remains()? {
            return Ok(item.deleting([&self.scratch]).deleting(links));
        }
        let mut item = item.deleting([&self.warp, &self.weft, &self.scratch]).deleting(links);
        item = item.deleting(self.lanes()?.iter().map(|lane| &lane.folder));
        for reference in [self.branch().reference(), self.carrier()] {
            item.deletes.extend(self.hub.warp().reference(&reference)?.map(|_| reference));
        }
        Ok(item)
    }

    fn unsaved(&self, removal: &Removal) -> Result<Unsaved> {
        self.require_branch_unused()?;
        let tip = self.hub.warp().tip(&self.branch())?;
        let mut unsaved = match self.condition()? {
            Condition::Foreign | Condition::Unlinked(_) => return Err(self.not_ours()),
            Condition::Missing if self.hub.is_disposable(&self.warp) => Unsaved::default(),
            Condition::Missing => Unsaved { head: self.remains()?, has_idle_submodule: true, ..Unsaved::default() },
            Condition::Whole | Condition::Unmarked => self.unsaved_in(self.worktree()?)?,
        };
        unsaved.head = unsaved.head.or(tip.clone());
        let left_behind = unsaved.worktree.as_ref().map(|it| it.git().commits_left_behind()).transpose()?;
        let mut apart = [left_behind.unwrap_or_default(), Unjoined::of(&self.ours()?)?].concat();
        for lane in self.lanes()? {
            apart.extend(lane.stray_commits()?);
            unsaved.changes_in_lanes.extend(lane.worktree()?.map(|it| it.unsaved()).transpose()?.unwrap_or_default());
        }
        apart.retain(|commit| self.hub.warp().has(commit).unwrap_or(true));
        for commit in tip.into_iter().chain(unsaved.head.clone()).chain(apart) {
            if !unsaved.commits.contains(&commit) && !self.is_merged(&commit, removal)? {
                unsaved.commits.push(commit);
            }
        }
        match self.describe(&unsaved)?.as_slice() {
            found @ [_, ..] if !removal.force => {
                let message = format!("the task `{}` has {}", self.slug, found.join(", and "));
                let mut error = Error::new(Code::UnsavedWork, message);
                if !unsaved.commits.is_empty() && self.hub.warp_remote()?.is_some() {
                    error = error.hint("if another hub has landed it: lyx fabric pull");
                }
                Err(error.hint(format!("to save that and remove it: lyx fabric remove {} --force", self.slug)))
            }
            _ => Ok(unsaved),
        }
    }

    fn unsaved_in(&self, worktree: Worktree) -> Result<Unsaved> {
        let git = worktree.git();
        let head = git.resolve("HEAD")?.ok_or_else(|| {
            let message = format!("{} is on a branch that has no commit", self.warp.display());
            Error::new(Code::Damaged, message).hint("commit there; or if the branch was deleted: lyx fabric reconcile")
        })?;
        if git.is_locked_worktree()? && !self.hub.is_disposable(&self.warp) {
            let error = Error::new(Code::WrongState, format!("{} is locked", self.warp.display()));
            return Err(error.hint("in that folder: git worktree unlock ."));
        }
        // A ref of this repository cannot save another repository's work.
        let nested = git.changes()?.into_iter().find(|change| change.kind == ChangeKind::Repository);
        let nested = nested.map(|change| (self.warp.join(change.path), "work".to_owned()));
        if let Some((folder, what)) =
            nested.map_or_else(|| git.unsaved_submodule(&self.hub.source), |it| Ok(Some(it)))?
        {
            let message = format!("{} is a repository of its own, with {what} that lyx cannot save", folder.display());
            let can_move = folder.join(".git").is_dir();
            let hint = if can_move { "move the folder away, or delete it" } else { "push or discard that" };
            return Err(Error::new(Code::UnsavedWork, message).hint(hint));
        }
        let files =
            [worktree.edited_copies()?, worktree.ignored_work()?, git.hidden_edits()?, untracked_usurpers(&self.warp)?]
                .concat();
        Ok(Unsaved {
            changes: worktree.unsaved()?,
            files,
            head: Some(head),
            has_idle_submodule: git.has_idle_submodule()?,
            worktree: Some(worktree),
            ..Unsaved::default()
        })
    }

    fn describe(&self, Unsaved { commits, changes, changes_in_lanes, files, .. }: &Unsaved) -> Result<Vec<String>> {
        let parent = self.origin()?.parent;
        let names = sys::text::some_of(files.iter().map(|it| it.to_string_lossy()));
        let all = [
            (commits.len(), format!("commits that are not on {parent}")),
            (changes.len(), format!("uncommitted changes ({})", Change::name_some(changes))),
            (
                changes_in_lanes.len(),
                format!("uncommitted changes in a lane ({})", Change::name_some(changes_in_lanes)),
            ),
            (files.len(), format!("edits that git does not show ({names})")),
        ];
        Ok(all.into_iter().filter(|(count, _)| *count > 0).map(|(_, words)| words).collect())
    }

    /// Whether the parent has all of the task's commits, and there are some.
    pub fn has_landed(&self, removal: &Removal) -> Result<bool> {
        let Some(tip) = self.hub.warp().tip(&self.branch())? else { return Ok(false) };
        let has_own =
            removal.squashed.is_some() || Identity::of(&self.ours()?)?.is_some_and(|it| it.origin.base != tip);
        Ok(has_own && self.is_merged(&tip, removal)?)
    }

    /// Whether the task's branch has a commit that its parent lacks.
    pub fn has_unmerged_commits(&self, removal: &Removal) -> Result<bool> {
        self.hub.warp().tip(&self.branch())?.map_or(Ok(false), |tip| Ok(!self.is_merged(&tip, removal)?))
    }

    fn is_merged(&self, commit: &CommitId, removal: &Removal) -> Result<bool> {
        let warp = self.hub.warp();
        let parent = self.origin()?.parent;
        let pushed = self.hub.warp_remote()?.map(|remote| warp.reference(&parent.on_remote(&remote))).transpose()?;
        for tip in warp.tip(&parent)?.into_iter().chain(pushed.flatten()) {
            let is_squashed = |(source, landed): &(CommitId, CommitId)| {
                Ok::<_, Error>(warp.is_ancestor(commit, source)? && warp.is_ancestor(landed, &tip)?)
            };
            if warp.is_ancestor(commit, &tip)?
                || removal.squashed.as_ref().map_or(Ok(false), is_squashed)?
                || warp.is_absorbed(commit, &tip)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
