//! The last of what an agent printed, kept in its step's folder.

use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use crate::{COLUMNS, ROWS};

const CURRENT: &str = "terminal.log";
const PREVIOUS: &str = "terminal.previous.log";
/// For each of the two files.
const LIMIT: usize = 1 << 20;

/// Reads an agent's output to its end, on a thread of its own.
pub(crate) struct Recorder {
    folder: PathBuf,
    /// Disconnects when all is read.
    reading: mpsc::Receiver<()>,
}

impl Recorder {
    /// `watch` sees each piece too. A log that cannot be written must not hold up the agent, so that is no fault.
    pub fn start<R: Read>(
        folder: &Path,
        open: impl FnOnce() -> io::Result<R> + Send + 'static,
        mut watch: impl FnMut(&[u8]) + Send + 'static,
    ) -> Self {
        let (alive, reading) = mpsc::channel();
        let current = folder.join(CURRENT);
        let previous = folder.join(PREVIOUS);
        std::thread::spawn(move || {
            let (_alive, Ok(mut output)) = (alive, open()) else { return };
            let mut file = File::create(&current);
            let mut size = 0;
            let mut bytes = [0; 8192];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                size += count;
                if size > LIMIT {
                    file = std::fs::rename(&current, &previous).and_then(|()| File::create(&current));
                    size = count;
                }
                let _ = file.as_mut().map(|file| file.write_all(&bytes[..count]));
                watch(&bytes[..count]);
            }
        });
        Self { folder: folder.to_owned(), reading }
    }

    pub fn tail(&self) -> String {
        sys::fs::read_tail(&self.folder.join(CURRENT), 4096).unwrap_or_default()
    }

    /// Bounded, since a process that cannot be killed may hold the output open.
    pub fn drain(&self) {
        let _ = self.reading.recv_timeout(Duration::from_secs(1));
    }
}

/// The screen as the log in a step's `folder` leaves it.
pub fn last_screen(folder: &Path) -> String {
    let mut emulator = emulator();
    for bytes in [PREVIOUS, CURRENT].iter().filter_map(|name| sys::fs::read(&folder.join(name)).ok()?) {
        // A pipe's lines end without a carriage return.
        emulator.process(&Vec::from_iter(bytes.split(|byte| *byte == b'\n')).join(&b"\r\n"[..]));
    }
    without_blanks(&emulator.screen().contents())
}

pub(crate) fn emulator() -> vt100::Parser {
    vt100::Parser::new(length(ROWS), length(COLUMNS), 0)
}

pub(crate) fn length(cells: u16) -> NonZeroU16 {
    NonZeroU16::new(cells).unwrap_or(NonZeroU16::MIN)
}

pub(crate) fn without_blanks(screen: &str) -> String {
    screen.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_keeps_the_end_of_a_long_output_within_its_bound() {
        let folder = tempfile::tempdir().unwrap();
        let output = io::repeat(b'x').take(5 * LIMIT as u64 + 100).chain(&b"\nlast\nwords"[..]);
        Recorder::start(folder.path(), || Ok(output), |_| ()).reading.recv().unwrap_err();
        let size: u64 = sys::fs::files_below(folder.path()).map(|file| file.metadata().unwrap().len()).sum();
        assert!((LIMIT..=2 * LIMIT).contains(&(size as usize)), "{size}");
        assert!(last_screen(folder.path()).ends_with("x\nlast\nwords"));
    }
}
