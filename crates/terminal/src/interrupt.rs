//! Ctrl-C, for a verb that runs agents in the foreground.

use sys::{Interrupt, Result};

pub fn watch_for_ctrl_c() -> Result<Interrupt> {
    Interrupt::watch(|presses| match presses {
        1 => log::warn!("pausing after the current step; Ctrl-C again stops it at once"),
        2 => log::warn!("stopping now"),
        // Whatever is slow to stop is safe to leave: the next run looks at the world before it acts.
        _ => crate::output::quit(),
    })
}
