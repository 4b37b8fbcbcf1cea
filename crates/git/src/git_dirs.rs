//! Finding a checkout's git directories by reading files, without starting git.

use std::path::{Path, PathBuf};

use sys::{IoContext, Result, fs};

use crate::output::path;

/// The file, in a worktree's admin directory, that marks the worktree as lyx's.
pub(crate) const LYX_WORKTREE: &str = "lyx-worktree";
/// The folder, in a checkout's real git directory, that has a folder for each [`crate::IsolatedGitDir`].
pub(crate) const ISOLATED_FOLDER: &str = "lyx-git";
/// The git directory itself, inside such a folder. The files beside it are lyx's, and the program need not write them.
pub(crate) const ISOLATED_GIT_DIR: &str = "git";

/// The paths of a checkout's two git directories: its own, and the one that all worktrees of the repository share. They
/// are the same folder for a main checkout. Both are read from disk, as gitrepository-layout(5) describes.
#[derive(Debug, Clone)]
pub struct GitDirs {
    /// The directory with the files of this checkout alone, such as HEAD and the index.
    pub private: PathBuf,
    /// The directory with the files that all checkouts share, such as objects, branches and the config.
    pub common: PathBuf,
}

impl GitDirs {
    /// Returns the git directories of the checkout at `folder`, or `None` if that is not the top of a checkout. They
    /// are the real ones, even while `.git` points to an [`crate::IsolatedGitDir`].
    pub fn of(folder: &Path) -> Option<Self> {
        let named = git_dir_named_by(folder)?;
        let private = real_git_dir_of(&named).map_or(named.clone(), Path::to_owned);
        let common = match std::fs::read(private.join("commondir")) {
            Ok(pointer) => private.join(path(pointer.trim_ascii_end())),
            Err(_) => private.clone(),
        };
        Some(Self { common: common.canonicalize().unwrap_or(common), private })
    }

    /// As [`GitDirs::of`], but fails if `folder` is not the top of a checkout.
    pub(crate) fn require(folder: &Path) -> Result<Self> {
        Self::of(folder).ok_or(std::io::ErrorKind::NotFound).cannot("find the git files of", folder)
    }
}

/// Returns the git directory that `.git` in `folder` is, or points to. That may be an [`crate::IsolatedGitDir`].
pub(crate) fn git_dir_named_by(folder: &Path) -> Option<PathBuf> {
    let dot_git = folder.join(".git");
    match std::fs::read(&dot_git) {
        Ok(pointer) => Some(folder.join(path(pointer.strip_prefix(b"gitdir: ")?.trim_ascii_end()))),
        Err(_) => dot_git.join("HEAD").exists().then_some(dot_git),
    }
}

/// Returns the checkout's real git directory, if `directory` is the path of an [`crate::IsolatedGitDir`].
pub(crate) fn real_git_dir_of(directory: &Path) -> Option<&Path> {
    let all = directory.parent()?.parent()?;
    all.parent().filter(|_| directory.ends_with(ISOLATED_GIT_DIR) && all.ends_with(ISOLATED_FOLDER))
}

/// Returns the folder of the worktree that `admin_dir` points to.
pub(crate) fn folder_in(admin_dir: &Path) -> Result<Option<PathBuf>> {
    let pointer = fs::read(&admin_dir.join("gitdir"))?.filter(|pointer| !pointer.trim_ascii().is_empty());
    Ok(pointer.map(|pointer| fs::without_dots(&admin_dir.join(path(pointer.trim_ascii_end())).join(".."))))
}
