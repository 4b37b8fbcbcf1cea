//! Keeping the agent of a step from running the commands that only the user may run.

use std::path::Path;

use fabric::Hub;
use sys::{Error, ErrorCode, Machine, Result};

/// Fails if this process was started by an agent of this hub, since an agent has no say in a change's obligations. The
/// test is an environment variable, so it stops an accident and not an attack.
pub fn require_operator(machine: &Machine, hub: &Hub) -> Result<()> {
    if !machine.variable("LYX_STEP").is_some_and(|step| Path::new(step).starts_with(&hub.root)) {
        return Ok(());
    }
    Err(not_for_agents_error())
}

/// Returns the error that an agent gets for a command that only the user may run.
pub fn not_for_agents_error() -> Error {
    Error::new(ErrorCode::NotAllowed, "only the user may do this, and not the agent of a step")
        .hint("say in your report what you need")
}
