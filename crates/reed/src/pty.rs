//! A pseudo-terminal of lyx's own, for machines without tmux.

use std::io::{self, Read};
use std::num::NonZeroU16;
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use portable_pty::{MasterPty, PtySize};
use sys::{IoContext, Result};

use crate::{COLUMNS, ROWS};

pub(crate) struct Pty {
    screen: Arc<Mutex<vt100::Parser>>,
    /// Disconnects when the last writer of the terminal is gone and all was read.
    drained: mpsc::Receiver<()>,
    _master: Box<dyn MasterPty + Send>,
}

impl Pty {
    pub fn open(command: &mut Command) -> Result<Self> {
        const WHAT: &str = "a pseudo-terminal";
        let size = PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() };
        let pair = portable_pty::native_pty_system().openpty(size).map_err(io::Error::other).cannot("open", WHAT)?;
        let device = pair.master.tty_name().ok_or(io::ErrorKind::NotFound).cannot("name", WHAT)?;
        let mut output = pair.master.try_clone_reader().map_err(io::Error::other).cannot("read", WHAT)?;
        sys::process::give_terminal(command.env("TERM", "xterm-256color"), &device)?;

        let [rows, columns] = [ROWS, COLUMNS].map(|length| NonZeroU16::new(length).unwrap_or(NonZeroU16::MIN));
        let screen = Arc::new(Mutex::new(vt100::Parser::new(rows, columns, 0)));
        let (reading, drained) = mpsc::channel();
        let emulator = screen.clone();
        std::thread::spawn(move || {
            let _reading = reading;
            let mut bytes = [0; 8192];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                if let Ok(mut emulator) = emulator.lock() {
                    emulator.process(&bytes[..count]);
                }
            }
        });
        Ok(Self { screen, drained, _master: pair.master })
    }

    pub fn screen(&self) -> String {
        self.screen.lock().map(|emulator| emulator.screen().contents()).unwrap_or_default()
    }

    pub fn drain(&mut self) {
        let _ = self.drained.recv_timeout(Duration::from_secs(1));
    }
}
