//! File operations: reading with size limits, replacing files atomically, and deleting only inside lyx's own folders.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::clock::Timestamp;
use crate::{Error, ErrorCode, IoContext, Result, crash, platform, text};

/// A set of files in memory: each file's content by its relative path, with `/` between folders.
pub type FilesByPath = BTreeMap<String, Vec<u8>>;

/// The size in bytes of the largest text file that lyx reads, such as a stencil, an intent or an agent's output.
pub const TEXT_LIMIT: u64 = 2 << 20;

/// A disk with fewer free bytes than this counts as full.
const MIN_FREE_SPACE: u64 = 512 << 10;
const TEMPORARY_PREFIX: &str = ".lyx-tmp";

/// Returns the file's bytes, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if is_absence(&error) => Ok(None),
        other => other.map(Some).cannot("read", path),
    }
}

/// Reads a text file that a person may have written, decoding it with [`text::decode`]. Fails if the file is missing,
/// is not text, or is larger than [`TEXT_LIMIT`].
pub fn read_text(path: &Path) -> Result<String> {
    read_text_from(File::open(path).cannot("read", path)?, path)
}

/// As [`read_text`], from any source; `name` is what errors call it.
pub fn read_text_from(source: impl Read, name: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(TEXT_LIMIT + 1).read_to_end(&mut bytes).cannot("read", name)?;
    let refuse =
        |why: &str, hint: &str| Error::new(ErrorCode::BadInput, format!("{} {why}", name.display())).hint(hint);
    if bytes.len() as u64 > TEXT_LIMIT {
        return Err(refuse(&format!("is larger than the limit of {} MiB", TEXT_LIMIT >> 20), "shorten it"));
    }
    text::decode_file(&bytes, name)
}

/// Reads a file in order to find the credentials in it, which a bad byte elsewhere must not hide. Such a byte becomes a
/// replacement character, and only the first [`TEXT_LIMIT`] bytes are read.
pub fn read_text_to_scan(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(TEXT_LIMIT).read_to_end(&mut bytes)).cannot("read", path)?;
    Ok(text::decode_all(&bytes).0)
}

/// Returns at most the last `limit` bytes of a log, from the start of a line. `[…]` marks that the start was cut off.
pub fn read_tail(path: &Path, limit: u64) -> Result<String> {
    let mut file = File::open(path).cannot("read", path)?;
    let skipped = file.metadata().cannot("read", path)?.len().saturating_sub(limit);
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(skipped)).and_then(|_| file.take(limit).read_to_end(&mut bytes)).cannot("read", path)?;
    // A log is a process's output, which may be any bytes, and the cut may split a character.
    let tail = String::from_utf8_lossy(&bytes);
    let tail = tail.trim_end();
    Ok(match skipped {
        0 => tail.to_owned(),
        _ => format!("[…]\n{}", tail.split_once('\n').map_or(tail, |(_, whole_lines)| whole_lines)),
    })
}

/// Replaces `path` so that a crash leaves the old content or the new, never a part.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    crash::around(format_args!("writing {}", path.display()), || {
        write_via(folder_of(path), path, bytes)?;
        sync_name(path)
    })
}

/// Removes a file whose absence says that some work is complete, and syncs the removal. The removal never reaches the
/// disk before that work's own changes to file names.
pub fn remove_durably(path: &Path) -> Result<()> {
    if !occupied(path) {
        return Ok(());
    }
    crash::around(format_args!("removing {}", path.display()), || {
        if !platform::keeps_order(path) {
            platform::sync_file_system(folder_of(path)).cannot("write", folder_of(path))?;
        }
        remove_file(path).and_then(|()| sync_name(path))
    })
}

/// Syncs the folder of `path`, which makes the file's creation, renaming or removal durable.
fn sync_name(path: &Path) -> Result<()> {
    File::open(folder_of(path)).and_then(|folder| folder.sync_all()).cannot("write", path)
}

