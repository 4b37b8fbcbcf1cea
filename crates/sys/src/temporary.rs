//! Folders in the system's temporary one. Each bears its process's token, so that a dead one's can be deleted.

pub use tempfile::TempDir;

use crate::{IoContext, Result, fs, process};

/// A folder that is deleted when it is dropped, or by whoever takes a lock that this process has died with.
pub fn folder() -> Result<TempDir> {
    TempDir::with_prefix(prefix_of(process::token())).cannot("create", "a temporary folder")
}

/// What cannot be deleted only takes room, and is no reason to stop.
pub(crate) fn delete_those_of(token: &str) {
    let root = std::env::temp_dir();
    let prefix = prefix_of(token);
    for folder in fs::entries(&root).unwrap_or_default().iter().filter(|it| fs::name_of(it).starts_with(&prefix)) {
        let _ = fs::Owned(&root).delete(folder);
    }
}

fn prefix_of(token: &str) -> String {
    format!("lyx-{token}-")
}
