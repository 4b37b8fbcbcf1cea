//! Mending a worktree whose disk may have lost writes, and keeping what is torn from being taken for an edit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git::{Change, ChangeKind};
use sys::fs::{self, Owned};
use sys::text::some_of;
use sys::{Disturbance, Result, durable};

use super::Worktree;
use crate::litter::is_named_as_a_cache;

impl Worktree {
    /// Rebuilds all that is certainly torn. What may be an edit stays, for [`Worktree::require_no_torn_edits`].
    pub(crate) fn mend_after(&mut self, disturbance: Option<Disturbance>) -> Result<()> {
        if disturbance > self.litter.disturbance {
            self.litter.disturbance = disturbance;
            self.save_litter()?;
        }
        if disturbance == Some(Disturbance::PowerCut) {
            self.git.discard_unsealed_own_gits()?;
        }
        self.git.settle_left_move()?;
        let torn = self.git.restore_torn_files()?;
        if !torn.is_empty() {
            let names = some_of(torn.iter().map(|path| path.to_string_lossy()));
            log::info!("checked out again in {}, since the disk had lost them: {names}", self.folder().display());
        }
        if disturbance == Some(Disturbance::PowerCut) && (self.litter.set_up.is_some() || self.litter.checking) {
            self.delete_what_commands_have_made()?;
        }
        if disturbance.is_some() && self.git.resolve("HEAD")?.is_some() { self.renew_copies() } else { Ok(()) }
    }

    /// Whether its disk may have lost writes since a run last saw all of its files to be sound.
    pub fn may_be_torn(&self) -> bool {
        self.litter.disturbance.is_some()
    }

    /// Whether its disk has lost power since then.
    pub fn follows_a_power_cut(&self) -> bool {
        self.litter.disturbance == Some(Disturbance::PowerCut)
    }

    /// Call before a person's changes are committed. Fails while one of them may be damage, which nobody has staged.
    pub fn require_no_torn_edits(&self) -> Result<()> {
        if !self.may_be_torn() {
            return Ok(());
        }
        let mut changes = self.changes()?;
        changes.retain(|change| durable::looks_torn(&self.folder().join(&change.path)));
        let (tracked, new): (Vec<_>, Vec<_>) = changes.into_iter().partition(Change::is_tracked);
        let mut doubtful = self.git.unstaged_among(&Vec::from_iter(tracked.iter().map(|it| it.path.as_path())))?;
        doubtful.extend(new.into_iter().map(|change| change.path).filter(|_| self.follows_a_power_cut()));
        if doubtful.is_empty() {
            return Ok(());
        }
        Err(git::torn_or_emptied(self.folder(), &doubtful).hint("to keep it as it is: git add FILE; or delete it"))
    }

    /// As [`Worktree::require_no_torn_edits`]. From then on, an empty file is an edit like any other.
    pub fn confirm_sound(&mut self) -> Result<()> {
        self.require_no_torn_edits()?;
        if self.litter.disturbance.take().is_some() { self.save_litter() } else { Ok(()) }
    }

    /// No tool notices that a package or an object file has lost its content, so those are made anew.
    fn delete_what_commands_have_made(&mut self) -> Result<()> {
        let work = self.git.changes()?.into_iter().filter(|it| self.is_work(it) || it.kind == ChangeKind::Repository);
        let given = self.litter.copies.keys().chain(&self.litter.named).cloned();
        let kept = BTreeSet::from_iter(work.map(|change| change.path).chain(given));
        for path in self.git.untracked_paths()?.iter().filter(|path| !overlaps(path, &kept)) {
            let place = self.folder().join(path);
            if place.is_symlink() {
                continue;
            }
            if place.is_dir() && (is_named_as_a_cache(path) || place.join("pyvenv.cfg").exists()) {
                Owned(self.folder()).delete(&place)?;
            }
            let mut empty = fs::files_below(&place).filter(|file| file.metadata().is_ok_and(|it| it.len() == 0));
            empty.try_for_each(|file| fs::remove_file(&file))?;
        }
        Owned(&self.git.location()?.private).delete(&self.git.private_path(environment::FOLDER)?)?;
        self.forget_set_up()
    }
}

/// Whether `path` lies in one of `others`, or one of them in it.
fn overlaps(path: &Path, others: &BTreeSet<PathBuf>) -> bool {
    let next = others.range(path.to_owned()..).next();
    next.is_some_and(|other| other.starts_with(path)) || path.ancestors().any(|folder| others.contains(folder))
}
