//! A git directory of its own, for a program that lyx does not trust.
//!
//! It has copies of the checkout's refs, index and config, and borrows the repository's objects. So git feels normal in
//! it, and nothing done there reaches the user's refs, stash, config or hooks. lyx's own [`Git`] always works on the
//! real directory.
//!
//! `make` fills it, with the settings of `config`. `redirect` leads the program to it. Afterwards `settle` decides which
//! commit is the work, `incoming` lists what that would bring in, and `take_back` brings it in. `users_work` is for a
//! program in the user's own checkout.

mod config;
mod incoming;
mod lfs;
mod make;
mod redirect;
mod settle;
mod take_back;
mod users_work;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sys::fs::{self, Owned};
use sys::stored::{self, Stored};
use sys::{Lock, Result, durable};

pub use self::incoming::{Incoming, IncomingFile};
pub use self::redirect::Redirect;
pub use self::take_back::{Leftover, Receiver, TakenBack};
use crate::commit::MERGE_FILES;
use crate::{Branch, CommitId, Git};

/// The folder, among a checkout's own git files, that has a folder for each [`OwnGit`].
const FOLDER: &str = "lyx-git";
/// In that, the git directory itself. The files beside it are lyx's, and the program need not write them.
const DIRECTORY: &str = "git";
/// In the git directory, the copy of the user's global config.
const GLOBAL_CONFIG: &str = "global.config";
const START: &str = "start.json";
const LOCK: &str = "lock";
/// The file, among a checkout's own git files, with the paths that `git add --all` is to pass over.
const EXCLUDED: &str = "lyx-exclude";
/// Exists once all of it is durable.
const SEAL: &str = "sealed";

/// One such directory. It is in use for as long as this value lives, and stays on disk until it is taken back.
pub struct OwnGit {
    checkout: Git,
    folder: PathBuf,
    start: Start,
    _lock: Lock,
}

/// `start.json`: how the checkout stood. It is written last and deleted first, so only a whole directory has it.
#[derive(Serialize, Deserialize)]
struct Start {
    head: CommitId,
    branch: Option<Branch>,
    redirect: Redirect,
    /// Whether the checkout is to follow the program's commits and index.
    may_commit: bool,
}

impl Stored for Start {
    const VERSION: u32 = 1;
}

/// The real git directory for which `directory` stands in, if it is an [`OwnGit`].
pub(crate) fn stood_in_for(directory: &Path) -> Option<&Path> {
    let all = directory.parent()?.parent()?;
    all.parent().filter(|_| directory.ends_with(DIRECTORY) && all.ends_with(FOLDER))
}

impl Git {
    /// Those that programs have left in this checkout and that nobody uses any more, the oldest first.
    pub fn left_own_gits(&self) -> Result<Vec<OwnGit>> {
        let all = self.private_path(FOLDER)?;
        let mut left = Vec::new();
        for folder in fs::entries(&all)? {
            let Some(lock) = Lock::try_take(&folder.join(LOCK))? else { continue };
            match stored::load(&folder.join(START)) {
                Ok(Some(start)) => left.push(OwnGit { checkout: self.clone(), folder, start, _lock: lock }),
                _ => {
                    redirect::lead_back(self, &folder)?;
                    Owned(&all).delete(&folder)?;
                }
            }
        }
        left.iter().try_for_each(OwnGit::switch_back).map(|()| left)
    }

    /// Whether a live program has one of this checkout's.
    pub fn has_a_program_at_work(&self) -> Result<bool> {
        Ok(fs::entries(&self.private_path(FOLDER)?)?.iter().any(|folder| Lock::is_held(&folder.join(LOCK))))
    }

    /// Call after a power cut, which may have torn any file of one that was in use.
    pub fn discard_unsealed_own_gits(&self) -> Result<()> {
        self.left_own_gits()?.into_iter().filter(|own| !own.folder.join(SEAL).exists()).try_for_each(OwnGit::discard)
    }

    /// Has `git add --all` pass over these paths in each later [`OwnGit`] of this checkout.
    pub fn exclude_in_own_gits<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Result<()> {
        let escape = |letter| if r"\*?[ ".contains(letter) { format!("\\{letter}") } else { String::from(letter) };
        let names = paths.into_iter().filter_map(Path::to_str).filter(|name| !name.contains('\n'));
        let rules = String::from_iter(names.map(|name| format!("/{}\n", String::from_iter(name.chars().map(escape)))));
        let file = self.private_path(EXCLUDED)?;
        if rules.is_empty() { fs::remove_file(&file) } else { fs::replace_via(&self.location()?.private, &file, rules) }
    }
}

impl OwnGit {
    pub fn directory(&self) -> PathBuf {
        self.folder.join(DIRECTORY)
    }

    /// The folders that git writes to in the program's hands.
    pub fn written(&self) -> Vec<PathBuf> {
        let modules = self.directory().join("modules");
        [self.directory()].into_iter().chain(modules.read_link()).collect()
    }

    /// Call once its program has ended, to leave it for [`Git::left_own_gits`]. What was done in it is made durable.
    pub fn leave(self) -> Result<()> {
        self.switch_back()?;
        let is_as_it_was =
            |name: &str, copy: &str| fs::read(&self.directory().join(name)) == fs::read(&self.original(copy));
        let is_untouched = self.has_untouched_refs()?
            && [("HEAD", "HEAD"), ("index", "index"), ("info/exclude", "exclude")]
                .iter()
                .all(|(it, copy)| is_as_it_was(it, copy));
        // Only the one who takes it back can tell the user what has become of their own work.
        if self.start.redirect == Redirect::Wrapper {
            return Ok(());
        }
        if is_untouched {
            return self.discard();
        }
        durable::sync_below(&self.folder)?;
        fs::write(&self.folder.join(SEAL), "")
    }

    /// Deletes it, with whatever was committed in it.
    pub fn discard(self) -> Result<()> {
        self.switch_back()?;
        if self.start.redirect == Redirect::Wrapper {
            self.keep_users_work()?;
        }
        fs::remove_file(&self.folder.join(START))?;
        let all = self.folder.parent().unwrap_or(&self.folder);
        Owned(all).delete(&self.folder)?;
        if self.start.redirect == Redirect::Wrapper {
            // Another may be in use.
            let _ = std::fs::remove_dir(all);
        }
        Ok(())
    }

    /// Git on the program's directory. Call it only once that has lyx's config again.
    fn inside(&self) -> Git {
        let git = Git::at(self.checkout.folder()).without_hooks();
        git.with_variable("GIT_DIR", self.directory()).with_variable("GIT_WORK_TREE", self.checkout.folder())
    }

    /// Git on the real directory, which can read the program's objects too.
    fn with_its_objects(&self) -> Git {
        // In quotes, a colon in the path does not end it.
        let objects = self.directory().join("objects").to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        self.checkout.with_variable("GIT_ALTERNATE_OBJECT_DIRECTORIES", format!("\"{objects}\""))
    }

    /// lyx's copy of one of the directory's files, as that was at the start.
    fn original(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }
}
