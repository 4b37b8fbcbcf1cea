//! Telling what lyx's checks did to a worktree from what its authors did.

use std::path::{Path, PathBuf};

use git::Change;
use sys::{Result, fs};

use super::{Authorship, Worktree, untracked};

impl Worktree {
    /// Makes sure that these paths count as work.
    pub fn expect_work_in<'a>(&mut self, paths: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let new = paths.into_iter().filter(|path| self.litter.want(path.as_ref())).count();
        if new == 0 { Ok(()) } else { self.save_litter() }
    }

    /// The paths that checks have made, and that are not committed.
    pub fn litter(&self) -> Vec<String> {
        self.litter.paths()
    }

    /// The files that a card names and that git ignores, which are therefore nowhere else.
    pub(crate) fn ignored_work(&self) -> Result<Vec<PathBuf>> {
        let named = Vec::from_iter(self.litter.named.iter().map(PathBuf::as_path));
        let tracked = self.git.found_in(&self.git.resolve("HEAD")?.unwrap_or(self.origin.base.clone()), &named)?;
        let is_loose = |path: &&Path| !tracked.iter().any(|it| it == path) && fs::occupied(&self.folder().join(path));
        let mut files = self.git.unknown_files(&Vec::from_iter(named.into_iter().filter(is_loose)))?;
        if !files.is_empty() {
            let shown = self.git.changes()?;
            files.retain(|file| !self.is_given(file) && shown.iter().all(|change| !file.starts_with(&change.path)));
        }
        Ok(files)
    }

    /// Notes as litter the untracked files that have appeared since the worktree had the changes `work`.
    pub fn note_litter_beside(&mut self, work: &[Change]) -> Result<()> {
        let mut changes = self.git.changes()?;
        changes.retain(|change| work.iter().all(|earlier| earlier.path != change.path));
        self.note_litter(&changes).and_then(|()| self.save_litter())
    }

    /// Notes these untracked files as litter.
    pub fn take_for_litter(&mut self, files: &[PathBuf]) -> Result<()> {
        files.iter().for_each(|file| self.litter.add(self.git.folder(), file, &[]));
        if files.is_empty() { Ok(()) } else { self.save_litter() }
    }

    fn note_litter(&mut self, changes: &[Change]) -> Result<()> {
        let known = self.litter.paths();
        let made: Vec<&Path> = untracked(changes)
            .into_iter()
            .filter(|path| !self.is_given(path) && !self.litter.holds_back(path))
            .collect();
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
        Ok(())
    }

    /// Call before a check, with all work committed.
    pub fn begin_check(&mut self) -> Result<()> {
        self.follow_submodules()?;
        self.litter.checking = true;
        self.save_litter()
    }

    /// Notes the files that a check made as litter, and sets aside what it did to tracked ones, as
    /// [`Worktree::set_aside_by`] does. Does nothing unless a check was begun.
    pub fn end_check(&mut self, authorship: &Authorship) -> Result<Option<(String, String)>> {
        if !self.litter.checking {
            return Ok(None);
        }
        let mut changes = self.git.changes()?;
        changes.retain(|change| self.is_by(authorship, &change.path));
        self.note_litter(&changes)?;
        let is_changed = changes.iter().any(Change::is_tracked);
        let set_aside = if is_changed { self.set_aside_by(&self.git.head()?, authorship)? } else { None };
        self.litter.checking = false;
        self.save_litter().map(|()| set_aside)
    }
}
