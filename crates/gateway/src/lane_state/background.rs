//! A wait that goes on while other lanes are seen to.

use std::sync::mpsc::{self, Receiver, Sender};

use evidence::CommandResult;
use sys::{Interrupt, Result};

/// Tells one command that a lane has run from another.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CommandKey {
    pub command: String,
    pub is_set_up: bool,
}

/// What a lane has been waiting for.
pub(crate) enum WaitResult {
    /// Its agent has ended.
    Agent,
    /// A command has run; or with `None`, it was stopped.
    Check(CommandKey, Option<Box<CommandResult>>),
}

/// A thread that waits for a lane's agent, or runs its check. Dropping it ends that agent or check.
pub(crate) struct BackgroundWait {
    interrupt: Interrupt,
    receiver: Receiver<Result<WaitResult>>,
}

impl BackgroundWait {
    /// `wait` must return soon after its interrupt wants a stop. `wake_up` is told when it has.
    pub fn start(wake_up: Sender<()>, wait: impl FnOnce(&Interrupt) -> Result<WaitResult> + Send + 'static) -> Self {
        let interrupt = Interrupt::default();
        let (sender, receiver) = mpsc::channel();
        let its_interrupt = interrupt.clone();
        std::thread::spawn(move || {
            let _ = sender.send(wait(&its_interrupt));
            drop(sender);
            wake_up.send(())
        });
        Self { interrupt, receiver }
    }

    pub fn result(&self) -> Option<Result<WaitResult>> {
        self.receiver.try_recv().ok()
    }

    pub fn stop(&self) {
        self.interrupt.stop();
    }
}

impl Drop for BackgroundWait {
    fn drop(&mut self) {
        self.stop();
        let _ = self.receiver.recv();
    }
}
