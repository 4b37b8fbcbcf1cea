//! The prime's untracked files in a task's worktree, and keeping them out of its commits.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use git::CommitId;
use sys::{Result, fs};

use super::Worktree;
use crate::{LINKS, links, provide};

impl Worktree {
    /// Checks out the submodules and makes the copies, unless that has been done.
    pub(crate) fn provide(&mut self) -> Result<()> {
        if self.litter.is_provided {
            return Ok(());
        }
        self.follow_submodules()?;
        for file in self.hub.wanted_copies(&self.git, &self.origin.folder)? {
            let is_new = !fs::occupied(&self.folder().join(&file));
            if is_new {
                provide::copy(&self.hub.source, &self.git, &file)?;
            }
            let time = fs::modified(&self.folder().join(&file)).filter(|_| is_new);
            self.litter.copies.insert(file, time);
        }
        self.litter.is_provided = true;
        self.save_litter()
    }

    /// Makes the copies that have been asked for since, and renews those that are as they were copied.
    pub fn renew_copies(&mut self) -> Result<()> {
        for file in self.hub.wanted_copies(&self.git, &self.origin.folder)? {
            let path = self.folder().join(&file);
            let is_untouched = self.litter.copies.get(&file).is_some_and(|time| *time == fs::modified(&path));
            let is_stale = || path.is_file() && fs::read(&path) != fs::read(&self.hub.source.join(&file));
            if !fs::occupied(&path) || (is_untouched && is_stale()) {
                provide::copy(&self.hub.source, &self.git, &file)?;
                self.litter.copies.insert(file, fs::modified(&path));
            } else if let Entry::Vacant(entry) = self.litter.copies.entry(file) {
                // A person has copied it, or a kill came before it was noted. It must not be committed either way.
                entry.insert(None);
            } else {
                continue;
            }
            self.save_litter()?;
        }
        Ok(())
    }

    /// Puts back what a `git clean -x` has deleted, which shows by lyx's links being gone: those and the copies. What
    /// the set-up made is then gone too.
    pub fn restore_after_cleaning(&mut self) -> Result<()> {
        let Some(pair) = self.pair.clone().filter(|_| LINKS.iter().any(|it| !fs::occupied(&self.folder().join(it))))
        else {
            return Ok(());
        };
        self.forget_set_up()?;
        self.renew_copies()?;
        links::wire(self.folder(), &pair.weft, &pair.scratch)
    }

    /// The files at the top of the user's checkout, or in the task's folder there, that this worktree lacks and that
    /// `failure` may be about.
    pub fn missed_files(&self, failure: &str) -> Vec<String> {
        let folders = BTreeSet::from([Path::new(""), &self.origin.folder]);
        let files = folders.into_iter().flat_map(|it| fs::entries(&self.hub.source.join(it)).unwrap_or_default());
        let is_meant = |file: &PathBuf| {
            let name = fs::name_of(file);
            file.is_file() && (name.starts_with(".env") || (name.contains('.') && failure.contains(&name)))
        };
        let files = files.filter(is_meant).filter_map(|it| Some(it.strip_prefix(&self.hub.source).ok()?.to_owned()));
        files.filter(|file| !fs::occupied(&self.folder().join(file))).map(|it| it.display().to_string()).collect()
    }

    /// The file in the user's checkout that lists what is to be copied.
    pub fn include_list(&self) -> PathBuf {
        self.hub.source.join(provide::INCLUDE)
    }

    /// The copies that now hold something of their own.
    pub(crate) fn edited_copies(&self) -> Result<Vec<PathBuf>> {
        let copies = self.copies()?.into_iter().filter(|file| self.is_edited_copy(file));
        Ok(copies.map(Path::to_owned).collect())
    }

    /// Takes back the commits since `before` if a copy is in one of them. Their work stays, uncommitted.
    pub fn uncommit_copies(&self, before: &CommitId) -> Result<bool> {
        let is_leaked = self.git.is_touched(before, &self.git.head()?, &self.copies()?)? && !self.git.is_merging()?;
        if is_leaked { self.git.reset_soft(before).map(|()| true) } else { Ok(false) }
    }

    /// Clears away the untracked files that merging `commit` would write over, as git does to ignored ones.
    pub fn make_way_for(&mut self, commit: &CommitId) -> Result<()> {
        let copies = Vec::from_iter(self.litter.copies.keys().map(PathBuf::as_path));
        for file in self.git.found_in(commit, &copies)? {
            let path = self.folder().join(&file);
            if !self.git.unknown_files(&[&file])?.is_empty() {
                match self.is_edited_copy(&file) {
                    true => self.hub.shelve(&path).map(drop)?,
                    false => fs::remove_file(&path)?,
                }
            }
            self.litter.copies.remove(&file);
            self.save_litter()?;
        }
        let head = self.git.head()?;
        let mut incoming = self.git.paths_changed(&self.git.merge_base(&head, commit)?.unwrap_or(head), commit)?;
        incoming.retain(|file| self.folder().join(file).symlink_metadata().is_ok_and(|found| !found.is_dir()));
        let incoming = self.git.found_in(commit, &Vec::from_iter(incoming.iter().map(PathBuf::as_path)))?;
        for file in self.git.unknown_files(&Vec::from_iter(incoming.iter().map(PathBuf::as_path)))? {
            self.hub.shelve(&self.folder().join(file))?;
        }
        Ok(())
    }

    /// The paths that no commit of the task may hold.
    pub(super) fn never_committed(&self) -> Result<Vec<&Path>> {
        Ok([LINKS.map(Path::new).to_vec(), self.copies()?].concat())
    }

    /// Without those that the project has come to track.
    fn copies(&self) -> Result<Vec<&Path>> {
        let mut copies = Vec::from_iter(self.litter.copies.keys().map(PathBuf::as_path));
        if !copies.is_empty() {
            for commit in [self.git.tip(&self.origin.parent)?, self.git.resolve("MERGE_HEAD")?].into_iter().flatten() {
                let tracked = self.git.found_in(&commit, &copies)?;
                copies.retain(|copy| !tracked.iter().any(|file| file == copy));
            }
        }
        Ok(copies)
    }

    fn is_edited_copy(&self, file: &Path) -> bool {
        let path = self.folder().join(file);
        let is_touched = self.litter.copies.get(file).is_some_and(|time| *time != fs::modified(&path));
        is_touched && path.is_file() && fs::read(&path) != fs::read(&self.hub.source.join(file))
    }
}
