//! A task's checkout of the project: what in it is work, and how work is committed or set aside.

use std::path::{Path, PathBuf};

use git::{Branch, Change, ChangeKind, CommitId, Committed, Git, TreeId};
use sys::clock::Timestamp;
use sys::{Result, fs, stored};

use crate::LINKS;
use crate::litter::Litter;

pub struct Worktree {
    git: Git,
    branch: Branch,
    litter: Litter,
    litter_path: PathBuf,
}

impl Worktree {
    pub(crate) fn open(folder: &Path, branch: Branch, scratch: &Path) -> Result<Self> {
        let litter_path = Litter::path(scratch);
        Ok(Self { git: Git::at(folder), branch, litter: Litter::load(&litter_path)?, litter_path })
    }

    pub fn git(&self) -> &Git {
        &self.git
    }

    pub fn folder(&self) -> &Path {
        self.git.folder()
    }

    pub fn branch(&self) -> &Branch {
        &self.branch
    }

    pub fn is_on_its_branch(&self) -> Result<bool> {
        Ok(self.git.current_branch()?.as_ref() == Some(&self.branch))
    }

    /// The uncommitted work. Litter, lyx's links and nested repositories are not work.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let mut changes = self.git.changes()?;
        changes.retain(|change| self.is_work(change));
        Ok(changes)
    }

    /// The uncommitted work, and litter that someone has written to since a check did.
    pub(crate) fn unsaved(&self) -> Result<Vec<Change>> {
        let edited = |change: &Change| self.litter.is_edited(self.folder(), &change.path);
        let mut changes = self.git.changes()?;
        changes.retain(|change| self.is_work(change) || edited(change));
        Ok(changes)
    }

    /// Commits all uncommitted work, and concludes a merge. With nothing to commit it gives HEAD.
    pub fn commit(&self, message: &str) -> Result<Committed> {
        let (mut changes, head, is_merging) = (self.git.changes()?, self.git.head()?, self.git.is_merging()?);
        for nested in changes.iter().filter(|change| change.kind == ChangeKind::Repository) {
            log::warn!("{} is a repository of its own, so nothing in it is committed", nested.path.display());
        }
        changes.retain(|change| self.is_work(change));
        let is_clean = changes.is_empty() && !is_merging && !self.git.has_any_of(&head, &LINKS)?;
        if is_clean || (self.git.stage(&untracked(&changes), &LINKS)? == self.git.tree_of(&head)? && !is_merging) {
            return Ok(Committed::As(head));
        }
        self.git.commit(message)
    }

    /// The tree that [`Worktree::commit`] would commit.
    pub fn tree_as_it_stands(&self) -> Result<TreeId> {
        self.git.tree_if_staged(&untracked(&self.changes()?), &LINKS)
    }

    /// Keeps HEAD and all uncommitted work under a rescue ref, and gives the ref's name.
    pub fn rescue(&self) -> Result<String> {
        let tree = self.git.tree_if_staged(&untracked(&self.unsaved()?), &LINKS)?;
        let (head, staged) = (self.git.head()?, self.git.staged_tree()?);
        let committed = self.git.tree_of(&head)?;
        // What is staged may differ from both, and becomes a commit in between.
        let mut kept = head;
        for tree in staged.iter().filter(|staged| **staged != committed && **staged != tree) {
            kept = self.git.commit_object(tree, &[&kept], "Staged work")?;
        }
        if tree != committed {
            kept = self.git.commit_object(&tree, &[&kept], "Uncommitted work")?;
        }
        self.keep(&kept)
    }

    /// Keeps `commit` under a rescue ref, and gives the ref's name.
    pub fn keep(&self, commit: &CommitId) -> Result<String> {
        let reference = rescue_ref(&self.branch, commit);
        self.git.set_ref(&reference, commit).map(|()| reference)
    }

    /// Rescues the work and takes the worktree back to `commit`.
    pub fn set_aside(&self, commit: &CommitId) -> Result<String> {
        let reference = self.rescue()?;
        // A reset deletes new files only once they are staged, so it deletes exactly those that were rescued.
        self.git.stage(&untracked(&self.changes()?), &LINKS)?;
        self.git.reset_hard(commit)?;
        Ok(reference)
    }

    /// Takes the branch to `commit`. Uncommitted work, if there is any, is rescued first.
    pub fn move_to(&self, commit: &CommitId) -> Result<()> {
        if self.changes()?.is_empty() {
            return self.git.reset_hard(commit);
        }
        let reference = self.set_aside(commit)?;
        log::warn!("uncommitted changes in {} are set aside as {reference}", self.folder().display());
        Ok(())
    }

    /// As [`Worktree::set_aside`], but what was changed after `until` is someone else's and stays. Gives the
    /// rescue ref and what was set aside, unless that is nothing.
    pub fn set_aside_until(&self, commit: &CommitId, until: Option<Timestamp>) -> Result<Option<(String, String)>> {
        let is_earlier = |file: &Path| until.is_none_or(|until| fs::modified(file) <= Some(until));
        let strays = || -> Result<Vec<Change>> {
            Ok(self.changes()?.into_iter().filter(|change| is_earlier(&self.folder().join(&change.path))).collect())
        };
        let has_committed = self.git.head()? != *commit && is_earlier(&self.git.private_path("logs/HEAD")?);
        let found = strays()?;
        if found.is_empty() && !has_committed {
            return Ok(None);
        }
        let what = if found.is_empty() { "a commit".to_owned() } else { Change::name_some(&found) };
        if until.is_none() {
            return Ok(Some((self.set_aside(commit)?, what)));
        }
        let reference = self.rescue()?;
        if has_committed {
            self.git.reset_soft(commit)?;
        }
        let paths: Vec<PathBuf> = strays()?.into_iter().map(|change| change.path).collect();
        self.git.restore(&self.git.head()?, &paths)?;
        Ok(Some((reference, what)))
    }

    /// Makes sure that these paths count as work.
    pub fn expect_work_in<'a>(&mut self, paths: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let littered = paths.into_iter().filter(|path| self.litter.want(path.as_ref())).count();
        if littered == 0 { Ok(()) } else { stored::save(&self.litter_path, &self.litter) }
    }

    /// The paths that checks have made, and that are not committed.
    pub fn litter(&self) -> Vec<String> {
        self.litter.paths()
    }

    pub fn is_set_up(&self) -> bool {
        self.litter.is_set_up
    }

    pub fn mark_set_up(&mut self) -> Result<()> {
        self.litter.is_set_up = true;
        stored::save(&self.litter_path, &self.litter)
    }

    /// Call before a check, with all work committed.
    pub fn begin_check(&mut self) -> Result<()> {
        self.litter.checking = true;
        stored::save(&self.litter_path, &self.litter)
    }

    /// Notes the files that a check made as litter, and sets aside what it did to tracked ones, as
    /// [`Worktree::set_aside_until`] does. Does nothing unless a check was begun.
    pub fn end_check(&mut self, until: Option<Timestamp>) -> Result<Option<(String, String)>> {
        if !self.litter.checking {
            return Ok(None);
        }
        let (known, mut changes) = (self.litter.paths(), self.git.changes()?);
        changes
            .retain(|change| until.is_none_or(|until| fs::modified(&self.folder().join(&change.path)) <= Some(until)));
        let made: Vec<&Path> = untracked(&changes).into_iter().filter(|path| !is_link(path)).collect();
        if !made.is_empty() {
            let by_folder = self.git.changes_by_folder()?.into_iter();
            let new_folders: Vec<PathBuf> = by_folder.filter(|it| !it.is_tracked()).map(|it| it.path).collect();
            made.iter().for_each(|file| self.litter.add(self.git.folder(), file, &new_folders));
        }
        let new: Vec<String> =
            self.litter.paths().into_iter().filter(|path| known.binary_search(path).is_err()).collect();
        if !new.is_empty() {
            log::info!("left by a check and not ignored by git, so lyx will not commit: {}", sys::text::some_of(&new));
        }
        let is_changed = changes.iter().any(Change::is_tracked);
        let set_aside = if is_changed { self.set_aside_until(&self.git.head()?, until)? } else { None };
        self.litter.checking = false;
        stored::save(&self.litter_path, &self.litter).map(|()| set_aside)
    }

    fn is_work(&self, change: &Change) -> bool {
        match change.kind {
            ChangeKind::Untracked => !is_link(&change.path) && !self.litter.covers(&change.path),
            ChangeKind::Repository => false,
            ChangeKind::Tracked | ChangeKind::Conflicted(_) => true,
        }
    }
}

fn is_link(path: &Path) -> bool {
    LINKS.iter().any(|link| path == Path::new(link))
}

pub(crate) fn rescue_ref(branch: &Branch, commit: &CommitId) -> String {
    format!("refs/lyx/rescue/{}/{}", branch.as_str().trim_start_matches("lyx/"), commit.short())
}

fn untracked(changes: &[Change]) -> Vec<&Path> {
    changes.iter().filter(|change| change.kind == ChangeKind::Untracked).map(|change| change.path.as_path()).collect()
}
