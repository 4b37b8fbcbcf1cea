//! The hub's layout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use git::{Branch, CommitId, Depot, Git};
use serde::{Deserialize, Serialize};
use sys::fs::{self, Owned};
use sys::stored::{self, Stored};
use sys::{Code, Error, Lock, Result};

use crate::{Pair, Slug};

pub(crate) const TASK_BRANCHES: &str = "task/";
/// The name of the weft's remote.
pub(crate) const ORIGIN: &str = "origin";

#[derive(Debug, Clone)]
pub struct Hub {
    pub root: PathBuf,
    /// The user's own checkout.
    pub prime: PathBuf,
    /// The checkout whose untracked files and submodules new worktrees are given: the prime, except in a replay.
    pub source: PathBuf,
    pub(crate) marker: Marker,
}

/// `_hub.json`: marks a folder as a hub.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Marker {
    /// By this a hub and its repository know each other after a move.
    pub id: String,
    /// What the prime's weft is named after. It stays when the prime is renamed.
    pub name: String,
    /// Relative, if it lies in the hub.
    pub prime: PathBuf,
    pub is_unwired: bool,
}

impl Stored for Marker {
    const VERSION: u32 = 1;
}

impl Hub {
    pub(crate) fn marker_path(root: &Path) -> PathBuf {
        root.join("_hub.json")
    }

    /// The hub at `root`, if there is one.
    pub(crate) fn at(root: &Path) -> Result<Option<Self>> {
        Ok(stored::load(&Self::marker_path(root))?.map(|marker| Self::marked(root, marker)))
    }

    /// A hub that is yet to be laid out.
    pub(crate) fn new(root: &Path, prime: &Path) -> Self {
        let id = sys::process::unique_name();
        let name = crate::siting::short_name(prime);
        Self::marked(root, Marker { id, name, prime: PathBuf::new(), is_unwired: false }).with_prime(prime)
    }

    pub(crate) fn with_prime(self, prime: &Path) -> Self {
        let prime = prime.strip_prefix(&self.root).unwrap_or(prime).to_owned();
        Self::marked(&self.root, Marker { prime, is_unwired: false, ..self.marker })
    }

    fn marked(root: &Path, marker: Marker) -> Self {
        let prime = root.join(&marker.prime);
        Self { root: root.to_owned(), source: prime.clone(), prime, marker }
    }

    pub fn board_folder(&self) -> PathBuf {
        self.root.join("_board")
    }

    /// What belongs to this machine alone, such as its own settings.
    pub fn local_folder(&self) -> PathBuf {
        self.root.join("_local")
    }

    /// What its tasks have spent on this machine, and the usage limits that they have met.
    pub fn meter_folder(&self) -> PathBuf {
        self.root.join("_meter")
    }

    pub fn prime_weft(&self) -> PathBuf {
        self.weft_of(&self.marker.name)
    }

    /// The pair of this name, which need not exist.
    pub fn pair(&self, slug: &Slug) -> Pair {
        let name = slug.as_str();
        Pair {
            hub: self.clone(),
            slug: slug.clone(),
            warp: self.root.join(name),
            weft: self.weft_of(name),
            scratch: self.scratch_of(name),
        }
    }

    /// A pair that does not exist yet, named after `words`.
    pub fn free_pair(&self, words: &str) -> Result<Pair> {
        self.pair_for(words, |_| Ok(false))
    }

    /// As [`Hub::free_pair`], but an existing pair will do if it is `acceptable`.
    pub fn pair_for(&self, words: &str, acceptable: impl Fn(&Pair) -> Result<bool>) -> Result<Pair> {
        self.pair_among(Slug::candidates(words), acceptable)
    }

    /// As [`Hub::pair_for`], of these names.
    pub fn pair_among(
        &self,
        names: impl Iterator<Item = Slug>,
        acceptable: impl Fn(&Pair) -> Result<bool>,
    ) -> Result<Pair> {
        for pair in names.map(|slug| self.pair(&slug)) {
            if pair.obstacle()?.is_none() || (pair.exists()? && acceptable(&pair)?) {
                return Ok(pair);
            }
        }
        Err(Error::new(Code::SlugTaken, "every name for this task is taken").hint("give --slug NAME"))
    }

    /// The tasks that are here, and those that were last seen on the remote.
    pub fn slugs(&self) -> Result<Vec<Slug>> {
        Ok(self.task_tips()?.into_keys().collect())
    }

    /// As [`Hub::slugs`], each with its weft's last commit, unless the remote was last seen with another, or
    /// with another hub's claim.
    pub fn tips(&self) -> Result<BTreeMap<Slug, Option<CommitId>>> {
        let mut tips = self.task_tips()?;
        for slug in self.claimed_elsewhere()? {
            tips.entry(slug).and_modify(|tip| *tip = None);
        }
        Ok(tips)
    }

    fn task_tips(&self) -> Result<BTreeMap<Slug, Option<CommitId>>> {
        let depot = self.depot()?;
        let tasks = Branch::new(TASK_BRANCHES);
        let ours = depot.references(&tasks.reference())?;
        let theirs = depot.references(&tasks.on_remote(ORIGIN))?;
        let tip = |name: &String| ours.get(name).filter(|ours| theirs.get(name).is_none_or(|it| it == *ours)).cloned();
        Ok(ours.keys().chain(theirs.keys()).filter_map(|name| Some((name.parse().ok()?, tip(name)))).collect())
    }

    /// The pairs that are here.
    pub fn pairs(&self) -> Result<Vec<Pair>> {
        let names = self.depot()?.references(&Branch::new(TASK_BRANCHES).reference())?;
        Ok(names.keys().filter_map(|name| Some(self.pair(&name.parse().ok()?))).collect())
    }

