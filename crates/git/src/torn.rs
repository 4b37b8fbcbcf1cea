//! Repairing a checkout after a crash: rebuilding torn files, and undoing an interrupted move to another commit.
//!
//! A file is *torn* if a power cut has left it empty, short or with zeros in place of its content. Git syncs its index,
//! which has the id of each file's content and the time at which that was written. If a file still has exactly that
//! time but other content, nobody has edited it, so its content never reached the disk.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};
use sys::{Error, ErrorCode, Lock, Result, durable, fs};

use crate::output::path;
use crate::{CommitId, Git};

/// The file, in a checkout's git directory, that holds the [`CheckoutMove`] under way.
const MOVE: &str = "lyx-move.json";
/// The lock, in a checkout's git directory, that a process holds while it moves the checkout.
const MOVE_LOCK: &str = "lyx-move";
/// A file that was written this many seconds before the index is taken to have reached the disk.
const WRITE_BACK_SECONDS: i64 = 600;

/// A note that a checkout is being moved from one commit to another. It is on disk during the move, so that an
/// interrupted one can be repaired.
#[derive(Serialize, Deserialize)]
struct CheckoutMove {
    old: CommitId,
    new: CommitId,
    /// The text of the file `HEAD` before the move. Git does not sync a new `HEAD` that names a branch.
    head_file: String,
}

impl Stored for CheckoutMove {
    const VERSION: u32 = 1;
}

/// One file as git's index records it: its path, the id of its content, its modification time and its size.
struct IndexedFile {
    path: PathBuf,
    id: String,
    /// The modification time, as seconds and nanoseconds.
    time: (i64, i64),
    size: u64,
}

impl Git {
    /// Checks out again each file that a power cut has torn, also in submodules. Returns their paths.
    pub fn restore_torn_files(&self) -> Result<Vec<PathBuf>> {
        let index = self.private_path("index")?;
        // The user's own git does not sync the index, so a power cut can leave it empty.
        if index.metadata().is_ok_and(|found| found.len() == 0) {
            fs::remove_file(&index)?;
            self.resolve("HEAD")?.map(|head| self.reset_index(&head)).transpose()?;
        }
        let recent = index.metadata().map_or(0, |found| found.mtime()) - WRITE_BACK_SECONDS;
        let is_suspect = |entry: &IndexedFile| {
            let file = self.folder().join(&entry.path);
            let untouched = file.symlink_metadata().ok().filter(|it| (it.mtime(), it.mtime_nsec()) == entry.time);
            untouched.is_some_and(|found| found.len() < entry.size || entry.time.0 >= recent)
                && durable::may_be_torn_from(&file, entry.size)
        };
        let listing = self.call(["ls-files", "-z", "--stage", "--debug"]).bytes()?;
        let suspects = Vec::from_iter(parse_indexed_files(&listing).filter(is_suspect));
        let mut torn = Vec::new();
        for some in suspects.chunks(256) {
            let ids = self.call(["hash-object", "--"]).args(some.iter().map(|entry| &entry.path)).line()?;
            torn.extend(some.iter().zip(ids.lines()).filter(|(entry, id)| entry.id != *id).map(|it| it.0.path.clone()));
        }
        if !torn.is_empty() {
            // Git skips a file whose size and time match the index, so each is emptied first. It keeps its old time,
            // and so is still recognised as torn if this is interrupted too.
            torn.iter().try_for_each(|path| fs::empty_in_place(&self.folder().join(path)))?;
            self.call(["checkout-index", "--force", "--index", "-z", "--stdin"]).input_paths(&torn).run()?;
        }
        for submodule in self.submodule_folders()? {
            let prefix = submodule.strip_prefix(self.folder()).unwrap_or(&submodule);
            torn.extend(Self::at(&submodule).restore_torn_files()?.iter().map(|path| prefix.join(path)));
        }
        Ok(torn)
    }

