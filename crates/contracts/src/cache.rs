//! This machine's cache between verifications. All of it can be deleted at any time.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sys::{Result, clock, fs};

/// Part of every entry's name, so that a lyx which makes keys in another way finds nothing.
const VERSION: &str = "1";
const DAY: f64 = 24.0 * 3600.0;
const KEPT_DAYS: f64 = 30.0;

/// A folder of JSON files in which this machine remembers things between verifications of contracts, such as passes and
/// outlines of source files. An entry is named by a list of strings.
#[derive(Debug, Clone)]
pub(crate) struct VerificationCache {
    pub folder: PathBuf,
    /// If false, writes are silently dropped.
    pub is_writable: bool,
}

impl VerificationCache {
    /// Returns the entry `name`, or `None` if it is missing or cannot be read as a `T`.
    pub fn get<T: DeserializeOwned>(&self, name: &[&str]) -> Option<T> {
        serde_json::from_slice(&fs::read(&self.file(name)).ok()??).ok()
    }

    pub fn put(&self, name: &[&str], value: &impl Serialize) -> Result<()> {
        if !self.is_writable {
            return Ok(());
        }
        fs::make_folder(&self.folder)?;
        fs::replace_via(&self.folder, &self.file(name), serde_json::json!(value).to_string())
    }

    /// Deletes the entries that are over a month old. It looks at most once a day.
    pub fn prune(&self) -> Result<()> {
        let is_older = |file: &PathBuf, days: f64| {
            fs::modified(file).is_none_or(|at| clock::seconds_between(at, clock::now()) > days * DAY)
        };
        if !self.is_writable || !is_older(&self.file(&["pruned"]), 1.0) {
            return Ok(());
        }
        fs::entries(&self.folder)?
            .iter()
            .filter(|file| is_older(file, KEPT_DAYS))
            .try_for_each(|file| fs::remove_file(file))?;
        self.put(&["pruned"], &true)
    }

    fn file(&self, name: &[&str]) -> PathBuf {
        self.folder.join(sys::text::digest([VERSION].iter().chain(name)))
    }
}
