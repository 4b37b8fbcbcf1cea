//! Telling the user from the agent of a step, for the verbs that only the user may give.

use std::path::Path;

use fabric::Hub;
use sys::{Error, ErrorCode, Machine, Result};

/// Refuses an agent of this hub, which has no say in what a change owes. That stops an accident, not an attack.
pub fn require_operator(machine: &Machine, hub: &Hub) -> Result<()> {
    if !machine.variable("LYX_STEP").is_some_and(|step| Path::new(step).starts_with(&hub.root)) {
        return Ok(());
    }
    Err(not_for_agents())
}

pub fn not_for_agents() -> Error {
    Error::new(ErrorCode::NotAllowed, "only the user may do this, and not the agent of a step")
        .hint("say in your report what you need")
}
