//! A separate git directory for each program that lyx does not trust, such as an agent.
//!
//! The directory has copies of the checkout's refs, index and config, and borrows the repository's objects. So git
//! works as usual in it, and nothing done there reaches the user's refs, stash, config or hooks. lyx's own [`Git`]
//! always works on the real directory. To *take back* the directory is to import the program's commits and index into
//! the real one, and then delete it.
//!
//! - `make` fills the directory, with the settings from `config`.
//! - `redirect` makes the program's git use it.
//! - Afterwards, `find_work` decides which commit is the program's work, `incoming` and `lfs` list what that would add
//!   to the repository, and `take_back` imports it.
//! - `users_work` protects uncommitted files when the program runs in the user's own checkout.

mod config;
mod find_work;
mod incoming;
mod lfs;
mod make;
mod redirect;
mod take_back;
mod users_work;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sys::fs::{self, OwnedFolder};
use sys::stored::{self, Stored};
use sys::{Lock, Result, durable};

pub use self::incoming::{IncomingChanges, IncomingFile};
pub use self::redirect::GitRedirect;
pub use self::take_back::{ImportPolicy, LeftoverCommits, TakeBackOutcome};
use crate::commit::MERGE_FILES;
use crate::git_dirs::{ISOLATED_FOLDER, ISOLATED_GIT_DIR};
use crate::{Branch, CommitId, Git};

/// The copy of the user's global config, inside the isolated git directory.
const GLOBAL_CONFIG: &str = "global.config";
/// The file, beside the isolated git directory, that holds the [`InitialCheckoutState`].
const START: &str = "start.json";
/// The lock, beside the isolated git directory, that is held while the directory is in use.
const LOCK: &str = "lock";
/// The file, in a checkout's real git directory, with the paths that a program's `git add --all` is to skip.
const EXCLUDED: &str = "lyx-exclude";
/// The marker file, beside the isolated git directory, that exists once all of the directory is synced to disk.
const SYNCED_MARKER: &str = "sealed";

/// A temporary git directory that an untrusted program, such as an agent, uses in place of a checkout's real one, so
/// that its git commands cannot change the user's repository.
///
/// It is locked as in use for as long as this value lives, and stays on disk until it is taken back or discarded.
pub struct IsolatedGitDir {
    /// The checkout, with its real git directory.
    checkout: Git,
    /// The folder that holds the git directory, and lyx's files about it.
    folder: PathBuf,
    start: InitialCheckoutState,
    _lock: Lock,
}

/// The state of a checkout when an [`IsolatedGitDir`] was made for it, and the options that it was made with.
///
/// It is stored as `start.json`, which is written last and deleted first, so only a complete directory has that file.
#[derive(Serialize, Deserialize)]
struct InitialCheckoutState {
    head: CommitId,
    /// `None` for a detached HEAD.
    branch: Option<Branch>,
    redirect: GitRedirect,
    /// Whether the program's commits and index are to become the checkout's when the directory is taken back.
    may_commit: bool,
}

impl Stored for InitialCheckoutState {
    const VERSION: u32 = 1;
}

impl Git {
    /// Returns the isolated git directories of this checkout that no program uses any more, the oldest first, each
    /// deactivated. Incomplete ones are deleted.
    pub fn unused_isolated_git_dirs(&self) -> Result<Vec<IsolatedGitDir>> {
        let all = self.private_path(ISOLATED_FOLDER)?;
        let mut left = Vec::new();
        for folder in fs::entries(&all)? {
            let Some(lock) = Lock::try_take(&folder.join(LOCK))? else { continue };
            match stored::load(&folder.join(START)) {
                Ok(Some(start)) => left.push(IsolatedGitDir { checkout: self.clone(), folder, start, _lock: lock }),
                _ => {
                    redirect::restore_dot_git_file(self, &folder)?;
                    OwnedFolder(&all).delete(&folder)?;
                }
            }
        }
        left.iter().try_for_each(IsolatedGitDir::deactivate).map(|()| left)
    }

    /// Returns whether a live process holds one of this checkout's isolated git directories.
    pub fn has_isolated_git_dir_in_use(&self) -> Result<bool> {
        Ok(fs::entries(&self.private_path(ISOLATED_FOLDER)?)?.iter().any(|folder| Lock::is_held(&folder.join(LOCK))))
    }

