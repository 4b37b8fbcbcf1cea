//! One agent's terminal, whatever its host.

use std::io;
use std::path::Path;
use std::process::Command;

use sys::{IoContext, Machine, Result};

use crate::log::{self, OutputRecorder};
use crate::pty::Pty;
use crate::{TerminalHost, no_terminal};

/// The terminal of one running agent, through which lyx reads the agent's screen and types into it, on any host.
///
/// The agent's output is also logged in its step's folder.
pub struct AgentTerminal {
    /// `None` for a headless agent, which has only a pipe for its output.
    pty: Option<Pty>,
    recorder: OutputRecorder,
}

/// A special key that lyx can press in an agent's terminal.
#[derive(Debug, Clone, Copy)]
pub enum TerminalKey {
    Enter,
    Escape,
    ControlC,
}

impl AgentTerminal {
    /// Opens a terminal and makes it the output of `command`. `folder` is the step's own, and gets the log.
    pub fn open(host: &TerminalHost, machine: &Machine, folder: &Path, command: &mut Command) -> Result<Self> {
        if *host == TerminalHost::Headless {
            let (output, sink) = io::pipe().cannot("open", "a pipe")?;
            command.stdout(sink.try_clone().cannot("open", "a pipe")?).stderr(sink);
            return Ok(Self { pty: None, recorder: OutputRecorder::start(folder, output, |_| ()) });
        }
        let (pty, recorder) = Pty::open(folder, command)?;
        if let TerminalHost::Tmux(server) = host {
            server.show_agent(machine, folder)?;
        }
        Ok(Self { pty: Some(pty), recorder })
    }

    /// Returns the text on the screen, without blank lines. For a headless agent, it is the end of the log.
    pub fn screen(&self) -> String {
        log::without_blanks(&self.pty.as_ref().map_or_else(|| self.recorder.tail(), Pty::screen))
    }

    /// Pastes `text` into the agent's input. Control characters other than line ends and tabs are left out, so that it
    /// stays text.
    pub fn paste(&self, text: &str) -> Result<()> {
        let text = text.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "");
        self.pty.as_ref().ok_or_else(no_terminal)?.paste(&text)
    }

    pub fn press(&self, key: TerminalKey) -> Result<()> {
        let byte = match key {
            TerminalKey::Enter => b'\r',
            TerminalKey::Escape => 0x1b,
            TerminalKey::ControlC => 0x03,
        };
        self.pty.as_ref().ok_or_else(no_terminal)?.write(vec![byte])
    }

    /// Waits for the agent's last output to reach the screen and the log. Call it once the agent's processes are gone.
    pub fn drain(&self) {
        self.recorder.drain();
    }
}
