//! GitHub's last answers. A request that names the one it has is free of the rate limit while that holds.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};

pub(crate) struct Cache {
    pub folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Cached {
    pub etag: String,
    pub body: String,
}

impl Stored for Cached {
    const VERSION: u32 = 1;
}

impl Cache {
    pub fn get(&self, path: &str) -> Option<Cached> {
        stored::load(&self.file(path)).ok()?
    }

    /// A failure costs only a request.
    pub fn put(&self, path: &str, cached: &Cached) {
        let _ = stored::save(&self.file(path), cached);
    }

    fn file(&self, path: &str) -> PathBuf {
        self.folder.join(format!("{:.16}.json", sys::text::digest([path])))
    }
}