/// As [`write`], for a file that can be made again if the rename is lost. The temporary file is made in
/// `staging`, so that a crash leaves nothing beside `path`.
pub fn write_via(staging: &Path, path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let file = stage(staging, path, bytes.as_ref())?;
    file.as_file().sync_data().cannot("write", path)?;
    file.persist(path).map(drop).cannot("write", path)
}

/// As [`write_via`], but without any sync, so the file may hold anything after a power cut.
pub fn replace_via(staging: &Path, path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    stage(staging, path, bytes.as_ref())?.persist(path).map(drop).cannot("write", path)
}

/// Overwrites a small file in place with content of the same length. The bytes lie in one sector, so a power cut leaves
/// the old content or the new.
pub fn overwrite(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    File::options().write(true).open(path).and_then(|mut file| file.write_all(bytes.as_ref())).cannot("write", path)
}

/// Writes `bytes` to a temporary file that can then be renamed to `path`.
fn stage(staging: &Path, path: &Path, bytes: &[u8]) -> Result<tempfile::NamedTempFile> {
    make_folder(folder_of(path))?;
    let permissions = fs::Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .permissions(permissions)
        .tempfile_in(on_the_same_device(staging, path))
        .cannot("write", path)?;
    file.write_all(bytes).cannot("write", path).map(|()| file)
}

/// Returns `staging` if a file can be renamed from there to `path`, and otherwise the folder of `path`.
fn on_the_same_device<'a>(staging: &'a Path, path: &'a Path) -> &'a Path {
    let device = |folder: &Path| folder.metadata().map(|found| found.dev()).ok();
    if device(staging) == device(folder_of(path)) { staging } else { folder_of(path) }
}

/// Writes `files` below `folder`, neither atomically nor synced. It is for scratch files that nothing reads after a
/// crash.
pub fn write_files(folder: &Path, files: &FilesByPath) -> Result<()> {
    for (name, bytes) in files {
        let path = folder.join(name);
        make_folder(folder_of(&path))?;
        fs::write(&path, bytes).cannot("write", &path)?;
    }
    Ok(())
}

/// Returns the `files` that lie below `folder`, with their paths made relative to it.
pub fn relative_to(folder: &str, files: FilesByPath) -> FilesByPath {
    let prefix = format!("{folder}/");
    files.into_iter().filter_map(|(path, content)| Some((path.strip_prefix(&prefix)?.to_owned(), content))).collect()
}

/// Makes `link` a symbolic link to `target`, replacing any link or file of that name.
pub fn link(target: &Path, link: &Path) -> Result<()> {
    if is_link_to(link, target) {
        return Ok(());
    }
    crash::around(format_args!("linking {}", link.display()), || {
        make_folder(folder_of(link))?;
        remove_file(link)?;
        std::os::unix::fs::symlink(target, link).cannot("create", link)
    })
}

/// Whether `link` is a symbolic link whose target is exactly `target`.
pub fn is_link_to(link: &Path, target: &Path) -> bool {
    link.read_link().is_ok_and(|found| found == target)
}

/// Copies a file with its permissions, or a link as a link. A crash leaves no part of it at `to`.
pub fn copy_via(staging: &Path, from: &Path, to: &Path) -> Result<()> {
    if let Ok(target) = from.read_link() {
        return link(&target, to);
    }
    make_folder(folder_of(to))?;
    let staging = on_the_same_device(staging, to);
    let copy = tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempfile_in(staging).cannot("write", to)?;
    fs::copy(from, copy.path()).cannot("copy", from)?;
    copy.persist(to).map(drop).cannot("write", to)
}

/// Copies a scratch file and keeps its modification time. Does nothing if `from` is missing.
pub fn copy_with_time(from: &Path, to: &Path) -> Result<()> {
    let Ok(time) = from.metadata().and_then(|found| found.modified()) else { return Ok(()) };
    make_folder(folder_of(to))?;
    fs::copy(from, to).and_then(|_| File::open(to)?.set_modified(time)).cannot("copy", from)
}

