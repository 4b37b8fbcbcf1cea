//! A task's checkout of the project: what in it is work, and how work is committed or set aside.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git::{Branch, Change, ChangeKind, CommitId, Committed, Git, TreeId};
use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Result, fs};

use crate::LINKS;

pub struct Worktree {
    git: Git,
    branch: Branch,
    litter: Litter,
    litter_path: PathBuf,
}

/// What lyx's own checks leave behind in a project that does not ignore it: caches, build outputs, an `.env`.
/// It stays in place, so that builds are warm, and is never committed.
#[derive(Default, Serialize, Deserialize)]
struct Litter {
    roots: BTreeSet<String>,
    /// Paths that a card names, which are work even inside a littered folder.
    wanted: BTreeSet<String>,
    /// Set while a check runs, so that what a killed one made is not taken for a person's work.
    checking: bool,
}

impl Stored for Litter {
    const VERSION: u32 = 1;
}

impl Worktree {
    pub(crate) fn open(folder: &Path, branch: Branch, scratch: &Path) -> Result<Self> {
        let litter_path = scratch.join("litter.json");
        Ok(Self { git: Git::at(folder), branch, litter: stored::load(&litter_path)?.unwrap_or_default(), litter_path })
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
        changes.retain(|change| match change.kind {
            ChangeKind::Untracked => !self.is_litter(&change.path),
            ChangeKind::Repository => false,
            ChangeKind::Tracked | ChangeKind::Conflicted => true,
        });
        Ok(changes)
    }

    /// Commits all uncommitted work, and concludes a merge. With nothing to commit it gives HEAD.
    pub fn commit(&self, message: &str) -> Result<Committed> {
        let (changes, head, is_merging) = (self.changes()?, self.git.head()?, self.git.is_merging()?);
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
        let (head, tree, staged) = (self.git.head()?, self.tree_as_it_stands()?, self.git.staged_tree()?);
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

    /// Makes sure that these paths count as work.
    pub fn expect_work_in<'a>(&mut self, paths: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let littered: Vec<String> =
            paths.into_iter().filter(|path| self.is_litter(path.as_ref())).map(String::from).collect();
        if littered.is_empty() {
            return Ok(());
        }
        self.litter.wanted.extend(littered);
        stored::save(&self.litter_path, &self.litter)
    }

    /// Call before a check, with all work committed.
    pub fn begin_check(&mut self) -> Result<()> {
        self.litter.checking = true;
        stored::save(&self.litter_path, &self.litter)
    }

    /// Notes the files that a check made as litter, and gives the changes that it made to tracked ones.
    /// Does nothing unless a check was begun.
    pub fn note_litter(&mut self) -> Result<Vec<Change>> {
        if !self.litter.checking {
            return Ok(Vec::new());
        }
        let (tracked, made) = self.git.changes_by_folder()?.into_iter().partition::<Vec<_>, _>(Change::is_tracked);
        let names = made.iter().map(|change| change.path.to_string_lossy().trim_end_matches('/').to_owned());
        let new: Vec<String> =
            names.filter(|name| !LINKS.contains(&name.as_str()) && !self.litter.roots.contains(name)).collect();
        if !new.is_empty() {
            log::info!("left by a check and not ignored by git, so lyx will not commit: {}", sys::text::some_of(&new));
        }
        self.litter.roots.extend(new);
        Ok(tracked)
    }

    pub fn end_check(&mut self) -> Result<()> {
        if std::mem::take(&mut self.litter.checking) { stored::save(&self.litter_path, &self.litter) } else { Ok(()) }
    }

    /// Whether anything uncommitted, or HEAD itself, changed after `time`.
    pub fn changed_after(&self, time: sys::clock::Timestamp) -> Result<bool> {
        let files = self.changes()?.into_iter().map(|change| self.folder().join(change.path));
        let head_log = self.git.private_path("logs/HEAD")?;
        Ok(files.chain([head_log]).any(|file| fs::modified(&file).is_some_and(|modified| modified > time)))
    }

    fn is_litter(&self, path: &Path) -> bool {
        let is_in =
            |paths: &BTreeSet<String>| path.ancestors().any(|above| paths.contains(above.to_string_lossy().as_ref()));
        LINKS.iter().any(|link| path == Path::new(link)) || (is_in(&self.litter.roots) && !is_in(&self.litter.wanted))
    }
}

pub(crate) fn rescue_ref(branch: &Branch, commit: &CommitId) -> String {
    format!("refs/lyx/rescue/{}/{}", branch.as_str().trim_start_matches("lyx/"), commit.short())
}

fn untracked(changes: &[Change]) -> Vec<&Path> {
    changes.iter().filter(|change| change.kind == ChangeKind::Untracked).map(|change| change.path.as_path()).collect()
}
