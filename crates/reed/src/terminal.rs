//! One agent's terminal, whatever its host.

use std::io;
use std::path::Path;
use std::process::Command;

use sys::{IoContext, Machine, Result};

use crate::log::{self, Recorder};
use crate::{Host, no_terminal, pty, tmux};

pub struct Terminal {
    kind: Kind,
    recorder: Recorder,
}

enum Kind {
    Tmux(tmux::Pane),
    Pty(pty::Pty),
    Headless,
}

#[derive(Debug, Clone, Copy)]
pub enum Key {
    Enter,
    Escape,
    ControlC,
}

impl Terminal {
    /// Opens a terminal and makes it the output of `command`. `folder` is the step's own, and gets the log.
    pub fn open(host: &Host, machine: &Machine, folder: &Path, command: &mut Command) -> Result<Self> {
        let (kind, recorder) = match host {
            Host::Tmux(server) => {
                tmux::Pane::open(server, machine, folder, command).map(|(pane, it)| (Kind::Tmux(pane), it))?
            }
            Host::Pty => pty::Pty::open(folder, command).map(|(pty, it)| (Kind::Pty(pty), it))?,
            Host::Headless => {
                let (output, sink) = io::pipe().cannot("open", "a pipe")?;
                command.stdout(sink.try_clone().cannot("open", "a pipe")?).stderr(sink);
                (Kind::Headless, Recorder::start(folder, || Ok(output), |_| ()))
            }
        };
        Ok(Self { kind, recorder })
    }

    /// The text on the screen, without blank lines; empty if it cannot be read.
    pub fn screen(&self) -> String {
        log::without_blanks(&match &self.kind {
            Kind::Tmux(pane) => pane.screen(),
            Kind::Pty(pty) => pty.screen(),
            Kind::Headless => self.recorder.tail(),
        })
    }

    /// Puts `text` into the program's input. Control characters are left out, so that it stays text.
    pub fn paste(&self, text: &str) -> Result<()> {
        let text = text.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "");
        match &self.kind {
            Kind::Tmux(pane) => pane.paste(&text),
            Kind::Pty(pty) => pty.paste(&text),
            Kind::Headless => Err(no_terminal()),
        }
    }

    pub fn press(&self, key: Key) -> Result<()> {
        let (name, byte) = match key {
            Key::Enter => ("Enter", b'\r'),
            Key::Escape => ("Escape", 0x1b),
            Key::ControlC => ("C-c", 0x03),
        };
        match &self.kind {
            Kind::Tmux(pane) => pane.press(name),
            Kind::Pty(pty) => pty.write(vec![byte]),
            Kind::Headless => Err(no_terminal()),
        }
    }

    /// Call once the agent's processes are gone, so that the screen and the log have their last words.
    pub fn drain(&self) {
        if let Kind::Tmux(pane) = &self.kind {
            pane.stop_copying();
        }
        self.recorder.drain();
    }
}
