//! Holding back stray files (new files that no card names) for their kind, size or number, whatever their content.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;

use lazy_regex::regex_is_match;
use sys::Result;

use super::{CandidateFile, CommitGate, GateFinding, HoldBackReason, is_a_fixture};

/// The most bytes of one stray file.
const SIZE_LIMIT: u64 = 10 << 20;
/// The most bytes of all stray files of one step.
const TOTAL_LIMIT: u64 = 50 << 20;
/// The most stray files of one step.
const COUNT_LIMIT: u64 = 1000;
const DEPENDENCY_FOLDERS: [&str; 7] =
    ["node_modules", "bower_components", ".pnpm-store", "site-packages", "__pypackages__", ".tox", ".terraform"];
/// The files by which a folder of any name shows that it is an environment or a cache.
const DEPENDENCY_MARKS: [&str; 3] = ["pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"];

/// A group of stray files that the gate holds back together or not at all, when a step adds too many files or bytes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum StrayFileGroup<'a> {
    /// All files below one folder that the project does not have yet.
    NewFolder(&'a Path),
    /// The files with one extension, in one folder that the project has.
    Alike(Option<&'a Path>, Option<&'a OsStr>),
}

impl CommitGate {
    /// Returns the `strays`, or the folders around them, that must be held back for their kind, size or number.
    pub(super) fn bulk_among<'a>(
        &self,
        strays: impl Iterator<Item = &'a CandidateFile<'a>>,
    ) -> Result<Vec<GateFinding>> {
        let strays = Vec::from_iter(strays);
        let new_folders = self.new_folders_of(&strays)?;
        let foreign = BTreeMap::from_iter(new_folders.iter().filter_map(|it| self.foreign_folder(it, &new_folders)));

        let mut held = BTreeMap::new();
        let mut groups = BTreeMap::<StrayFileGroup<'_>, Vec<&CandidateFile<'_>>>::new();
        for stray in strays {
            let path = stray.path;
            let in_a_foreign_folder = path.ancestors().filter_map(|it| Some((it, *foreign.get(it)?))).last();
            let alone = || self.reason_against(stray).map(|reason| (path, reason));
            if let Some((path, reason)) = in_a_foreign_folder.or_else(alone) {
                held.insert(path, reason);
                continue;
            }
            let new_folder = path.ancestors().filter(|it| new_folders.contains(it)).last();
            let group =
                new_folder.map_or(StrayFileGroup::Alike(path.parent(), path.extension()), StrayFileGroup::NewFolder);
            groups.entry(group).or_default().push(stray);
        }
        let mut groups = Vec::from_iter(groups);
        held.extend(
            take_the_excess(&mut groups, COUNT_LIMIT, |_| 1).into_iter().map(|path| (path, HoldBackReason::Many)),
        );
        held.extend(
            take_the_excess(&mut groups, TOTAL_LIMIT, |it| it.size).into_iter().map(|it| (it, HoldBackReason::Much)),
        );
        Ok(held
            .into_iter()
            .map(|(path, reason)| GateFinding { path: path.to_owned(), reason, is_stray: true })
            .collect())
    }

    /// Returns the folders around `strays` that the project lacks, and in which no card names anything.
    fn new_folders_of<'a>(&self, strays: &[&CandidateFile<'a>]) -> Result<BTreeSet<&'a Path>> {
        let folders = strays.iter().flat_map(|it| it.path.ancestors().skip(1)).filter(|it| !it.as_os_str().is_empty());
        let folders = Vec::from_iter(BTreeSet::from_iter(folders));
        let known = self.known_among(&folders)?;
        let holds_named_files =
            |folder: &Path| self.named_paths.range(folder.to_owned()..).next().is_some_and(|it| it.starts_with(folder));
        Ok(folders.into_iter().filter(|it| !known.contains(*it) && !holds_named_files(it)).collect())
    }

    /// If `folder` shows itself to be another checkout or installed packages, returns the folder to hold back, and why.
    fn foreign_folder<'a>(
        &self,
        folder: &'a Path,
        new_folders: &BTreeSet<&Path>,
    ) -> Option<(&'a Path, HoldBackReason)> {
        let has = |name: &str| self.checkout.folder().join(folder).join(name).exists();
        if has(".git") {
            return Some((folder, HoldBackReason::Checkout));
        }
        // `pip install --target` leaves a `.dist-info` folder beside each package.
        if folder.extension().is_some_and(|it| it == "dist-info") && !is_a_fixture(folder) {
            return Some((
                folder.parent().filter(|it| new_folders.contains(it)).unwrap_or(folder),
                HoldBackReason::Dependencies,
            ));
        }
        let holds_dependencies = DEPENDENCY_FOLDERS.iter().any(|name| folder.ends_with(name))
            || folder.ends_with("vendor/bundle")
            || DEPENDENCY_MARKS.iter().any(|mark| has(mark));
        holds_dependencies.then_some((folder, HoldBackReason::Dependencies))
    }

    /// Returns why a stray file must be held back by itself, if it must.
    fn reason_against(&self, CandidateFile { path, size }: &CandidateFile<'_>) -> Option<HoldBackReason> {
        // An archive cannot be searched for secrets, and a backup of the worktree would hold the copied files too.
        let is_an_archive = regex_is_match!(r"\.(zip|7z|tgz|gz|bz2|xz|zst)$", &path.to_string_lossy());
        let may_hold_copies = is_an_archive && !self.copied_files.is_empty() && !is_a_fixture(path);
        (*size > SIZE_LIMIT).then_some(HoldBackReason::Large).or(may_hold_copies.then_some(HoldBackReason::Archive))
    }
}

/// Removes the heaviest groups until the rest weigh no more than `limit`. Returns the removed groups' paths, to hold
/// back.
fn take_the_excess<'a>(
    groups: &mut Vec<(StrayFileGroup<'a>, Vec<&'a CandidateFile<'a>>)>,
    limit: u64,
    weight: fn(&CandidateFile<'_>) -> u64,
) -> Vec<&'a Path> {
    let weight_of = |files: &[&CandidateFile<'_>]| files.iter().map(|file| weight(file)).sum::<u64>();
    groups.sort_by_cached_key(|(_, files)| weight_of(files));
    let mut total: u64 = groups.iter().map(|(_, files)| weight_of(files)).sum();
    let mut paths = Vec::new();
    while total > limit
        && let Some((group, files)) = groups.pop()
    {
        total -= weight_of(&files);
        match group {
            StrayFileGroup::NewFolder(folder) => paths.push(folder),
            StrayFileGroup::Alike(..) => paths.extend(files.iter().map(|file| file.path)),
        }
    }
    paths
}
