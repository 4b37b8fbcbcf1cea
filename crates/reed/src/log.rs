//! The log of an agent's most recent output, which is kept in its step's folder.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use crate::{COLUMNS, ROWS};

const CURRENT: &str = "terminal.log";
const PREVIOUS: &str = "terminal.previous.log";
/// The most bytes of each of the two log files. When the current file is full, it replaces the previous one.
const LIMIT: usize = 1 << 20;

/// A background thread that copies an agent's output, until it ends, to a log of bounded size in the step's folder.
pub(crate) struct OutputRecorder {
    folder: PathBuf,
    /// A channel that disconnects when the thread has read all output.
    reading: mpsc::Receiver<()>,
}

impl OutputRecorder {
    /// Starts recording `output`. `watch` sees each piece too.
    ///
    /// A log that cannot be written must not hold up the agent, so write errors are ignored.
    pub fn start(
        folder: &Path,
        mut output: impl Read + Send + 'static,
        mut watch: impl FnMut(&[u8]) + Send + 'static,
    ) -> Self {
        let (alive, reading) = mpsc::channel();
        let current = folder.join(CURRENT);
        let previous = folder.join(PREVIOUS);
        std::thread::spawn(move || {
            let _alive = alive;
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

    /// Returns the last 4 KiB of the current log file.
    pub fn tail(&self) -> String {
        sys::fs::read_tail(&self.folder.join(CURRENT), 4096).unwrap_or_default()
    }

    /// Waits until all output is in the log, but for a second at most, since a process that cannot be killed may hold
    /// the output open.
    pub fn drain(&self) {
        let _ = self.reading.recv_timeout(Duration::from_secs(1));
    }
}

/// Returns the text that the agent's screen showed last, by replaying the log in a step's `folder`.
pub fn last_screen(folder: &Path) -> String {
    let mut emulator = emulator();
    for bytes in [PREVIOUS, CURRENT].iter().filter_map(|name| sys::fs::read(&folder.join(name)).ok()?) {
        // A pipe's lines end without a carriage return.
        emulator.process(&Vec::from_iter(bytes.split(|byte| *byte == b'\n')).join(&b"\r\n"[..]));
    }
    without_blanks(&emulator.screen().contents())
}

/// Returns a terminal emulator of the default size.
pub(crate) fn emulator() -> vt100::Parser {
    vt100::Parser::new(at_least_one(ROWS), at_least_one(COLUMNS), 0)
}

/// Returns a number of rows or columns as the emulator takes it, which is at least one.
pub(crate) fn at_least_one(cells: u16) -> NonZeroU16 {
    NonZeroU16::new(cells).unwrap_or(NonZeroU16::MIN)
}

/// Returns `screen` without blank lines and trailing spaces.
pub(crate) fn without_blanks(screen: &str) -> String {
    screen.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_keeps_the_end_of_a_long_output_within_its_bound() {
        let folder = tempfile::tempdir().unwrap();
        let output = std::io::repeat(b'x').take(5 * LIMIT as u64 + 100).chain(&b"\nlast\nwords"[..]);
        OutputRecorder::start(folder.path(), output, |_| ()).reading.recv().unwrap_err();
        let size: u64 = sys::fs::files_below(folder.path()).map(|file| file.metadata().unwrap().len()).sum();
        assert!((LIMIT..=2 * LIMIT).contains(&(size as usize)), "{size}");
        assert!(last_screen(folder.path()).ends_with("x\nlast\nwords"));
    }
}
