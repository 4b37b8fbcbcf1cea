//! Combining the changes of commit ranges and applying them to another commit, whole files at a time, without a
//! checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sys::Result;

use crate::output::{path, split_at_nuls};
use crate::{CommitId, Git, TreeId};

/// Git's file mode for a submodule.
const SUBMODULE: &str = "160000";
/// The file mode that a raw diff shows for a file that does not exist.
const ABSENT: &str = "000000";

/// A start commit and an end commit, which stand for the changes made between them, as in `from..to`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommitRange {
    pub from: CommitId,
    pub to: CommitId,
}

/// The file changes of one or more commit ranges, taken in order, ready to be applied to another commit.
///
/// A later change of a file replaces an earlier one whole; lines are never merged. [`Git::combine_changes`] makes it,
/// and [`Git::tree_with_changes`] applies it.
#[derive(Default)]
pub struct CombinedChanges {
    /// Each changed path's last mode and object, as `git update-index` takes them.
    entries: BTreeMap<PathBuf, String>,
    /// The paths at which the ranges conflict: a range changes a file without starting from what an earlier range made
    /// of it, or one range makes a file where another makes a folder.
    pub overlaps: BTreeSet<PathBuf>,
}

impl CombinedChanges {
    /// Returns the paths of the submodules that the changes add or move.
    pub fn submodules(&self) -> impl Iterator<Item = &PathBuf> {
        self.entries.iter().filter(|(_, entry)| entry.starts_with(SUBMODULE)).map(|(path, _)| path)
    }

    /// Adds the change of one file. `facts` is its line of a raw diff: the old and new mode, then the old and new id.
    fn add(&mut self, facts: &str, path: PathBuf) {
        let [old_mode, new_mode, old, new, ..] = Vec::from_iter(facts.trim_start_matches(':').split(' '))[..] else {
            return;
        };
        let earlier = self.entries.insert(path.clone(), format!("{new_mode} {new}"));
        if earlier.is_some_and(|earlier| earlier != format!("{old_mode} {old}")) {
            self.overlaps.insert(path);
        }
    }

    /// Adds to `overlaps` each path that one range makes a file and another a folder.
    fn add_file_folder_overlaps(&mut self) {
        let exists = |entry: &String| !entry.starts_with(ABSENT);
        let files = self.entries.iter().filter(|(_, entry)| exists(entry));
        let folders = files.flat_map(|(file, _)| file.ancestors().skip(1));
        self.overlaps.extend(folders.filter(|folder| self.entries.get(*folder).is_some_and(exists)).map(PathBuf::from));
    }
}

impl Git {
    /// Combines the file changes of `ranges`, in their order.
    pub fn combine_changes(&self, ranges: &[CommitRange]) -> Result<CombinedChanges> {
        let lines =
            ranges.iter().filter(|range| range.from != range.to).map(|range| format!("{} {}\n", range.to, range.from));
        let options = ["--stdin", "--no-commit-id", "--no-renames", "--no-abbrev"];
        let output =
            self.call(["diff-tree", "-r", "-z", "--raw"]).args(options).input(String::from_iter(lines)).bytes()?;
        let mut changes = CombinedChanges::default();
        let mut items = split_at_nuls(&output);
        while let Some((facts, file)) = items.next().zip(items.next()) {
            changes.add(&String::from_utf8_lossy(facts), path(file));
        }
        changes.add_file_folder_overlaps();
        Ok(changes)
    }

    /// Writes and returns the tree of `onto`, with the files of `changes` in place of its own.
    pub fn tree_with_changes(&self, onto: &CommitId, changes: &CombinedChanges) -> Result<TreeId> {
        let folder = sys::temporary::folder()?;
        let index = || [("GIT_INDEX_FILE", folder.path().join("index"))];
        let index_line =
            |(file, entry): (&PathBuf, &String)| [entry.as_bytes(), b"\t", file.as_os_str().as_bytes(), b"\0"].concat();
        let entries = Vec::from_iter(changes.entries.iter().flat_map(index_line));
        self.call(["read-tree", &onto.0]).envs(index()).run()?;
        self.call(["update-index", "-z", "--index-info"]).envs(index()).input(entries).run()?;
        self.call(["write-tree"]).envs(index()).line().map(TreeId)
    }

    /// Returns the messages of the commits in `range`, oldest first, following first parents only.
    pub fn messages_in(&self, range: &CommitRange) -> Result<String> {
        let list = self.call(["rev-list", "--reverse", "--first-parent", "--no-commit-header", "--format=%B"]);
        list.args([format!("{}..{}", range.from, range.to)]).line().map(|messages| messages + "\n")
    }
}
