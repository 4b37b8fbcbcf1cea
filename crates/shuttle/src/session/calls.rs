//! A session's tool calls: which still run, and whether one keeps failing.

use std::collections::HashMap;

/// Failures of one call in a row before the agent is nudged, and again before it is ended.
const REPEATS: u32 = 4;
/// A call that fails before it reaches a hook cannot be nudged.
const REPEATS_UNHEARD: u32 = 20;

#[derive(Default)]
pub(super) struct Calls {
    /// What each unfinished call is, by its id.
    open: HashMap<String, String>,
    failing: String,
    failures: u32,
    /// The count of failures at which the agent was nudged.
    nudged_at: Option<u32>,
}

impl Calls {
    pub fn begin(&mut self, id: String, what: String) {
        self.open.insert(id, what);
    }

    pub fn end(&mut self, id: &str, failed: bool) {
        let Some(what) = self.open.remove(id) else { return };
        if !failed || what != self.failing {
            self.failures = 0;
            self.nudged_at = None;
        }
        self.failing = what;
        self.failures = self.failures + u32::from(failed);
    }

    /// The calls of `tool` that have not ended.
    pub fn running(&self, tool: &str) -> Vec<&str> {
        self.open.values().filter_map(|what| what.strip_prefix(tool)).map(str::trim).collect()
    }

    /// Why the call `what` is refused, if it is time to tell the agent.
    pub fn nudge(&mut self, what: &str) -> Option<String> {
        let is_due = self.failures >= REPEATS
            && self.nudged_at.is_none()
            && what.split(' ').next() == self.failing.split(' ').next();
        is_due.then(|| {
            self.nudged_at = Some(self.failures);
            format!(
                "One call has now failed {} times in a row, and will fail again. Find the cause, or take another way. \
                 If there is none, say so in your outputs.",
                self.failures
            )
        })
    }

    /// Why the agent is to be ended, if it is.
    pub fn rut(&self) -> Option<String> {
        (self.failures >= self.nudged_at.map_or(REPEATS_UNHEARD, |at| at + REPEATS)).then(|| {
            format!(
                "after one call had failed {} times in a row: {}",
                self.failures,
                sys::text::shorten(&self.failing, 300)
            )
        })
    }
}
