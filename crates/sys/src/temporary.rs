//! Temporary folders. Each has its process's token in its name, so that the folders of a dead process can be deleted.

pub use tempfile::TempDir;

use crate::{IoContext, Result, fs, process};

/// Creates a temporary folder. It is deleted when the value is dropped or, if this process dies while it holds a lock,
/// by whoever takes that lock next.
pub fn folder() -> Result<TempDir> {
    TempDir::with_prefix(prefix_of(process::token())).cannot("create", "a temporary folder")
}

/// Deletes the temporary folders of the process with `token`. Errors are ignored, since a leftover only takes space.
pub(crate) fn delete_folders_of(token: &str) {
    let root = std::env::temp_dir();
    let prefix = prefix_of(token);
    for folder in fs::entries(&root).unwrap_or_default().iter().filter(|it| fs::name_of(it).starts_with(&prefix)) {
        let _ = fs::OwnedFolder(&root).delete(folder);
    }
}

fn prefix_of(token: &str) -> String {
    format!("lyx-{token}-")
}
