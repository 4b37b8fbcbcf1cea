//! Telling the changes that a program has made in a worktree from those that a person has made since.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sys::clock::Timestamp;
use sys::{durable, fs};

use super::Worktree;

/// Which of a worktree's changes are a program's.
#[derive(Debug, Clone)]
pub enum Authorship {
    /// All, since lyx has seen it end.
    All,
    /// Those of these paths, which have the content that was recorded when it ended at this time.
    Recorded(BTreeSet<PathBuf>, Timestamp),
    /// Those that were made until it was last alive. It was killed, so there is no record.
    Until(Timestamp),
}

impl Authorship {
    /// Whether `file` has not changed since the program ended. No tool can set the time that this goes by.
    pub fn is_in_time(&self, file: &Path) -> bool {
        match self {
            Self::All => true,
            Self::Recorded(_, ended) | Self::Until(ended) => fs::changed(file) <= Some(*ended),
        }
    }
}

impl Worktree {
    /// A file that a power cut has torn counts as the program's too.
    pub(super) fn is_by(&self, authorship: &Authorship, path: &Path) -> bool {
        let file = self.folder().join(path);
        let is_the_programs = match authorship {
            Authorship::Recorded(paths, _) => paths.contains(path),
            other => other.is_in_time(&file),
        };
        is_the_programs || (self.follows_a_power_cut() && durable::looks_torn(&file))
    }
}
