//! One agent's terminal, whatever its host.

use std::io;
use std::path::Path;
use std::process::Command;

use sys::{IoContext, Machine, Result};

use crate::log::{self, OutputRecorder};
use crate::{TerminalHost, no_terminal, pty, tmux};

/// The terminal of one running agent, through which lyx reads the agent's screen and types into it, on any host.
///
/// The agent's output is also logged in its step's folder.
pub struct AgentTerminal {
    backend: TerminalBackend,
    recorder: OutputRecorder,
}

/// The implementation behind an [`AgentTerminal`]: a tmux pane, a pseudo-terminal, or only a pipe for the output.
enum TerminalBackend {
    Tmux(tmux::TmuxPane),
    Pty(pty::Pty),
    Headless,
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
        let (backend, recorder) = match host {
            TerminalHost::Tmux(server) => tmux::TmuxPane::open(server, machine, folder, command)
                .map(|(pane, it)| (TerminalBackend::Tmux(pane), it))?,
            TerminalHost::Pty => pty::Pty::open(folder, command).map(|(pty, it)| (TerminalBackend::Pty(pty), it))?,
            TerminalHost::Headless => {
                let (output, sink) = io::pipe().cannot("open", "a pipe")?;
                command.stdout(sink.try_clone().cannot("open", "a pipe")?).stderr(sink);
                (TerminalBackend::Headless, OutputRecorder::start(folder, || Ok(output), |_| ()))
            }
        };
        Ok(Self { backend, recorder })
    }

    /// Returns the text on the screen, without blank lines; empty if it cannot be read. For a headless agent, it is the
    /// end of the log.
    pub fn screen(&self) -> String {
        log::without_blanks(&match &self.backend {
            TerminalBackend::Tmux(pane) => pane.screen(),
            TerminalBackend::Pty(pty) => pty.screen(),
            TerminalBackend::Headless => self.recorder.tail(),
        })
    }

    /// Pastes `text` into the agent's input. Control characters other than line ends and tabs are left out, so that it
    /// stays text.
    pub fn paste(&self, text: &str) -> Result<()> {
        let text = text.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "");
        match &self.backend {
            TerminalBackend::Tmux(pane) => pane.paste(&text),
            TerminalBackend::Pty(pty) => pty.paste(&text),
            TerminalBackend::Headless => Err(no_terminal()),
        }
    }

    pub fn press(&self, key: TerminalKey) -> Result<()> {
        let (name, byte) = match key {
            TerminalKey::Enter => ("Enter", b'\r'),
            TerminalKey::Escape => ("Escape", 0x1b),
            TerminalKey::ControlC => ("C-c", 0x03),
        };
        match &self.backend {
            TerminalBackend::Tmux(pane) => pane.press(name),
            TerminalBackend::Pty(pty) => pty.write(vec![byte]),
            TerminalBackend::Headless => Err(no_terminal()),
        }
    }

    /// Waits for the agent's last output to reach the screen and the log. Call it once the agent's processes are gone.
    pub fn drain(&self) {
        if let TerminalBackend::Tmux(pane) = &self.backend {
            pane.stop_copying();
        }
        self.recorder.drain();
    }
}
