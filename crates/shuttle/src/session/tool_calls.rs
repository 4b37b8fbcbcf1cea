//! A session's tool calls: which still run, and whether one keeps failing.

use std::collections::HashMap;

/// How often one call may fail in a row before the agent is nudged, and again before it is ended.
const REPEATS: u32 = 4;
/// How often one call may fail in a row if the agent cannot be nudged, because the call fails before it reaches a hook.
const REPEATS_WITHOUT_NUDGE: u32 = 20;

/// A tracker of a session's tool calls, which knows the ones that still run and notices one that keeps failing.
///
/// A call's *signature* is its tool's name, a space, and its input, so a repeated call has the same signature.
#[derive(Default)]
pub(super) struct ToolCalls {
    /// The signature of each unfinished call, by the call's id.
    open: HashMap<String, String>,
    /// The signature of the call that ended last.
    failing: String,
    /// How often that call has failed in a row.
    failures: u32,
    /// The count of failures at which the agent was nudged.
    nudged_at: Option<u32>,
}

impl ToolCalls {
    pub fn begin(&mut self, id: String, signature: String) {
        self.open.insert(id, signature);
    }

    pub fn end(&mut self, id: &str, failed: bool) {
        let Some(signature) = self.open.remove(id) else { return };
        if !failed || signature != self.failing {
            self.failures = 0;
            self.nudged_at = None;
        }
        self.failing = signature;
        self.failures += u32::from(failed);
    }

    /// Returns the inputs of the calls of `tool` that have not ended.
    pub fn running(&self, tool: &str) -> Vec<&str> {
        self.open
            .values()
            .filter_map(|signature| signature.strip_prefix(tool)?.strip_prefix(' '))
            .map(str::trim)
            .collect()
    }

    /// Returns the reason to refuse the call with this `signature`, if it is time to tell the agent that it keeps
    /// failing.
    pub fn nudge(&mut self, signature: &str) -> Option<String> {
        let is_due = self.failures >= REPEATS
            && self.nudged_at.is_none()
            && signature.split(' ').next() == self.failing.split(' ').next();
        is_due.then(|| {
            self.nudged_at = Some(self.failures);
            format!(
                "One call has now failed {} times in a row, and will fail again. Find the cause, or take another way. \
                 If there is none, say so in your outputs.",
                self.failures
            )
        })
    }

    /// Returns why the agent is to be ended, if one call has failed too often.
    pub fn reason_to_end(&self) -> Option<String> {
        (self.failures >= self.nudged_at.map_or(REPEATS_WITHOUT_NUDGE, |at| at + REPEATS)).then(|| {
            format!(
                "after one call had failed {} times in a row: {}",
                self.failures,
                sys::text::shorten(&self.failing, 300)
            )
        })
    }
}
