//! What, in a checkout of the parent, a landing would harm.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use git::{Git, UncommittedChange};
use shed::Stop;
use sys::{Result, fs};

/// Editors take the index's lock for a moment each time that they look at the status.
const INDEX_LOCK_PATIENCE: Duration = Duration::from_secs(3);

/// Why a landing that changes `changed` must wait, if it must.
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
        if start.elapsed() > INDEX_LOCK_PATIENCE {
            let stop = Stop::because(format!("another program holds {}", lock.display()));
            return Ok(Some(stop.hint("let it finish; if no git is running there, delete that file")));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(None)
}
