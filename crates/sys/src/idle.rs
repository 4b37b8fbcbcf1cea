//! Giving memory back during a long wait.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use crate::platform::release_code_pages;

/// How long a wait must last before memory is released. A shorter wait is not worth the page faults that follow.
const RELEASE_DELAY: Duration = Duration::from_secs(2);

/// A timer that shrinks this process's resident memory during a long wait.
///
/// If the value still exists after two seconds, the process releases the pages of its executable code. Most of that
/// code ran only at start-up, and what is needed again comes back from the system's cache. It does nothing on macOS.
pub struct IdleMemoryRelease {
    /// Dropping this sender cancels the timer.
    _alive: Sender<()>,
}

impl IdleMemoryRelease {
    /// Starts the timer. Keep the value for as long as the wait lasts.
    pub fn begin() -> Self {
        let (alive, ended) = mpsc::channel();
        std::thread::spawn(move || {
            (ended.recv_timeout(RELEASE_DELAY) == Err(RecvTimeoutError::Timeout)).then(release_code_pages)
        });
        Self { _alive: alive }
    }
}
