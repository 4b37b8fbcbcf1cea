//! Spacing out a hub's routine pushes, for a git host that asks for few.
//!
//! GitHub recommends at most six pushes a minute to one repository. Renewing claims gets two of those and pushing
//! between steps two, which leaves two for the pushes that begin, land and release tasks.

use std::path::PathBuf;
use std::time::Duration;

use lazy_regex::regex_is_match;
use sys::{Result, clock, fs};

use super::Remotes;

/// The least time between two renewals of any claims, on average, and between two of a hub's pushes of progress.
const SPACING: Duration = Duration::from_secs(30);
/// How often a claim is renewed in the time for which it holds.
pub(super) const RENEWALS_PER_CLAIM: u32 = 3;

impl Remotes {
    /// Returns how long a claim that is made now is to hold. It grows with the number of live claims where pushes are
    /// spaced out, so that all of them together are renewed no more often.
    pub(super) fn claim_duration(&self) -> Result<Duration> {
        let claims = if self.spaces_pushes() { self.hub.count_live_claims()? } else { 0 };
        Ok(self.timing.claim_duration.max(SPACING * RENEWALS_PER_CLAIM * claims))
    }

    /// Returns whether a task may push its progress now, and if so counts that push. Progress that has to wait goes
    /// with the task's next push.
    pub(super) fn take_turn_to_push(&self) -> Result<bool> {
        if !self.spaces_pushes() {
            return Ok(true);
        }
        let is_recent = |at| (0.0..SPACING.as_secs_f64()).contains(&clock::seconds_between(at, clock::now()));
        if fs::modified(&self.last_push_file()).is_some_and(is_recent) {
            return Ok(false);
        }
        fs::write(&self.last_push_file(), "").map(|()| true)
    }

    fn spaces_pushes(&self) -> bool {
        let mut urls = self.warp.iter().map(|remote| remote.url()).chain([self.url.to_string()]);
        urls.any(|url| regex_is_match!(r"(?i)^([a-z+]+://)?([^/@]*@)?(ssh\.)?github\.com[:/]", &url))
    }

    /// Returns the path of the empty file that was written when the hub last pushed a task's progress.
    fn last_push_file(&self) -> PathBuf {
        self.hub.local_folder().join("last-push")
    }
}
