//! Protecting the user's uncommitted files while a program works in the user's own checkout.
//!
//! There, the program's `git stash`, `git reset --hard` or `git clean` removes the user's changes too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sys::fs;
use sys::text::list_first_few;
use sys::{IoContext, Result, durable};

use super::IsolatedGitDir;
use crate::{CommitId, Git, UncommittedChange};

/// The folder, beside the git directory, with a copy of each file that was uncommitted at the start.
const COPIES: &str = "uncommitted";
/// The folder, in the checkout's real git directory, for the copies of files whose content is gone from the checkout.
const KEPT: &str = "lyx-kept";
/// The most bytes that are copied. The edits to tracked files come first.
const COPY_LIMIT: u64 = 100 << 20;

impl IsolatedGitDir {
    /// Copies the checkout's edited and untracked files, up to [`COPY_LIMIT`], before the program starts.
    pub(super) fn copy_users_work(&self) -> Result<()> {
        let (edited, untracked): (Vec<_>, Vec<_>) =
            self.checkout.changes()?.into_iter().partition(UncommittedChange::is_tracked);
        let mut room = COPY_LIMIT;
        for UncommittedChange { path, .. } in edited.iter().chain(&untracked) {
            let file = self.checkout.folder().join(path);
            let size = file.symlink_metadata().ok().filter(|found| found.is_file()).map(|found| found.len());
            if let Some(left) = size.and_then(|size| room.checked_sub(size)) {
                room = left;
                // A file that cannot be read is no reason to stop.
                let _ = fs::copy_with_time(&file, &self.folder.join(COPIES).join(path));
            }
        }
        Ok(())
    }

    /// If there are any copies, syncs the whole folder to disk, since its other files are needed to find them.
    pub(super) fn sync_users_work(&self) -> Result<()> {
        if self.folder.join(COPIES).exists() { durable::sync_below(&self.folder) } else { Ok(()) }
    }

    /// Moves into the checkout what would be lost with the isolated directory: pops the program's stashes, and moves
    /// the repositories of the submodules that it has added into their folders.
    pub(super) fn restore_users_checkout(&self) -> Result<()> {
        self.embed_submodules(&self.directory().join("modules"))?;
        if !self.has_stashed() || !self.reset_config_and_locks()? {
            return Ok(());
        }
        let git = self.isolated_git();
        let commit = |name: &str| git.call(["rev-parse", "--quiet", "--verify", name]).optional_line();
        // On the commit that it was made on, a stash applies whole or not at all, and leaves no conflict.
        while commit("refs/stash^")?.is_some_and(|base| commit("HEAD") == Ok(Some(base)))
            && git.call(["stash", "pop", "--quiet", "--index"]).expecting(&[0, 1, 128])?.code == 0
        {}
        Ok(())
    }

    /// Keeps the stashes that could not be popped, and the copies of those files whose uncommitted content is gone.
    /// Call it before the directory is deleted.
    pub(super) fn keep_users_work(&self) -> Result<()> {
        if self.has_stashed() && self.reset_config_and_locks()? {
            self.program_refs()?.stashes.iter().try_for_each(|stash| self.keep_stash(stash))?;
        }
        let copies = self.folder.join(COPIES);
        if !copies.exists() {
            return Ok(());
        }
        let uncommitted = BTreeSet::from_iter(self.checkout.changes()?.into_iter().map(|change| change.path));
        let committed = BTreeSet::from_iter(self.checkout.paths_changed(&self.start.head, &self.checkout.head()?)?);
        let is_gone = |path: &PathBuf| {
            let file = self.checkout.folder().join(path);
            let is_taken_back = !uncommitted.contains(path) && !committed.contains(path);
            !file.is_file() || (is_taken_back && fs::read(&file) != fs::read(&copies.join(path)))
        };
        let paths = fs::files_below(&copies).filter_map(|copy| Some(copy.strip_prefix(&copies).ok()?.to_owned()));
        let gone = Vec::from_iter(paths.filter(is_gone));
        if !gone.is_empty() {
            let kept = self.checkout.private_path(KEPT)?.join(fs::name_of(&self.folder));
            gone.iter().try_for_each(|path| fs::rename(&copies.join(path), &kept.join(path)))?;
            let names = list_first_few(gone.iter().map(|path| path.to_string_lossy()));
            log::warn!(
                "what you had not committed in {names} is gone from the checkout; it is kept in {}",
                kept.display()
            );
        }
        Ok(())
    }

    /// Imports `stash` into the real repository under a rescue ref, and tells the user how to apply it.
    fn keep_stash(&self, stash: &CommitId) -> Result<()> {
        let reference = format!("refs/lyx/rescue/stash/{}", stash.short());
        self.import_objects(stash, &self.incoming(&self.commits_made(stash, &[])?, &[])?)?;
        self.checkout.set_ref(&reference, stash)?;
        log::warn!("changes in your checkout were stashed; to have them back: git stash apply {reference}");
        Ok(())
    }

    /// Moves each repository below `folder` to the place of its submodule's `.git` file.
    fn embed_submodules(&self, folder: &Path) -> Result<()> {
        if folder.is_symlink() || !folder.is_dir() {
            return Ok(());
        }
        if !folder.join("HEAD").is_file() {
            return fs::entries(folder)?.iter().try_for_each(|entry| self.embed_submodules(entry));
        }
        self.embed_submodules(&folder.join("modules"))?;
        let config = || Git::at(self.checkout.folder()).call(["config", "--file"]).args([folder.join("config")]);
        let Some(worktree) = config().args(["core.worktree"]).optional_line()? else { return Ok(()) };
        let dot_git = fs::without_dots(&folder.join(worktree)).join(".git");
        if dot_git.starts_with(self.checkout.folder()) && dot_git.is_file() {
            config().args(["--unset", "core.worktree"]).run()?;
            fs::remove_file(&dot_git)?;
            std::fs::rename(folder, &dot_git).cannot("move", folder)?;
        }
        Ok(())
    }
}
