//! Telling the changes that a program has made in a worktree from those that a person has made since.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sys::clock::Timestamp;
use sys::{durable, fs};

use super::Worktree;

/// The rule for telling which changes in a worktree were made by a program (an agent, a check or a hook), and which by
/// a person after the program ended.
#[derive(Debug, Clone)]
pub enum Authorship {
    /// Every change is the program's, since lyx has just seen it end.
    All,
    /// The program's changes are in these paths, which still have the content that was recorded when it ended at this
    /// time.
    Recorded(BTreeSet<PathBuf>, Timestamp),
    /// The program's changes are those made up to this time, when it was last alive. It was killed, so there is no
    /// record of its files.
    Until(Timestamp),
}

impl Authorship {
    /// Whether `file` has not changed since the program ended. This goes by the file's ctime, which no tool can set.
    pub fn is_unchanged_since_end(&self, file: &Path) -> bool {
        match self {
            Self::All => true,
            Self::Recorded(_, ended) | Self::Until(ended) => fs::status_changed(file) <= Some(*ended),
        }
    }
}

impl Worktree {
    /// Whether the change to `path` is the program's. A file that a power cut has torn counts as the program's too.
    pub(super) fn is_programs_change(&self, authorship: &Authorship, path: &Path) -> bool {
        let file = self.folder().join(path);
        let is_the_programs = match authorship {
            Authorship::Recorded(paths, _) => paths.contains(path),
            other => other.is_unchanged_since_end(&file),
        };
        is_the_programs || (self.follows_a_power_cut() && durable::looks_torn(&file))
    }
}
