//! What lyx's own checks leave behind in a project that does not ignore it: caches, build outputs, an `.env`.
//! Litter stays in place, so that builds are warm, and is not committed unless a card names it or someone stages it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sys::clock::Timestamp;
use sys::stored::{self, Stored};
use sys::{Disturbance, Result, fs};

use crate::SetUp;

/// When a check makes a folder of one of these names, all that ever appears in it is litter too.
const CACHES: &[&str] = &[
    ".gradle",
    ".hypothesis",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".venv",
    "_build",
    "build",
    "coverage",
    "dist",
    "node_modules",
    "target",
    "venv",
];
/// Python makes one beside every module, so it is litter wherever and by whomever.
const BYTECODE: &str = "__pycache__";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Litter {
    caches: BTreeSet<PathBuf>,
    /// Every other file that a check made, with its time when a check last ended.
    files: BTreeMap<PathBuf, Option<Timestamp>>,
    /// Paths that a card names, and that would be litter otherwise.
    wanted: BTreeSet<PathBuf>,
    /// Every path that a card names. Git may ignore one, and it is work all the same.
    #[serde(default)]
    pub named: BTreeSet<PathBuf>,
    /// The untracked files that were copied from the prime, each with its time then. They are never committed.
    pub copies: BTreeMap<PathBuf, Option<Timestamp>>,
    /// The files and folders that an agent has made and that must not be committed, each with the reason.
    #[serde(default)]
    pub held_back: BTreeMap<PathBuf, String>,
    /// Whether the checkout has been given its submodules and copies.
    pub is_provided: bool,
    /// Set while a check runs, so that what a killed one made is not taken for a person's work.
    pub checking: bool,
    #[serde(default)]
    pub set_up: Option<SetUp>,
    /// What has happened to the disk since all files were last seen to be sound.
    #[serde(default)]
    pub disturbance: Option<Disturbance>,
}

pub(crate) fn is_named_as_a_cache(folder: &Path) -> bool {
    CACHES.iter().chain(&[BYTECODE]).any(|name| folder.ends_with(name))
}

impl Stored for Litter {
    const VERSION: u32 = 1;
}

impl Litter {
    pub fn path(scratch: &Path) -> PathBuf {
        scratch.join("litter.json")
    }

    pub fn load(path: &Path) -> Result<Self> {
        Ok(stored::load(path)?.unwrap_or_default())
    }

    pub fn covers(&self, file: &Path) -> bool {
        let is_cached = file.ancestors().any(|folder| self.caches.contains(folder) || folder.ends_with(BYTECODE));
        (is_cached || self.files.contains_key(file)) && !file.ancestors().any(|path| self.wanted.contains(path))
    }

    pub fn holds_back(&self, file: &Path) -> bool {
        file.ancestors().any(|path| self.held_back.contains_key(path))
    }

    /// Takes in an untracked `file` of `worktree`. `new_folders` hold no tracked file.
    pub fn add(&mut self, worktree: &Path, file: &Path, new_folders: &[PathBuf]) {
        let is_cache = |folder: &&Path| {
            CACHES.iter().any(|name| folder.ends_with(name)) && new_folders.iter().any(|new| folder.starts_with(new))
        };
        if let Some(cache) = file.ancestors().skip(1).filter(is_cache).last() {
            self.caches.insert(cache.to_owned());
        } else if file.to_str().is_some() && !file.ancestors().any(|folder| folder.ends_with(BYTECODE)) {
            self.files.insert(file.to_owned(), fs::modified(&worktree.join(file)));
        }
    }

    /// Notes that a card names `path`. Says whether that is new.
    pub fn want(&mut self, path: &Path) -> bool {
        let was_litter = self.covers(path) && self.wanted.insert(path.to_owned());
        self.named.insert(path.to_owned()) || was_litter
    }

    /// Whether someone has written to `file` since a check did.
    pub fn is_edited(&self, worktree: &Path, file: &Path) -> bool {
        self.files.get(file).is_some_and(|time| *time != fs::modified(&worktree.join(file)))
    }

    /// Sorted.
    pub fn paths(&self) -> Vec<String> {
        let paths = self.caches.iter().chain(self.files.keys()).map(|path| path.to_string_lossy().into_owned());
        paths.collect::<BTreeSet<_>>().into_iter().collect()
    }
}