/// Moves `from` to `to`, creating the folder of `to` if it is missing.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    make_folder(folder_of(to))?;
    crash::around(format_args!("moving {}", from.display()), || fs::rename(from, to)).cannot("move", from)
}

/// Sets an existing file's access and modification times to the present.
pub fn touch(path: &Path) -> Result<()> {
    let now = rustix::fs::Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW };
    let times = rustix::fs::Timestamps { last_access: now, last_modification: now };
    rustix::fs::utimensat(rustix::fs::CWD, path, &times, rustix::fs::AtFlags::empty()).cannot("touch", path)
}

pub fn make_executable(path: &Path) -> Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).cannot("write", path)
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.permissions().mode() & 0o100 != 0)
}

/// Whether this process may make files in `folder`.
pub fn is_writable(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
}

/// Fails if the disk of `folder` is nearly full, in which case a program's failure there says nothing about the
/// program.
pub fn require_free_space(folder: &Path) -> Result<()> {
    let disk = rustix::fs::statvfs(folder).cannot("read", folder)?;
    let free = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
    // Some network file systems give no size at all.
    let is_full = disk.f_blocks > 0 && free.saturating_mul(disk.f_frsize) < MIN_FREE_SPACE;
    if is_full { Err(rustix::io::Errno::NOSPC).cannot("write in", folder) } else { Ok(()) }
}

/// Creates a folder and its parents, where they are missing.
pub fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).cannot("create", path)
}

/// Removes a file or a link. A missing file is no error.
pub fn remove_file(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if is_absence(&error) => Ok(()),
        other => other.cannot("remove", path),
    }
}

/// Whether `path` is a temporary file of [`write`] or its like, which a crash may have left behind.
pub fn is_temporary(path: &Path) -> bool {
    name_of(path).starts_with(TEMPORARY_PREFIX)
}

/// Whether anything exists at `path`, a dangling link included.
pub fn occupied(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// Returns the modification time of `path`; for a path that is gone, that of the nearest folder that exists.
pub fn modified(path: &Path) -> Option<Timestamp> {
    let metadata = path.ancestors().find_map(|path| path.symlink_metadata().ok())?;
    Timestamp::try_from(metadata.modified().ok()?).ok()
}

/// As [`modified`], but returns the status change time (ctime). No program can set that time, and a rename or a copy
/// updates it too.
pub fn status_changed(path: &Path) -> Option<Timestamp> {
    let metadata = path.ancestors().find_map(|path| path.symlink_metadata().ok())?;
    Timestamp::new(metadata.ctime(), metadata.ctime_nsec().try_into().ok()?).ok()
}

/// Returns the SHA-256 of a file's content or of a link's target; `None` for anything else, or if it cannot be read.
pub fn fingerprint(path: &Path) -> Option<String> {
    if let Ok(target) = path.read_link() {
        return Some(text::sha256(target.as_os_str().as_encoded_bytes()));
    }
    let mut content = std::io::BufReader::with_capacity(1 << 16, path.is_file().then(|| File::open(path).ok())??);
    let mut hasher = Sha256::new();
    while let piece @ [_, ..] = content.fill_buf().ok()? {
        hasher.update(piece);
        let length = piece.len();
        content.consume(length);
    }
    Some(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Truncates a file to zero bytes, and keeps its modification time.
pub fn empty_in_place(path: &Path) -> Result<()> {
    let empty = || {
        let time = path.metadata()?.modified()?;
        File::create(path)?.set_modified(time)
    };
    empty().cannot("write", path)
}

/// Returns the paths in a folder, sorted. A missing folder has none.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.cannot("list", folder)?,
    };
    let mut paths =
        listing.map(|entry| entry.map(|entry| entry.path())).collect::<Result<Vec<_>, _>>().cannot("list", folder)?;
    paths.sort();
    Ok(paths)
}

/// Returns every file below `folder`, without following links. A missing folder has none.
pub fn files_below(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = walkdir::WalkDir::new(folder).into_iter().flatten();
    walk.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

/// Resolves `..` without asking the disk, for a path that may be gone.
pub fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut resolved, component| {
        match component {
            Component::ParentDir => _ = resolved.pop(),
            other => resolved.push(other),
        }
        resolved
    })
}

