//! A worktree whose state follows from one commit, so that nothing left over can pass a check there.

use std::collections::{BTreeMap, BTreeSet};

use std::path::{Path, PathBuf};

use git::{CommitId, Git, TreeId};
use serde::{Deserialize, Serialize};
use sys::fs::{self, OwnedFolder};
use sys::stored::{self, Stored};
use sys::{Lock, Result};

use crate::Hub;

/// The names of the folders into which package managers install. A Python environment is known by its `pyvenv.cfg`
/// instead.
const PACKAGE_FOLDERS: [&str; 5] = ["node_modules", "vendor", "deps", "Pods", ".yarn"];
/// The caches that JavaScript's tools write at the top of a package folder as they run.
const SCRATCH_FOLDERS: [&str; 3] = [".cache", ".vite", ".vite-temp"];
/// The folder that Python writes beside the modules that it loads. In an installed package it stays valid, so it does
/// not count as a change.
const BYTECODE: &str = "__pycache__";
/// The files by which the top of cargo's build folder is recognised.
const CARGOS_MARKS: [&str; 2] = [".rustc_info.json", "CACHEDIR.TAG"];
/// What cargo keeps in the folder of one profile in order to build again quickly.
const CARGOS_CACHE: [&str; 5] = [".cargo-lock", ".fingerprint", "build", "deps", "incremental"];

/// A locked worktree in which checks run on just the files of one commit, so that nothing which an agent has left
/// behind can make them pass. No agent works in it, and nobody else uses it for as long as this value lives.
pub struct CleanCheckout {
    pub(super) hub: Hub,
    pub(super) git: Git,
    pub(super) _lock: Lock,
}

/// A note of what the project's set-up command last made in a clean checkout, so that installed packages can be used
/// again. It is `lyx-set-up.json` among the worktree's git files, and can be deleted.
#[derive(Default, Serialize, Deserialize)]
struct CleanCheckoutSetUp {
    /// The tree that the command ran on. `None` once some of what it made may have been deleted.
    tree: Option<TreeId>,
    /// A hash of the command and of the lock files.
    dependencies: String,
    /// Every untracked path that was there after the command.
    made: BTreeSet<PathBuf>,
    /// The paths of `made` that hold installed packages, each with a hash of its listing.
    packages: BTreeMap<PathBuf, String>,
}

impl Stored for CleanCheckoutSetUp {
    const VERSION: u32 = 1;
}

impl CleanCheckout {
    pub fn git(&self) -> &Git {
        &self.git
    }

    /// Resets the checkout to `commit`. Beside that commit's files it leaves only the copies from the user's checkout,
    /// cargo's cache, and the packages that were installed for the same `dependencies` and have not changed since.
    ///
    /// `dependencies` is a hash of the set-up command and the lock files, and `folder` is the task's working folder.
    pub fn start_from(&self, commit: &CommitId, dependencies: &str, folder: &Path) -> Result<()> {
        let mut earlier = self.last_set_up()?;
        if earlier.tree.take().is_some() {
            self.save(&earlier)?;
        }
        self.check_out(commit, |path| {
            let listing = earlier.packages.get(path).filter(|_| earlier.dependencies == dependencies);
            let Some(listing) = listing else { return Ok(false) };
            SCRATCH_FOLDERS.iter().try_for_each(|name| self.delete(&self.git.folder().join(path).join(name)))?;
            Ok(*listing == self.listing_of(path))
        })?;
        OwnedFolder(&self.git.git_dirs()?.private).delete(&self.git.private_path(environment::FOLDER)?)?;
        self.hub.copy_into_clean_checkout(&self.git, folder)
    }

    /// Records that the set-up for `dependencies` has passed, on the commit of the last [`CleanCheckout::start_from`].
    pub fn note_set_up(&self, dependencies: &str) -> Result<()> {
        let made = BTreeSet::from_iter(self.git.untracked_paths()?);
        let holds_packages = |path: &&PathBuf| {
            let folder = self.git.folder().join(path);
            let is_named_so = PACKAGE_FOLDERS.iter().any(|name| path.ends_with(name));
            !folder.is_symlink() && (is_named_so || folder.join("pyvenv.cfg").exists())
        };
        let packages = made.iter().filter(holds_packages).map(|path| (path.clone(), self.listing_of(path))).collect();
        let tree = Some(self.git.tree_of(&self.git.head()?)?);
        self.save(&CleanCheckoutSetUp { tree, dependencies: dependencies.to_owned(), made, packages })
    }

