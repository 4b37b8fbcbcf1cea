//! UNTESTED: this has never been run. Each item is the plain stand-in for its namesake in `linux.rs`.

use std::fs::File;
use std::io;
use std::path::Path;

/// So an orphan is found only by the mark in its environment.
pub const ADOPTS_ORPHANS: bool = false;

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn nameless_file() -> io::Result<File> {
    tempfile::tempfile()
}

/// APFS commits all of its changes to names together.
pub fn keeps_order(_: &Path) -> bool {
    true
}

pub fn sync_file_system(path: &Path) -> io::Result<()> {
    rustix::fs::sync();
    // Only this also empties the drive's own cache.
    File::open(path)?.sync_all()
}

pub fn mount_id(_: &Path) -> String {
    sysinfo::System::boot_time().to_string()
}

pub fn release_code() -> Option<()> {
    None
}
