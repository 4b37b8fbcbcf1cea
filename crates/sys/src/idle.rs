//! Giving memory back during a long wait.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use crate::platform::release_code;

/// A shorter wait is not worth the faults after it.
const LONG: Duration = Duration::from_secs(2);

/// Once it has lived for long, the process lets go of the code that it has run so far. Most of that is the start's,
/// and what is needed again comes back from the system's cache.
pub struct Idle {
    _alive: Sender<()>,
}

impl Idle {
    pub fn begin() -> Self {
        let (alive, ended) = mpsc::channel();
        std::thread::spawn(move || (ended.recv_timeout(LONG) == Err(RecvTimeoutError::Timeout)).then(release_code));
        Self { _alive: alive }
    }
}
