//! Reading git's config.

use std::collections::BTreeMap;

use sys::Result;

use crate::Git;
use crate::output::split_at_nuls;

impl Git {
    /// Returns the value of `key` in git's config, or `None` if it is not set.
    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        let value = self.call(["config", "--null", "--get", "--", key]).optional_line()?;
        Ok(value.map(|value| value.trim_end_matches('\0').to_owned()))
    }

    /// Returns the settings whose keys match the regular expression `pattern`. `source` holds further options for
    /// `git config`, such as `--file=.gitmodules`.
    pub(crate) fn settings(&self, source: &[&str], pattern: &str) -> Result<BTreeMap<String, String>> {
        let output = self.call(["config", "--null"]).args(source).args(["--get-regexp", pattern]).expecting(&[0, 1])?;
        let entries = split_at_nuls(&output.stdout).map(String::from_utf8_lossy);
        Ok(entries.filter_map(|entry| entry.split_once('\n').map(|(key, value)| (key.into(), value.into()))).collect())
    }
}
