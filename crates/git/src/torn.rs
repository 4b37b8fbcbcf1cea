//! Rebuilding the files of a checkout that a power cut has torn, and undoing a move of it that was cut short.
//!
//! Git syncs its index, which has each file's content and the time at which that was written. A file that still has
//! that very time and another content has been written by nobody, so its content never reached the disk.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Code, Error, Lock, Result, durable, fs};

use crate::runner::path;
use crate::{CommitId, Git};

/// Among a checkout's git files: the [`Move`] that is under way, and the lock that its process holds.
const MOVE: &str = "lyx-move.json";
const MOVE_LOCK: &str = "lyx-move";
/// What was written this long before the index has long been on the disk.
const WRITE_BACK_SECONDS: i64 = 600;

/// A move of a checkout's files from one commit to another.
#[derive(Serialize, Deserialize)]
struct Move {
    old: CommitId,
    new: CommitId,
    /// The text of the file `HEAD` before. Git does not sync a new one that names a branch.
    head_file: String,
}

impl Stored for Move {
    const VERSION: u32 = 1;
}

/// What the index has of a file.
struct Recorded {
    path: PathBuf,
    id: String,
    /// Seconds and nanoseconds.
    time: (i64, i64),
    size: u64,
}

impl Git {
    /// Checks out again each torn file, also in submodules, and gives their paths.
    pub fn restore_torn_files(&self) -> Result<Vec<PathBuf>> {
        let index = self.private_path("index")?;
        // A person's own git does not sync it.
        if index.metadata().is_ok_and(|found| found.len() == 0) {
            fs::remove_file(&index)?;
            self.resolve("HEAD")?.map(|head| self.reset_index(&head)).transpose()?;
        }
        let recent = index.metadata().map_or(0, |found| found.mtime()) - WRITE_BACK_SECONDS;
        let is_suspect = |entry: &Recorded| {
            let file = self.folder().join(&entry.path);
            let untouched = file.symlink_metadata().ok().filter(|it| (it.mtime(), it.mtime_nsec()) == entry.time);
            untouched.is_some_and(|found| found.len() < entry.size || entry.time.0 >= recent)
                && durable::may_be_torn_from(&file, entry.size)
        };
        let listing = self.call(["ls-files", "-z", "--stage", "--debug"]).bytes()?;
        let suspects = Vec::from_iter(recorded_in(&listing).filter(is_suspect));
        let mut torn = Vec::new();
        for some in suspects.chunks(256) {
            let ids = self.call(["hash-object", "--"]).args(some.iter().map(|entry| &entry.path)).line()?;
            torn.extend(some.iter().zip(ids.lines()).filter(|(entry, id)| entry.id != *id).map(|it| it.0.path.clone()));
        }
        if !torn.is_empty() {
            // Git passes over a file whose size and time are right. An empty one with its old time is still known as
            // torn, should this be cut short too.
            torn.iter().try_for_each(|path| fs::empty_in_place(&self.folder().join(path)))?;
            self.call(["checkout-index", "--force", "--index", "-z", "--stdin"]).input_paths(&torn).run()?;
        }
        for submodule in self.submodule_folders()? {
            let prefix = submodule.strip_prefix(self.folder()).unwrap_or(&submodule);
            torn.extend(Self::at(&submodule).restore_torn_files()?.iter().map(|path| prefix.join(path)));
        }
        Ok(torn)
    }

