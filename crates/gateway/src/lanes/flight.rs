//! A wait that goes on while other lanes are seen to.

use std::sync::mpsc::{self, Receiver, Sender};

use evidence::Ran;
use sys::{Interrupt, Result};

/// A command's text, and whether it is the set-up command.
pub(crate) type Errand = (String, bool);

pub(crate) enum Arrival {
    Agent,
    /// `None` if it was stopped.
    Check(Errand, Option<Box<Ran>>),
}

/// Dropping it ends what it waits for.
pub(crate) struct Flight {
    interrupt: Interrupt,
    coming: Receiver<Result<Arrival>>,
}

impl Flight {
    /// `wait` must return soon after its interrupt wants a stop. The doorbell rings when it has.
    pub fn start(doorbell: Sender<()>, wait: impl FnOnce(&Interrupt) -> Result<Arrival> + Send + 'static) -> Self {
        let interrupt = Interrupt::default();
        let (arrival, coming) = mpsc::channel();
        let its_interrupt = interrupt.clone();
        std::thread::spawn(move || {
            let _ = arrival.send(wait(&its_interrupt));
            drop(arrival);
            doorbell.send(())
        });
        Self { interrupt, coming }
    }

    pub fn arrival(&self) -> Option<Result<Arrival>> {
        self.coming.try_recv().ok()
    }

    pub fn stop(&self) {
        self.interrupt.stop();
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        self.stop();
        let _ = self.coming.recv();
    }
}
