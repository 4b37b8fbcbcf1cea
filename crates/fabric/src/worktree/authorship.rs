//! Telling the changes that a program has made in a worktree from those that a person has made since.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use git::UncommittedChange;
use sys::clock::Timestamp;
use sys::text::list_first_few;
use sys::{Error, ErrorCode, Lease, Result, durable, fs};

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
    /// The program's changes are those made up to this time, when it was last alive. It was killed, so its files
    /// were not listed.
    Until(Timestamp),
    /// The program's files were not listed, and their times say nothing, as after a restore from a backup. No
    /// change counts as the program's, but a person must confirm each: see [`Worktree::require_known_authors`].
    Unknown,
}

impl Authorship {
    /// Returns the rule for a program that has left nothing but its `lease`. Without a lease it never started.
    pub fn by_lease(lease: &Path) -> Self {
        match Lease::has_comparable_times(lease) {
            true => Self::Until(Lease::ended_at(lease).unwrap_or(Timestamp::UNIX_EPOCH)),
            false => Self::Unknown,
        }
    }

    /// Whether `file` has not changed since the program ended. This goes by the file's ctime, which no tool can set.
    pub fn is_unchanged_since_end(&self, file: &Path) -> bool {
        match self {
            Self::All => true,
            Self::Unknown => false,
            Self::Recorded(_, ended) | Self::Until(ended) => fs::status_changed(file) <= Some(*ended),
        }
    }
}

impl Worktree {
    /// Fails if a change may be a person's or else the stray one of a `program` that was killed, unless the person has
    /// staged it.
    pub fn require_known_authors(&self, authorship: &Authorship, program: &str) -> Result<()> {
        if !matches!(authorship, Authorship::Unknown) {
            return Ok(());
        }
        let doubtful = self.unstaged_among(self.changes()?)?;
        if doubtful.is_empty() {
            return Ok(());
        }
        let names = list_first_few(doubtful.iter().map(|change| change.path.to_string_lossy()));
        let folder = self.folder().display();
        let message =
            format!("lyx cannot tell whether you or {program} that was cut off has changed {names}, in {folder}");
        Err(Error::new(ErrorCode::Waiting, message)
            .hint("to keep a change, in that folder: git add FILE")
            .hint("to drop one: git restore FILE; or delete a new file"))
    }

    /// Returns those of `changes` that are not staged as they are.
    pub(super) fn unstaged_among(&self, mut changes: Vec<UncommittedChange>) -> Result<Vec<UncommittedChange>> {
        let tracked = changes.iter().filter(|change| change.is_tracked()).map(|change| change.path.as_path());
        let unstaged = BTreeSet::from_iter(self.git.unstaged_among(&Vec::from_iter(tracked))?);
        changes.retain(|change| !change.is_tracked() || unstaged.contains(&change.path));
        Ok(changes)
    }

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