    /// The names that have left some trace in the hub, and are no pairs.
    pub(crate) fn strays(&self) -> Result<Vec<Pair>> {
        let mut names = BTreeSet::new();
        let here = self.pairs()?;
        let folders =
            [("_scratch", ""), ("_portals", ""), ("_launchers", ""), ("_locks", ".disposable"), ("", "-weft")];
        for (folder, ending) in folders {
            let entries = fs::entries(&self.root.join(folder))?;
            names.extend(entries.iter().filter_map(|entry| Some(fs::name_of(entry).strip_suffix(ending)?.to_owned())));
        }
        names.retain(|name| *name != self.marker.name && here.iter().all(|pair| pair.slug.as_str() != name));
        Ok(names.iter().filter_map(|name| Some(self.pair(&name.parse().ok()?))).collect())
    }

    /// Adds the names that `--task` could have had.
    pub fn with_task_hint(&self, error: Error) -> Error {
        match self.slugs().unwrap_or_default().as_slice() {
            [] => error.hint("there are no tasks yet; to start one: lyx run \"WHAT TO DO\""),
            known => error.hint(format!("the tasks are: {}", sys::text::some_of(known.iter().map(Slug::as_str)))),
        }
    }

    pub(crate) fn docks_folder(&self) -> PathBuf {
        self.root.join("_landing")
    }

    /// Moves what no commit can hold out of the way, to where lyx deletes nothing, and gives that place.
    pub(crate) fn shelve(&self, path: &Path) -> Result<String> {
        Ok(self.shelve_all([path.to_owned()])?.concat())
    }

    /// As [`Hub::shelve`], into one folder.
    pub(crate) fn shelve_all(&self, paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<String>> {
        let mut folders = (1u32..).map(|number| self.shelf().join(number.to_string()));
        let folder = folders.find(|folder| !fs::occupied(folder)).unwrap_or_default();
        let shelve = |path: PathBuf| {
            let place =
                folder.join(path.strip_prefix(&self.root).unwrap_or(path.file_name().unwrap_or_default().as_ref()));
            fs::rename(&path, &place)?;
            log::warn!("{} is moved to {}", path.display(), place.display());
            Ok(place.display().to_string())
        };
        paths.into_iter().map(shelve).collect()
    }

    pub(crate) fn shelf(&self) -> PathBuf {
        self.root.join("_rescued")
    }

    pub fn warp(&self) -> Git {
        Git::at(&self.prime)
    }

    pub(crate) fn weft_repository(&self) -> PathBuf {
        self.root.join("_weft.git")
    }

    pub(crate) fn depot(&self) -> Result<Depot> {
        let repository = self.weft_repository();
        if !repository.exists() {
            return Err(
                Error::new(Code::Damaged, format!("{} is missing", repository.display())).hint("lyx fabric reconcile")
            );
        }
        Depot::open(&repository)
    }

    fn weft_of(&self, name: &str) -> PathBuf {
        self.root.join(format!("{name}-weft"))
    }

    pub(crate) fn scratch_of(&self, name: &str) -> PathBuf {
        self.root.join("_scratch").join(name)
    }

    /// A lock file is deleted only by [`Lock::retire`], since a process may be about to lock the old one.
    pub fn locks_folder(&self) -> PathBuf {
        self.root.join("_locks")
    }

    pub(crate) fn lock_path(&self, name: &str) -> PathBuf {
        self.locks_folder().join(format!("{name}.lock"))
    }

    /// Held while worktrees are made or removed, which git cannot do side by side.
    pub(crate) fn lock(&self) -> Result<Lock> {
        let lock = Lock::take(&self.lock_path("_hub"), "another lyx to finish making or removing a worktree")?;
        for marker in if lock.follows_a_death() { fs::entries(&self.locks_folder())? } else { Vec::new() } {
            let name = fs::name_of(&marker);
            let half_made = name.strip_suffix(".disposable").map(|name| name.trim_start_matches('_'));
            half_made.map(|name| self.warp().forget_if_torn(name)).transpose()?;
        }
        Ok(lock)
    }

    /// Clears what a killed process of lyx's has left half written in the user's repository.
    pub fn clear_left_locks(&self) -> Result<()> {
        if Lock::is_left(&self.lock_path("_hub")) {
            self.lock()?;
        }
        self.warp().clear_left_locks()
    }

    /// Notes that `worktree` holds nobody's work: it is half made, or its work is saved and it is half removed.
    pub(crate) fn mark_disposable(&self, worktree: &Path) -> Result<()> {
        fs::write(&self.disposable_marker(worktree), "")
    }

    pub(crate) fn mark_whole(&self, worktree: &Path) -> Result<()> {
        fs::remove_durably(&self.disposable_marker(worktree))
    }

    pub(crate) fn is_disposable(&self, worktree: &Path) -> bool {
        self.disposable_marker(worktree).exists()
    }

    pub(crate) fn is_whole(&self, worktree: &Path) -> bool {
        !self.is_disposable(worktree) && self.warp().owns_worktree(worktree)
    }

    /// Deletes a worktree that is marked disposable.
    pub(crate) fn dispose_of(&self, worktree: &Path) -> Result<()> {
        debug_assert!(self.is_disposable(worktree));
        Owned(&self.root).delete(worktree)?;
        self.warp().forget_worktree(worktree)
    }

    fn disposable_marker(&self, worktree: &Path) -> PathBuf {
        let kind = if worktree.parent() == Some(&self.root) { "" } else { "_" };
        self.root.join("_locks").join(format!("{kind}{}.disposable", fs::name_of(worktree)))
    }
}
