use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::{IoContext, Result};

/// Counts presses of Ctrl-C: the first asks for a pause, the second for a stop at once.
#[derive(Debug, Clone, Default)]
pub struct Interrupt(Arc<(Mutex<u32>, Condvar)>);

/// A signal to end, caught so that a terminal can be put back as it was.
#[derive(Debug, Default)]
pub struct Dismissal(Arc<AtomicBool>);

impl Dismissal {
    pub fn watch() -> Result<Self> {
        let dismissal = Self::default();
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, dismissal.0.clone()).cannot("watch", "signals")?;
        }
        Ok(dismissal)
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// How a wait ended.
#[derive(Debug, PartialEq, Eq)]
pub enum Waited<T> {
    Finished(T),
    TimedOut,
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

    /// One for which the first press is a stop.
    pub fn at_once() -> Result<Self> {
        let stop = Self::default();
        let on_press = |stop: Self| move |_| stop.stop();
        Self::watch(on_press(stop.clone())).map(|_| stop)
    }

    pub fn pause(&self) {
        if !self.wants_pause() {
            self.press();
        }
    }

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
    ) -> Waited<T> {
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
            finished.map(Waited::Finished).unwrap_or_else(|| {
                cancel();
                if stopped { Waited::Stopped } else { Waited::TimedOut }
            })
        })
    }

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

impl<T> Waited<T> {
    pub fn try_map<U>(self, convert: impl FnOnce(T) -> Result<U>) -> Result<Waited<U>> {
        Ok(match self {
            Self::Finished(value) => Waited::Finished(convert(value)?),
            Self::TimedOut => Waited::TimedOut,
            Self::Stopped => Waited::Stopped,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    fn wait_for_cancel(interrupt: &Interrupt, limit: Option<Duration>) -> Waited<bool> {
        let (sender, receiver) = mpsc::channel::<()>();
        interrupt.wait(limit, move || receiver.recv().is_ok(), || drop(sender))
    }

    #[test]
    fn only_the_second_press_cuts_a_wait_short() {
        let interrupt = Interrupt::default();
        interrupt.press();
        assert!(interrupt.wants_pause());
        assert_eq!(interrupt.wait(None, || 7, || ()), Waited::Finished(7));
        assert_eq!(wait_for_cancel(&interrupt, Some(Duration::from_millis(5))), Waited::TimedOut);
        interrupt.press();
        assert_eq!(wait_for_cancel(&interrupt, None), Waited::Stopped);
    }
}
