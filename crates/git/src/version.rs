//! The oldest git that lyx works with.

use sys::{Error, ErrorCode, Result};

use crate::Git;

/// The oldest supported major and minor version, which is the first with `merge-tree --write-tree`.
const OLDEST: [u32; 2] = [2, 38];

impl Git {
    /// Returns the output of `git version`. Fails if that git is too old for lyx.
    pub fn supported_version() -> Result<String> {
        let version = Self::at("/").call(["version"]).line()?;
        if Vec::from_iter(version.split([' ', '.']).flat_map(str::parse::<u32>)) < OLDEST.to_vec() {
            let hint = format!("install git {}.{} or newer", OLDEST[0], OLDEST[1]);
            return Err(Error::new(ErrorCode::Git, format!("{version} is too old for lyx")).hint(hint));
        }
        Ok(version)
    }
}
