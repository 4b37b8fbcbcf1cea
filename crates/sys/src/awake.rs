//! Keeping the machine from sleeping, where the system has a program for that.

use std::process::{Child, Stdio};

use crate::{Machine, process};

const INHIBITORS: [(&str, &[&str]); 2] =
    [("systemd-inhibit", &["--what=idle:sleep", "--who=lyx", "--why=A task is running"]), ("caffeinate", &["-i"])];

/// The machine stays awake until this is dropped, or its process dies.
pub struct Awake(Child);

impl Awake {
    /// `None` if no such program can be started. One that the system refuses just ends.
    pub fn keep(machine: &Machine) -> Option<Self> {
        let (program, options) =
            INHIBITORS.iter().find_map(|(name, options)| Some((machine.find_program(name)?, *options)))?;
        // `cat` ends when its input closes.
        process::spawn(process::command(program).args(options).arg("cat").stdin(Stdio::piped())).ok().map(Self)
    }
}

impl Drop for Awake {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        // It may still be waiting for the system's leave.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
