//! Keeping the machine from sleeping, where the system has a program for that.

use std::process::{Child, Stdio};

use crate::{Machine, process};

/// The programs that keep a machine awake while a command runs, on Linux and on macOS, with their options.
const INHIBITORS: [(&str, &[&str]); 2] =
    [("systemd-inhibit", &["--what=idle:sleep", "--who=lyx", "--why=A task is running"]), ("caffeinate", &["-i"])];

/// A child process (`systemd-inhibit` or `caffeinate`) that keeps the machine from going to sleep.
///
/// The machine stays awake until this value is dropped, or this process dies.
pub struct SleepInhibitor(Child);

impl SleepInhibitor {
    /// Starts the inhibitor, or returns `None` if no such program can be started. If the system refuses its request,
    /// the program just ends.
    pub fn start(machine: &Machine) -> Option<Self> {
        let (program, options) =
            INHIBITORS.iter().find_map(|(name, options)| Some((machine.find_program(name)?, *options)))?;
        // `cat` ends when its input closes.
        process::spawn(process::command(program).args(options).arg("cat").stdin(Stdio::piped())).ok().map(Self)
    }
}

impl Drop for SleepInhibitor {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        // The program may still be waiting for the system's permission, and then would not notice its closed input.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