/// Returns the last component of a path, for messages and keys.
pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_absence(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Lets the owner list and change `top` and each folder below it.
pub fn make_folders_writable(top: &Path) -> std::io::Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
        let entries = fs::read_dir(&folder)?.flatten();
        pending.extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
    }
    Ok(())
}

/// A folder that lyx made, and inside which it may therefore delete recursively.
///
/// lyx deletes folder trees only through this type, so a wrong path or a link cannot make it delete the user's files.
pub struct OwnedFolder<'a>(pub &'a Path);

impl OwnedFolder<'_> {
    /// Deletes `path`, which must lie below the owned folder. A link is removed, never followed.
    #[expect(clippy::disallowed_methods, reason = "the one place that deletes folders")]
    pub fn delete(&self, path: &Path) -> Result<()> {
        let Ok(metadata) = path.symlink_metadata() else { return Ok(()) };
        let named = matches!(path.components().next_back(), Some(Component::Normal(_)));
        let root = self.0.canonicalize().cannot("find", self.0)?;
        if !named || !folder_of(path).canonicalize().cannot("find", path)?.starts_with(&root) {
            let message = format!("refusing to delete {}, which is outside {}", path.display(), root.display());
            return Err(
                Error::new(ErrorCode::Damaged, message).hint("a link in the hub leads out of it; remove that link")
            );
        }
        let delete_folder = || {
            fs::remove_dir_all(path).or_else(|_| {
                // Go's module cache, for one, makes its folders read-only.
                make_folders_writable(path)?;
                fs::remove_dir_all(path)
            })
        };
        let delete = || if metadata.is_dir() { delete_folder() } else { fs::remove_file(path) };
        crash::around(format_args!("removing {}", path.display()), delete).cannot("remove", path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deleting_never_leaves_the_owned_folder() {
        let temp = tempfile::tempdir().unwrap();
        let ours = temp.path().join("ours");
        let theirs = temp.path().join("theirs");
        write(&theirs.join("work/file"), "precious").unwrap();
        make_folder(&ours).unwrap();
        std::os::unix::fs::symlink(&theirs, ours.join("link")).unwrap();

        for path in [ours.join("link/work"), ours.join(".."), ours.join("../theirs"), ours.clone()] {
            assert!(OwnedFolder(&ours).delete(&path).is_err(), "{}", path.display());
        }
        OwnedFolder(&ours).delete(&ours.join("link")).unwrap();
        assert!(!occupied(&ours.join("link")));
        assert_eq!(read_text(&theirs.join("work/file")).unwrap(), "precious");
    }

    #[test]
    fn endless_input_is_refused_at_the_limit() {
        let error = read_text_from(std::io::repeat(b'a'), Path::new("stdin")).unwrap_err();
        assert_eq!(error.message, "stdin is larger than the limit of 2 MiB");
        assert!(read_text_from(std::io::repeat(b'a').take(TEXT_LIMIT), Path::new("stdin")).is_ok());
    }

    #[test]
    fn a_tail_starts_at_a_line_and_survives_bad_bytes() {
        let temp = tempfile::tempdir().unwrap();
        let log = temp.path().join("log");
        write(&log, b"first line\nsecond \xff\nthird\n").unwrap();
        assert_eq!(read_tail(&log, 18).unwrap(), "[…]\nsecond \u{fffd}\nthird");
    }
}
