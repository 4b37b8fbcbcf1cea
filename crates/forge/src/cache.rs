//! The last response to each GET request, kept on disk. A request that names the ETag of the kept response does not
//! count against the rate limit while that response is current.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sys::stored::{self, Stored};

/// A folder of HTTP responses, with one file for each path that was requested.
pub(crate) struct ResponseCache {
    pub folder: PathBuf,
}

/// The body of an HTTP response, with the ETag by which the server knows that version of it.
#[derive(Serialize, Deserialize)]
pub(crate) struct CachedResponse {
    pub etag: String,
    pub body: String,
}

impl Stored for CachedResponse {
    const VERSION: u32 = 1;
}

impl ResponseCache {
    /// Returns the response that is kept for `path`, or `None` if there is none or it cannot be read.
    pub fn get(&self, path: &str) -> Option<CachedResponse> {
        stored::load(&self.file(path)).ok()?
    }

    /// Keeps `response` for `path`. A failure to write is ignored, since it costs only a request.
    pub fn put(&self, path: &str, response: &CachedResponse) {
        let _ = stored::save(&self.file(path), response);
    }

    fn file(&self, path: &str) -> PathBuf {
        self.folder.join(format!("{:.16}.json", sys::text::digest([path])))
    }
}
