//! Reading git's config.

use std::collections::BTreeMap;

use sys::Result;

use crate::Git;
use crate::runner::records;

impl Git {
    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        let value = self.call(["config", "--null", "--get", "--", key]).optional_line()?;
        Ok(value.map(|value| value.trim_end_matches('\0').to_owned()))
    }

    /// The settings whose keys match `pattern`. `source` may name a file to read them from.
    pub(crate) fn settings(&self, source: &[&str], pattern: &str) -> Result<BTreeMap<String, String>> {
        let output = self.call(["config", "--null"]).args(source).args(["--get-regexp", pattern]).expecting(&[0, 1])?;
        let entries = records(&output.stdout).map(String::from_utf8_lossy);
        Ok(entries.filter_map(|entry| entry.split_once('\n').map(|(key, value)| (key.into(), value.into()))).collect())
    }
}