    /// Deletes the unused isolated git directories that were never synced to disk. Call it after a power cut, which may
    /// have torn any file of a directory that was in use.
    pub fn discard_unsynced_isolated_git_dirs(&self) -> Result<()> {
        self.unused_isolated_git_dirs()?
            .into_iter()
            .filter(|isolated| !isolated.folder.join(SYNCED_MARKER).exists())
            .try_for_each(IsolatedGitDir::discard)
    }

    /// Makes `git add --all` skip these paths in each later [`IsolatedGitDir`] of this checkout. They replace the paths
    /// of an earlier call.
    pub fn exclude_in_isolated_git_dirs<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        let escape = |letter| if r"\*?[ ".contains(letter) { format!("\\{letter}") } else { String::from(letter) };
        let names = paths.into_iter().filter_map(Path::to_str).filter(|name| !name.contains('\n'));
        let rules = String::from_iter(names.map(|name| format!("/{}\n", String::from_iter(name.chars().map(escape)))));
        let file = self.private_path(EXCLUDED)?;
        if rules.is_empty() { fs::remove_file(&file) } else { fs::replace_via(&self.git_dirs()?.private, &file, rules) }
    }
}

impl IsolatedGitDir {
    /// Returns the path of the git directory that the program uses.
    pub fn directory(&self) -> PathBuf {
        self.folder.join(ISOLATED_GIT_DIR)
    }

    /// Returns the folders that the program's git must be able to write: this directory, and that of the submodules'
    /// repositories.
    pub fn writable_folders(&self) -> Vec<PathBuf> {
        let modules = self.directory().join("modules");
        [self.directory()].into_iter().chain(modules.read_link()).collect()
    }

    /// Deactivates the directory once its program has ended, and leaves it for [`Git::unused_isolated_git_dirs`].
    ///
    /// What the program did in it is synced to disk, and a directory in which it did nothing is deleted. Neither
    /// happens with [`GitRedirect::Wrapper`].
    pub fn keep_for_take_back(self) -> Result<()> {
        self.deactivate()?;
        let is_as_it_was =
            |name: &str, copy: &str| fs::read(&self.directory().join(name)) == fs::read(&self.original(copy));
        let is_untouched = self.has_untouched_refs()?
            && [("HEAD", "HEAD"), ("index", "index"), ("info/exclude", "exclude")]
                .iter()
                .all(|(it, copy)| is_as_it_was(it, copy));
        // The directory stays even if it is untouched: only the process that takes it back can tell the user what has
        // become of their uncommitted work.
        if self.start.redirect == GitRedirect::Wrapper {
            return Ok(());
        }
        if is_untouched {
            return self.discard();
        }
        durable::sync_below(&self.folder)?;
        fs::write(&self.folder.join(SYNCED_MARKER), "")
    }

    /// Deletes the directory, with whatever was committed in it.
    pub fn discard(self) -> Result<()> {
        self.deactivate()?;
        if self.start.redirect == GitRedirect::Wrapper {
            self.keep_users_work()?;
        }
        fs::remove_file(&self.folder.join(START))?;
        let all = self.folder.parent().unwrap_or(&self.folder);
        OwnedFolder(all).delete(&self.folder)?;
        if self.start.redirect == GitRedirect::Wrapper {
            // This fails, harmlessly, if the folder still holds another isolated directory.
            let _ = std::fs::remove_dir(all);
        }
        Ok(())
    }

    /// Returns a `Git` that works on the isolated directory. Call it only after `reset_config_and_locks`, since the
    /// program may have changed the config.
    fn isolated_git(&self) -> Git {
        let git = Git::at(self.checkout.folder()).without_hooks();
        git.with_variable("GIT_DIR", self.directory()).with_variable("GIT_WORK_TREE", self.checkout.folder())
    }

    /// Returns a `Git` that works on the real directory, and can read the program's objects too.
    fn git_with_program_objects(&self) -> Git {
        // In quotes, a colon in the path does not end it.
        let objects = self.directory().join("objects").to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        self.checkout.with_variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", format!("\"{objects}\""))
    }

    /// Returns the path of lyx's copy of one of the directory's files, as that was before the program started.
    fn original(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }
}
