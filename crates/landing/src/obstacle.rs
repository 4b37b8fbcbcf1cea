//! Finding the user's work, in a checkout of the parent, that a landing would harm.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use git::{Git, UncommittedChange};
use shed::Stop;
use sys::{Result, fs};

/// How long a landing waits for the lock on a checkout's index. Editors take that lock for a moment each time that they
/// look at the status.
const INDEX_LOCK_TIMEOUT: Duration = Duration::from_secs(3);

/// Returns why a landing that changes the files `changed` must wait for `checkout`, or `None` if it need not. The
/// obstacles are an operation in progress, an uncommitted change or ignored file in the way, and a locked index.
pub(crate) fn find(checkout: &Git, changed: &[PathBuf]) -> Result<Option<Stop>> {
    let folder = checkout.folder().display();
    if let Some(operation) = checkout.operation_in_progress()? {
        return Ok(Some(
            Stop::because(format!("your {operation} is in progress in {folder}")).hint("finish or abort it"),
        ));
    }

    let files: HashSet<&Path> = changed.iter().map(PathBuf::as_path).collect();
    let files_and_folders: HashSet<&Path> = changed.iter().flat_map(|path| path.ancestors()).collect();
    let mut edits = checkout.changes()?;
    edits.retain(|edit| {
        let overlaps =
            files_and_folders.contains(edit.path.as_path()) || edit.path.ancestors().any(|above| files.contains(above));
        overlaps || edit.is_conflicted()
    });
    if !edits.is_empty() {
        let reason = format!(
            "your uncommitted changes in {folder} overlap the landing: {}",
            UncommittedChange::name_some(&edits)
        );
        return Ok(Some(Stop::because(reason).hint("commit them, or put them away")));
    }

    // Git would overwrite an ignored file without a word.
    let is_in_the_way = |path: &&Path| {
        checkout.folder().join(path).symlink_metadata().is_ok_and(|found| files.contains(path) || !found.is_dir())
    };
    let ignored =
        checkout.files_not_in_index(&files_and_folders.iter().copied().filter(is_in_the_way).collect::<Vec<_>>())?;
    if !ignored.is_empty() {
        let names = sys::text::list_first_few(ignored.iter().map(|path| path.to_string_lossy()));
        return Ok(Some(
            Stop::because(format!("the landing would overwrite ignored files in {folder}: {names}"))
                .hint("move them away"),
        ));
    }

    let lock = checkout.private_path("index.lock")?;
    let start = Instant::now();
    while fs::occupied(&lock) {
        if start.elapsed() > INDEX_LOCK_TIMEOUT {
            let stop = Stop::because(format!("another program holds {}", lock.display()));
            return Ok(Some(stop.hint("let it finish; if no git is running there, delete that file")));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(None)
}