    /// Checks out `commit`, and deletes the untracked paths that have appeared since the set-up. Returns `false`, and
    /// does nothing, unless the last set-up was for the files of `commit` and for these `dependencies`.
    pub fn return_to(&self, commit: &CommitId, dependencies: &str) -> Result<bool> {
        let earlier = self.last_set_up()?;
        let is_the_same = earlier.tree == Some(self.git.tree_of(commit)?) && earlier.dependencies == dependencies;
        if is_the_same {
            self.check_out(commit, |path| Ok(earlier.made.contains(path)))?;
        }
        Ok(is_the_same)
    }

    /// Checks out `commit`, and deletes each untracked path but cargo's cache and those that `is_kept` accepts.
    fn check_out(&self, commit: &CommitId, is_kept: impl Fn(&Path) -> Result<bool>) -> Result<()> {
        self.git.detach_and_delete_branch(commit)?;
        self.git.reset_hard(commit)?;
        self.git.update_submodules(&self.hub.source_checkout, git::ChangedSubmodulePolicy::Discard)?;
        for path in self.git.untracked_paths()? {
            let full_path = self.git.folder().join(&path);
            if is_kept(&path)? {
                continue;
            }
            // A profile's folder lies in the build folder, or in that of a platform.
            let may_be_cargos = CARGOS_MARKS.iter().any(|name| full_path.join(name).exists());
            if !may_be_cargos || !self.keep_only_cargos_cache(&full_path, 2)? {
                self.delete(&full_path)?;
            }
        }
        Ok(())
    }

    /// Returns whether `folder` holds cargo's cache, up to `depth` folders down, and if so deletes all else in it.
    /// Cargo knows when its own files are stale, but not that a program which it has built no longer exists.
    fn keep_only_cargos_cache(&self, folder: &Path, depth: u32) -> Result<bool> {
        if folder.is_symlink() || !folder.is_dir() {
            return Ok(false);
        }
        let is_a_profile = folder.join(".cargo-lock").exists();
        let mut others = Vec::new();
        let mut holds_a_cache = is_a_profile;
        for entry in fs::entries(folder)? {
            let is_cache = match is_a_profile {
                true => CARGOS_CACHE.iter().any(|name| entry.ends_with(name)),
                false => depth > 0 && self.keep_only_cargos_cache(&entry, depth - 1)?,
            };
            holds_a_cache |= is_cache;
            others.extend((!is_cache && !CARGOS_MARKS.iter().any(|name| entry.ends_with(name))).then_some(entry));
        }
        if holds_a_cache {
            others.iter().try_for_each(|entry| self.delete(entry))?;
        }
        Ok(holds_a_cache)
    }

    /// Returns a hash of the names, sizes and times of the files in a folder of packages.
    fn listing_of(&self, packages: &Path) -> String {
        let walk = walkdir::WalkDir::new(self.git.folder().join(packages)).follow_root_links(false).sort_by_file_name();
        let is_scratch = |entry: &walkdir::DirEntry| {
            entry.file_name() == BYTECODE
                || (entry.depth() == 1 && SCRATCH_FOLDERS.iter().any(|it| entry.file_name() == *it))
        };
        let entries = walk.into_iter().filter_entry(|entry| !is_scratch(entry));
        sys::text::digest(entries.flatten().filter(|entry| !entry.file_type().is_dir()).map(|entry| {
            let facts = entry.metadata().ok().map(|found| (found.len(), found.modified().ok()));
            format!("{:?} {facts:?}", entry.path())
        }))
    }

    fn delete(&self, path: &Path) -> Result<()> {
        OwnedFolder(self.git.folder()).delete(path)
    }

    fn last_set_up(&self) -> Result<CleanCheckoutSetUp> {
        Ok(stored::load(&self.set_up_path()?).ok().flatten().unwrap_or_default())
    }

    fn save(&self, set_up: &CleanCheckoutSetUp) -> Result<()> {
        fs::replace_via(&self.git.git_dirs()?.private, &self.set_up_path()?, stored::encode(set_up)?)
    }

    fn set_up_path(&self) -> Result<PathBuf> {
        self.git.private_path("lyx-set-up.json")
    }
}
