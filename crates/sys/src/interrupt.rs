//! Ctrl-C and the other signals that end a process, as values that code can check and wait on.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::{IoContext, Result};

/// A shared counter of Ctrl-C presses, which tells running work to pause (one press) or to stop at once (two).
///
/// Clones share the count. Code can also ask for a pause or a stop without any signal.
#[derive(Debug, Clone, Default)]
pub struct Interrupt(Arc<(Mutex<u32>, Condvar)>);

/// A flag that is set when this process receives SIGHUP, SIGINT or SIGTERM.
///
/// The signal is caught, so that the process can clean up before it exits, for example by restoring the terminal.
#[derive(Debug, Default)]
pub struct TerminationSignal(Arc<AtomicBool>);

impl TerminationSignal {
    /// Catches the three signals from now on.
    pub fn watch() -> Result<Self> {
        let termination = Self::default();
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, termination.0.clone()).cannot("watch", "signals")?;
        }
        Ok(termination)
    }

    /// Whether one of the signals has arrived.
    pub fn was_received(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The outcome of waiting for work that can time out or be interrupted: its result, or why it was cancelled.
#[derive(Debug, PartialEq, Eq)]
pub enum WaitOutcome<T> {
    Finished(T),
    TimedOut,
    /// A stop was asked for, as by a second Ctrl-C.
    Stopped,
}

impl Interrupt {
    /// Catches SIGINT from now on, and tells `on_press` how many there have been.
    pub fn watch(on_press: impl Fn(u32) + Send + 'static) -> Result<Self> {
        let mut signals = Signals::new([SIGINT]).cannot("watch", "signals")?;
        let interrupt = Self::default();
        let counter = interrupt.clone();
        std::thread::spawn(move || signals.forever().for_each(|_| on_press(counter.press())));
        Ok(interrupt)
    }

    /// Asks for a stop at once, as two presses do.
    pub fn stop(&self) {
        while self.press() < 2 {}
    }

    /// Catches SIGINT from now on, and takes the first press for a stop.
    pub fn watch_without_pause() -> Result<Self> {
        let stop = Self::default();
        let on_press = |stop: Self| move |_| stop.stop();
        Self::watch(on_press(stop.clone())).map(|_| stop)
    }

    /// Asks for a pause, as the first press does.
    pub fn pause(&self) {
        if !self.wants_pause() {
            self.press();
        }
    }

    /// Whether a pause or a stop has been asked for.
    pub fn wants_pause(&self) -> bool {
        *self.presses() > 0
    }

    pub fn wants_stop(&self) -> bool {
        *self.presses() > 1
    }

    /// Runs `work` on a thread until it returns, `limit` passes or a stop is asked for. In the last two cases
    /// `cancel` must make it return, and it is awaited.
    pub fn wait<T: Send>(
        &self,
        limit: Option<Duration>,
        work: impl FnOnce() -> T + Send,
        cancel: impl FnOnce(),
    ) -> WaitOutcome<T> {
        let result = Mutex::new(None);
        let slot = || result.lock().unwrap_or_else(PoisonError::into_inner);
        let changed = &self.0.1;
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let value = work();
                // Holding the mutex keeps the wake-up from falling between the waiter's look and its sleep.
                let _presses = self.presses();
                *slot() = Some(value);
                changed.notify_all();
            });
            let pending = |presses: &mut u32| *presses < 2 && slot().is_none();
            let (presses, _) = changed
                .wait_timeout_while(self.presses(), limit.unwrap_or(Duration::MAX), pending)
                .unwrap_or_else(PoisonError::into_inner);
            let stopped = *presses >= 2;
            drop(presses);
            let finished = slot().take();
            finished.map(WaitOutcome::Finished).unwrap_or_else(|| {
                cancel();
                if stopped { WaitOutcome::Stopped } else { WaitOutcome::TimedOut }
            })
        })
    }

    /// Counts one press, wakes all waiters, and returns the new count.
    fn press(&self) -> u32 {
        let mut presses = self.presses();
        *presses += 1;
        self.0.1.notify_all();
        *presses
    }

    fn presses(&self) -> MutexGuard<'_, u32> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> WaitOutcome<T> {
    /// Converts the result of finished work, and leaves the other outcomes as they are.
    pub fn try_map<U>(self, convert: impl FnOnce(T) -> Result<U>) -> Result<WaitOutcome<U>> {
        Ok(match self {
            Self::Finished(value) => WaitOutcome::Finished(convert(value)?),
            Self::TimedOut => WaitOutcome::TimedOut,
            Self::Stopped => WaitOutcome::Stopped,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    fn wait_for_cancel(interrupt: &Interrupt, limit: Option<Duration>) -> WaitOutcome<bool> {
        let (sender, receiver) = mpsc::channel::<()>();
        interrupt.wait(limit, move || receiver.recv().is_ok(), || drop(sender))
    }

    #[test]
    fn only_the_second_press_cuts_a_wait_short() {
        let interrupt = Interrupt::default();
        interrupt.press();
        assert!(interrupt.wants_pause());
        assert_eq!(interrupt.wait(None, || 7, || ()), WaitOutcome::Finished(7));
        assert_eq!(wait_for_cancel(&interrupt, Some(Duration::from_millis(5))), WaitOutcome::TimedOut);
        interrupt.press();
        assert_eq!(wait_for_cancel(&interrupt, None), WaitOutcome::Stopped);
    }
}
