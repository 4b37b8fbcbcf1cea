//! The oldest git that lyx works with.

use sys::{Code, Error, Result};

use crate::Git;

/// `merge-tree --write-tree` came with it.
const OLDEST: [u32; 2] = [2, 38];

impl Git {
    /// What the git program calls itself, unless it is too old.
    pub fn supported_version() -> Result<String> {
        let version = Self::at("/").call(["version"]).line()?;
        if Vec::from_iter(version.split([' ', '.']).flat_map(str::parse::<u32>)) < OLDEST.to_vec() {
            let hint = format!("install git {}.{} or newer", OLDEST[0], OLDEST[1]);
            return Err(Error::new(Code::Git, format!("{version} is too old for lyx")).hint(hint));
        }
        Ok(version)
    }
}
