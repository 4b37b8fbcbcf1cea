//! Putting changes onto another commit, whole files at a time, without a checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sys::Result;

use crate::runner::{path, records};
use crate::{CommitId, Git, TreeId};

const SUBMODULE: &str = "160000";
const ABSENT: &str = "000000";

/// What changes between two commits.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub from: CommitId,
    pub to: CommitId,
}

/// The changes of several spans, one after the other.
#[derive(Default)]
pub struct Graft {
    /// Each changed path's last mode and object, as `git update-index` takes them.
    entries: BTreeMap<PathBuf, String>,
    /// The paths that a span changes without having seen what an earlier one made of them.
    pub overlaps: BTreeSet<PathBuf>,
}

impl Graft {
    /// The submodules that it adds or moves.
    pub fn submodules(&self) -> impl Iterator<Item = &PathBuf> {
        self.entries.iter().filter(|(_, entry)| entry.starts_with(SUBMODULE)).map(|(path, _)| path)
    }

    fn add(&mut self, facts: &str, path: PathBuf) {
        let [old_mode, new_mode, old, new, ..] = Vec::from_iter(facts.trim_start_matches(':').split(' '))[..] else {
            return;
        };
        let earlier = self.entries.insert(path.clone(), format!("{new_mode} {new}"));
        if earlier.is_some_and(|earlier| earlier != format!("{old_mode} {old}")) {
            self.overlaps.insert(path);
        }
    }

    /// One span may make a file where another makes a folder.
    fn notice_files_in_the_way(&mut self) {
        let exists = |entry: &String| !entry.starts_with(ABSENT);
        let files = self.entries.iter().filter(|(_, entry)| exists(entry));
        let folders = files.flat_map(|(file, _)| file.ancestors().skip(1));
        self.overlaps.extend(folders.filter(|folder| self.entries.get(*folder).is_some_and(exists)).map(PathBuf::from));
    }
}

impl Git {
    pub fn graft_of(&self, spans: &[Span]) -> Result<Graft> {
        let lines = spans.iter().filter(|span| span.from != span.to).map(|span| format!("{} {}\n", span.to, span.from));
        let options = ["--stdin", "--no-commit-id", "--no-renames", "--no-abbrev"];
        let output =
            self.call(["diff-tree", "-r", "-z", "--raw"]).args(options).input(String::from_iter(lines)).bytes()?;
        let mut graft = Graft::default();
        let mut records = records(&output);
        while let Some((facts, file)) = records.next().zip(records.next()) {
            graft.add(&String::from_utf8_lossy(facts), path(file));
        }
        graft.notice_files_in_the_way();
        Ok(graft)
    }

    /// The tree of `onto`, with the files of `graft` in place of its own.
    pub fn grafted(&self, onto: &CommitId, graft: &Graft) -> Result<TreeId> {
        let folder = sys::temporary::folder()?;
        let index = || [("GIT_INDEX_FILE", folder.path().join("index"))];
        let record =
            |(file, entry): (&PathBuf, &String)| [entry.as_bytes(), b"\t", file.as_os_str().as_bytes(), b"\0"].concat();
        let entries = Vec::from_iter(graft.entries.iter().flat_map(record));
        self.call(["read-tree", &onto.0]).envs(index()).run()?;
        self.call(["update-index", "-z", "--index-info"]).envs(index()).input(entries).run()?;
        self.call(["write-tree"]).envs(index()).line().map(TreeId)
    }

    /// The messages of the commits that `span` adds, oldest first.
    pub fn messages_in(&self, span: &Span) -> Result<String> {
        let list = self.call(["rev-list", "--reverse", "--first-parent", "--no-commit-header", "--format=%B"]);
        list.args([format!("{}..{}", span.from, span.to)]).line().map(|messages| messages + "\n")
    }
}
