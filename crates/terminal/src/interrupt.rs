//! The handling of Ctrl-C for a verb that runs agents in the foreground.

use sys::{Interrupt, Result};

/// Catches Ctrl-C from now on, and returns the [`Interrupt`] that reports it. The first press asks for a pause after
/// the current step, the second for a stop at once, and the third exits the process.
pub fn watch_for_ctrl_c() -> Result<Interrupt> {
    Interrupt::watch(|presses| match presses {
        1 => log::warn!("pausing after the current step; Ctrl-C again stops it at once"),
        2 => log::warn!("stopping now"),
        // It is safe to exit without waiting for what is slow to stop, because the next run checks what was left
        // unfinished before it acts.
        _ => crate::output::exit_interrupted(),
    })
}
