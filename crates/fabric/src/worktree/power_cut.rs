//! Repairing a worktree whose disk may have lost writes, and keeping a torn file from being taken for an edit. A file
//! is *torn* if a power cut has left it empty, short or filled with zeros.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git::UncommittedChangeKind;
use sys::fs::{self, OwnedFolder};
use sys::text::list_first_few;
use sys::{DiskDisturbance, Result, durable};

use super::Worktree;
use crate::litter::is_named_as_a_cache;

impl Worktree {
    /// Rebuilds every file that is certainly torn. One that may be an edit stays, for
    /// [`Worktree::require_no_torn_edits`] to report.
    pub(crate) fn repair_after(&mut self, disturbance: Option<DiskDisturbance>) -> Result<()> {
        if disturbance > self.file_state.disturbance {
            self.file_state.disturbance = disturbance;
            self.save_file_state()?;
        }
        if disturbance == Some(DiskDisturbance::PowerCut) {
            self.git.discard_unsynced_isolated_git_dirs()?;
        }
        self.git.recover_interrupted_move()?;
        let torn = self.git.restore_torn_files()?;
        if !torn.is_empty() {
            let names = list_first_few(torn.iter().map(|path| path.to_string_lossy()));
            log::info!("checked out again in {}, since the disk had lost them: {names}", self.folder().display());
        }
        if disturbance == Some(DiskDisturbance::PowerCut)
            && (self.file_state.set_up.is_some() || self.file_state.checking)
        {
            self.delete_what_commands_have_made()?;
        }
        if disturbance.is_some() && self.git.resolve("HEAD")?.is_some() { self.renew_copies() } else { Ok(()) }
    }

    /// Whether the disk may have lost writes since a run last saw all of the worktree's files to be sound.
    pub fn may_be_torn(&self) -> bool {
        self.file_state.disturbance.is_some()
    }

    /// Whether the disk has lost power since a run last saw all of the worktree's files to be sound.
    pub fn follows_a_power_cut(&self) -> bool {
        self.file_state.disturbance == Some(DiskDisturbance::PowerCut)
    }

    /// Fails if a changed file looks torn and nobody has staged it to confirm the change. Call it before a person's
    /// changes are committed.
    pub fn require_no_torn_edits(&self) -> Result<()> {
        if !self.may_be_torn() {
            return Ok(());
        }
        let mut changes = self.changes()?;
        changes.retain(|change| durable::looks_torn(&self.folder().join(&change.path)));
        changes.retain(|change| change.is_tracked() || self.follows_a_power_cut());
        let doubtful = Vec::from_iter(self.unstaged_among(changes)?.into_iter().map(|change| change.path));
        if doubtful.is_empty() {
            return Ok(());
        }
        Err(git::torn_or_emptied_error(self.folder(), &doubtful).hint("to keep it is: git add FILE; or delete it"))
    }

    /// As [`Worktree::require_no_torn_edits`], and then records that the files are sound. From then on, an empty file
    /// is an edit like any other.
    pub fn confirm_sound(&mut self) -> Result<()> {
        self.require_no_torn_edits()?;
        if self.file_state.disturbance.take().is_some() { self.save_file_state() } else { Ok(()) }
    }

    /// Deletes the caches and the empty files that set-up commands and checks have made, so that they are made anew. No
    /// tool notices that a package or an object file has lost its content.
    fn delete_what_commands_have_made(&mut self) -> Result<()> {
        let work = self
            .git
            .changes()?
            .into_iter()
            .filter(|it| self.is_work(it) || it.kind == UncommittedChangeKind::Repository);
        let given = self.file_state.copies.keys().chain(&self.file_state.named).cloned();
        let kept = BTreeSet::from_iter(work.map(|change| change.path).chain(given));
        for path in self.git.untracked_paths()?.iter().filter(|path| !overlaps(path, &kept)) {
            let place = self.folder().join(path);
            if place.is_symlink() {
                continue;
            }
            if place.is_dir() && (is_named_as_a_cache(path) || place.join("pyvenv.cfg").exists()) {
                OwnedFolder(self.folder()).delete(&place)?;
            }
            let mut empty = fs::files_below(&place).filter(|file| file.metadata().is_ok_and(|it| it.len() == 0));
            empty.try_for_each(|file| fs::remove_file(&file))?;
        }
        OwnedFolder(&self.git.git_dirs()?.private).delete(&self.git.private_path(environment::FOLDER)?)?;
        self.forget_set_up()
    }
}

/// Whether `path` lies in one of `others`, or one of them in it.
fn overlaps(path: &Path, others: &BTreeSet<PathBuf>) -> bool {
    let next = others.range(path.to_owned()..).next();
    next.is_some_and(|other| other.starts_with(path)) || path.ancestors().any(|folder| others.contains(folder))
}