    /// Those of the tracked `paths` whose files differ from the index.
    pub fn unstaged_among(&self, paths: &[&Path]) -> Result<Vec<PathBuf>> {
        let list = |some: &[&Path]| self.call(["--literal-pathspecs", "ls-files", "-z", "--modified", "--"]).args(some);
        Ok(paths.chunks(256).map(|some| list(some).paths()).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Runs `command`, which takes HEAD and the files to `new`, so that a cut leaves no half of that for good.
    pub(crate) fn moving_to(&self, new: &CommitId, command: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(old) = self.resolve("HEAD")? else { return command() };
        let lock = Lock::take_quietly(&self.private_path(MOVE_LOCK)?)?;
        let head = self.private_path("HEAD")?;
        let head_file = fs::read_text(&head)?;
        stored::save(&self.private_path(MOVE)?, &Move { old: old.clone(), new: new.clone(), head_file })?;
        let moved = command();
        durable::sync_file(&head)?;
        self.sync_paths(&self.paths_changed(&old, new)?)?;
        fs::remove_durably(&self.private_path(MOVE)?)?;
        lock.retire().and(moved)
    }

    /// Has the files agree with HEAD again, if a process has died in [`Git::moving_to`].
    pub fn settle_left_move(&self) -> Result<()> {
        let marker = self.private_path(MOVE)?;
        let lock = if marker.exists() { Lock::try_take(&self.private_path(MOVE_LOCK)?)? } else { None };
        let Some(lock) = lock else { return Ok(()) };
        if let Some(Move { old, new, head_file }) = stored::load(&marker)? {
            let head = self.private_path("HEAD")?;
            durable::looks_torn(&head).then(|| fs::write(&head, head_file)).transpose()?;
            self.restore_torn_files()?;
            if self.head()? == old {
                self.undo_half_move(&old, &new, &old)?;
            }
            self.sync_paths(&self.paths_changed(&old, &new)?)?;
        }
        fs::remove_durably(&marker).and_then(|()| lock.retire())
    }

    /// Takes to `head` what a move from `old` to `new` has written. A file that holds anything else is a person's.
    pub fn undo_half_move(&self, old: &CommitId, new: &CommitId, head: &CommitId) -> Result<()> {
        let changed = std::collections::BTreeSet::from_iter(self.paths_changed(old, new)?);
        let mut written = Vec::new();
        for change in self.changes()?.into_iter().filter(|change| changed.contains(&change.path)) {
            let file = self.folder().join(&change.path);
            let target = file.read_link().map(|target| target.into_os_string().into_encoded_bytes());
            let Ok(found) = target.or_else(|_| std::fs::read(&file)) else {
                written.push(change.path);
                continue;
            };
            // Git removes a file and then writes the new one, so a kill leaves a beginning, and a cut zeros too.
            let versions = [self.content_in(new, &change.path)?, self.content_in(head, &change.path)?];
            let is_a_part_of = |version: &Vec<u8>| {
                found.len() <= version.len() && found.iter().zip(version).all(|(is, meant)| is == meant || *is == 0)
            };
            let [moved_to, at_head] = versions;
            if found.is_empty() || moved_to.as_ref().is_some_and(is_a_part_of) || at_head == Some(found) {
                written.push(change.path);
            }
        }
        self.restore(head, &written)
    }

    pub(crate) fn sync_paths(&self, paths: &[PathBuf]) -> Result<()> {
        durable::sync_files(paths.iter().map(|path| self.folder().join(path)))
    }
}

/// The question for a person who alone knows what has happened to these files of a checkout.
pub fn torn_or_emptied(checkout: &Path, paths: &[impl AsRef<Path>]) -> Error {
    let names = sys::text::some_of(paths.iter().map(|path| path.as_ref().to_string_lossy()));
    let message = format!("lyx cannot tell whether you or a power cut has emptied {names}, in {}", checkout.display());
    Error::new(Code::Waiting, message).hint("to have a file's last content back, in that folder: git restore FILE")
}

/// Each entry is `MODE ID STAGE<tab>PATH`, a NUL, and five lines of facts.
fn recorded_in(listing: &[u8]) -> impl Iterator<Item = Recorded> {
    let mut rest = listing;
    let next = move || {
        let (heading, after) = rest.split_at_checked(rest.iter().position(|byte| *byte == 0)?)?;
        let mut lines = after.splitn(6, |byte| *byte == b'\n');
        let facts = Vec::from_iter(lines.by_ref().take(5).map(String::from_utf8_lossy)).join(" ");
        rest = lines.next()?;
        Some(recorded(heading, &facts))
    };
    std::iter::from_fn(next).flatten()
}

/// `None` for a side of a conflict.
fn recorded(heading: &[u8], facts: &str) -> Option<Recorded> {
    let (start, name) = heading.split_at_checked(heading.iter().position(|byte| *byte == b'\t')?)?;
    let [_, id, "0"] = Vec::from_iter(str::from_utf8(start).ok()?.split(' '))[..] else { return None };
    let fact = |name: &str| facts.split_once(name)?.1.split_whitespace().next();
    let (seconds, nanoseconds) = fact("mtime:")?.split_once(':')?;
    let time = (seconds.parse().ok()?, nanoseconds.parse().ok()?);
    Some(Recorded { path: path(name.get(1..)?), id: id.to_owned(), time, size: fact("size:")?.parse().ok()? })
}
