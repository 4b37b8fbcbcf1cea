//! UNTESTED: this has never been run. Each item is the plain stand-in for its namesake in `linux.rs`.

use std::fs::File;
use std::io;

/// So an orphan is found only by the mark in its environment.
pub const ADOPTS_ORPHANS: bool = false;

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn nameless_file() -> io::Result<File> {
    tempfile::tempfile()
}

pub fn release_code() -> Option<()> {
    None
}
