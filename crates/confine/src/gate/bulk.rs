//! The new files that no card names and that are held back for their kind, size or number, whatever they hold.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::Path;

use lazy_regex::regex_is_match;
use sys::Result;

use super::{Candidate, Finding, Gate, Reason, is_a_fixture};

/// The most bytes of one such file.
const SIZE_LIMIT: u64 = 10 << 20;
/// The most bytes of all that one step brings.
const TOTAL_LIMIT: u64 = 50 << 20;
/// The most that one step brings.
const COUNT_LIMIT: u64 = 1000;
const DEPENDENCY_FOLDERS: [&str; 7] =
    ["node_modules", "bower_components", ".pnpm-store", "site-packages", "__pypackages__", ".tox", ".terraform"];
/// The files by which a folder of any name shows that it is an environment or a cache.
const DEPENDENCY_MARKS: [&str; 3] = ["pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"];

/// Files that are held back together or not at all.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Group<'a> {
    NewFolder(&'a Path),
    /// Those of one extension, in a folder that the project has.
    Alike(Option<&'a Path>, Option<&'a OsStr>),
}

impl Gate {
    pub(super) fn bulk_among<'a>(&self, strays: impl Iterator<Item = &'a Candidate<'a>>) -> Result<Vec<Finding>> {
        let strays = Vec::from_iter(strays);
        let new_folders = self.new_folders_of(&strays)?;
        let foreign = BTreeMap::from_iter(new_folders.iter().filter_map(|it| self.foreign_folder(it, &new_folders)));

        let mut held = BTreeMap::new();
        let mut groups = BTreeMap::<Group<'_>, Vec<&Candidate<'_>>>::new();
        for stray in strays {
            let path = stray.path;
            let in_a_foreign_folder = path.ancestors().filter_map(|it| Some((it, *foreign.get(it)?))).last();
            let alone = || self.reason_against(stray).map(|reason| (path, reason));
            if let Some((path, reason)) = in_a_foreign_folder.or_else(alone) {
                held.insert(path, reason);
                continue;
            }
            let new_folder = path.ancestors().filter(|it| new_folders.contains(it)).last();
            let group = new_folder.map_or(Group::Alike(path.parent(), path.extension()), Group::NewFolder);
            groups.entry(group).or_default().push(stray);
        }
        let mut groups = Vec::from_iter(groups);
        held.extend(take_the_excess(&mut groups, COUNT_LIMIT, |_| 1).into_iter().map(|path| (path, Reason::Many)));
        held.extend(take_the_excess(&mut groups, TOTAL_LIMIT, |it| it.size).into_iter().map(|it| (it, Reason::Much)));
        Ok(held.into_iter().map(|(path, reason)| Finding { path: path.to_owned(), reason, is_stray: true }).collect())
    }

    /// The folders around `strays` that the project lacks, and in which no card names anything.
    fn new_folders_of<'a>(&self, strays: &[&Candidate<'a>]) -> Result<BTreeSet<&'a Path>> {
        let folders = strays.iter().flat_map(|it| it.path.ancestors().skip(1)).filter(|it| !it.as_os_str().is_empty());
        let folders = Vec::from_iter(BTreeSet::from_iter(folders));
        let known = self.known_among(&folders)?;
        let holds_named_files =
            |folder: &Path| self.named.range(folder.to_owned()..).next().is_some_and(|it| it.starts_with(folder));
        Ok(folders.into_iter().filter(|it| !known.contains(*it) && !holds_named_files(it)).collect())
    }

    /// The folder that is not the project's own, if `folder` shows that there is one.
    fn foreign_folder<'a>(&self, folder: &'a Path, new_folders: &BTreeSet<&Path>) -> Option<(&'a Path, Reason)> {
        let has = |name: &str| self.checkout.folder().join(folder).join(name).exists();
        if has(".git") {
            return Some((folder, Reason::Checkout));
        }
        // `pip install --target` leaves one beside each package.
        if folder.extension().is_some_and(|it| it == "dist-info") && !is_a_fixture(folder) {
            return Some((
                folder.parent().filter(|it| new_folders.contains(it)).unwrap_or(folder),
                Reason::Dependencies,
            ));
        }
        let holds_dependencies = DEPENDENCY_FOLDERS.iter().any(|name| folder.ends_with(name))
            || folder.ends_with("vendor/bundle")
            || DEPENDENCY_MARKS.iter().any(|mark| has(mark));
        holds_dependencies.then_some((folder, Reason::Dependencies))
    }

    fn reason_against(&self, Candidate { path, size }: &Candidate<'_>) -> Option<Reason> {
        // No secret can be seen in one, and a backup of the worktree has the copied files too.
        let is_an_archive = regex_is_match!(r"\.(zip|7z|tgz|gz|bz2|xz|zst)$", &path.to_string_lossy());
        let may_hold_copies = is_an_archive && !self.copies.is_empty() && !is_a_fixture(path);
        (*size > SIZE_LIMIT).then_some(Reason::Large).or(may_hold_copies.then_some(Reason::Archive))
    }
}

/// Takes out the heaviest groups until the rest weigh no more than `limit`. Gives the paths to hold back.
fn take_the_excess<'a>(
    groups: &mut Vec<(Group<'a>, Vec<&'a Candidate<'a>>)>,
    limit: u64,
    weight: fn(&Candidate<'_>) -> u64,
) -> Vec<&'a Path> {
    let weight_of = |files: &[&Candidate<'_>]| files.iter().map(|file| weight(file)).sum::<u64>();
    groups.sort_by_cached_key(|(_, files)| weight_of(files));
    let mut total: u64 = groups.iter().map(|(_, files)| weight_of(files)).sum();
    let mut paths = Vec::new();
    while total > limit
        && let Some((group, files)) = groups.pop()
    {
        total -= weight_of(&files);
        match group {
            Group::NewFolder(folder) => paths.push(folder),
            Group::Alike(..) => paths.extend(files.iter().map(|file| file.path)),
        }
    }
    paths
}