    /// Returns those of the tracked `paths` whose files differ from the index.
    pub fn unstaged_among(&self, paths: &[&Path]) -> Result<Vec<PathBuf>> {
        let list = |some: &[&Path]| self.call(["--literal-pathspecs", "ls-files", "-z", "--modified", "--"]).args(some);
        Ok(paths.chunks(256).map(|some| list(some).paths()).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Runs `command`, which moves HEAD and the files to `new`. The move is noted on disk meanwhile, so that
    /// [`Git::recover_interrupted_move`] can repair it after a crash or a power cut.
    pub(crate) fn with_move_recovery(&self, new: &CommitId, command: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(old) = self.resolve("HEAD")? else { return command() };
        let lock = Lock::take_quietly(&self.private_path(MOVE_LOCK)?)?;
        let head = self.private_path("HEAD")?;
        let head_file = fs::read_text(&head)?;
        stored::save(&self.private_path(MOVE)?, &CheckoutMove { old: old.clone(), new: new.clone(), head_file })?;
        let moved = command();
        durable::sync_file(&head)?;
        self.sync_paths(&self.paths_changed(&old, new)?)?;
        fs::remove_durably(&self.private_path(MOVE)?)?;
        lock.release_and_delete().and(moved)
    }

    /// Makes the files agree with HEAD again, if a process has died while it moved this checkout to another commit.
    pub fn recover_interrupted_move(&self) -> Result<()> {
        let marker = self.private_path(MOVE)?;
        let lock = if marker.exists() { Lock::try_take(&self.private_path(MOVE_LOCK)?)? } else { None };
        let Some(lock) = lock else { return Ok(()) };
        if let Some(CheckoutMove { old, new, head_file }) = stored::load(&marker)? {
            let head = self.private_path("HEAD")?;
            durable::looks_torn(&head).then(|| fs::write(&head, head_file)).transpose()?;
            self.restore_torn_files()?;
            if self.head()? == old {
                self.undo_half_move(&old, &new, &old)?;
            }
            self.sync_paths(&self.paths_changed(&old, &new)?)?;
        }
        fs::remove_durably(&marker).and_then(|()| lock.release_and_delete())
    }

    /// Restores from `head` the files that an interrupted move from `old` to `new` has written, wholly or in part. A
    /// file with any other content is a person's edit, and stays.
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
            // Git removes a file and then writes the new one, so a kill leaves the start of the new content, and a
            // power cut may leave zeros in it too.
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

    /// Syncs these files of the checkout to disk.
    pub(crate) fn sync_paths(&self, paths: &[PathBuf]) -> Result<()> {
        durable::sync_files(paths.iter().map(|path| self.folder().join(path)))
    }
}

/// Returns the error that asks the user whether they or a power cut emptied these files of a checkout, since lyx cannot
/// tell.
pub fn torn_or_emptied_error(checkout: &Path, paths: &[impl AsRef<Path>]) -> Error {
    let names = sys::text::list_first_few(paths.iter().map(|path| path.as_ref().to_string_lossy()));
    let message = format!("lyx cannot tell whether you or a power cut has emptied {names}, in {}", checkout.display());
    Error::new(ErrorCode::Waiting, message).hint("to have a file's last content back, in that folder: git restore FILE")
}

/// Parses the output of `git ls-files -z --stage --debug`. Each entry is `MODE ID STAGE<tab>PATH`, a NUL, and five
/// lines of file metadata.
fn parse_indexed_files(listing: &[u8]) -> impl Iterator<Item = IndexedFile> {
    let mut rest = listing;
    let next = move || {
        let (heading, after) = rest.split_at_checked(rest.iter().position(|byte| *byte == 0)?)?;
        let mut lines = after.splitn(6, |byte| *byte == b'\n');
        let facts = Vec::from_iter(lines.by_ref().take(5).map(String::from_utf8_lossy)).join(" ");
        rest = lines.next()?;
        Some(parse_indexed_file(heading, &facts))
    };
    std::iter::from_fn(next).flatten()
}

/// Parses one entry of that output. Returns `None` for a side of a conflict.
fn parse_indexed_file(heading: &[u8], facts: &str) -> Option<IndexedFile> {
    let (start, name) = heading.split_at_checked(heading.iter().position(|byte| *byte == b'\t')?)?;
    let [_, id, "0"] = Vec::from_iter(str::from_utf8(start).ok()?.split(' '))[..] else { return None };
    let fact = |name: &str| facts.split_once(name)?.1.split_whitespace().next();
    let (seconds, nanoseconds) = fact("mtime:")?.split_once(':')?;
    let time = (seconds.parse().ok()?, nanoseconds.parse().ok()?);
    Some(IndexedFile { path: path(name.get(1..)?), id: id.to_owned(), time, size: fact("size:")?.parse().ok()? })
}
