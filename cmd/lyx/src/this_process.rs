//! Reading the environment of this process. Every other module and crate is given the environment as a [`Machine`].

use std::path::PathBuf;

use sys::{Error, ErrorCode, Machine, Result};

/// Returns this process's environment. In a debug build, also arms the crash points if the crash suite asks for that.
#[expect(clippy::disallowed_methods, reason = "the one reader of the environment")]
pub fn machine() -> Result<Machine> {
    #[cfg(debug_assertions)]
    if let Some(socket) = std::env::var_os("LYX_CRASH_SUITE") {
        sys::crash::arm(socket.into());
    }
    Machine::of_this_process()
}

/// Returns the path in `LYX_STEP`: the file that describes the step for which this process is the agent.
#[expect(clippy::disallowed_methods, reason = "the one reader of the environment")]
pub fn step_file() -> Result<PathBuf> {
    std::env::var_os("LYX_STEP").map(PathBuf::from).ok_or_else(|| Error::new(ErrorCode::Usage, "LYX_STEP is not set"))
}
