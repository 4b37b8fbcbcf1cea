//! Terminals that host agents. (A loom's reed keeps its threads apart.)
//!
//! On every host the agent is a child of the process that opened the [`Terminal`]. A host only lends it a
//! terminal, so its environment, its exit status and its end are handled in one way.

mod pty;
mod tmux;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use sys::{Code, Error, IoContext, Machine, Result};

pub use tmux::hold_pane;

const COLUMNS: u16 = 160;
const ROWS: u16 = 50;

/// The `host` setting.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum HostChoice {
    #[default]
    Auto,
    Tmux,
    Pty,
    Headless,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Host {
    /// A session on lyx's own tmux server, to which an operator can attach.
    Tmux {
        program: PathBuf,
        socket: PathBuf,
    },
    Pty,
    Headless,
}

impl Host {
    /// `owner` is a folder that stands for the task; its agents share one tmux server.
    pub fn choose(choice: HostChoice, machine: &Machine, owner: &Path) -> Result<Self> {
        match (choice, machine.find_program("tmux")) {
            (HostChoice::Headless, _) => Ok(Self::Headless),
            (HostChoice::Pty, _) | (HostChoice::Auto, None) => Ok(Self::Pty),
            (_, Some(program)) => Ok(Self::Tmux { program, socket: Machine::socket(owner, "tmux")? }),
            (HostChoice::Tmux, None) => {
                Err(Error::new(Code::MissingProgram, "the host is set to tmux, which is not installed")
                    .hint("install tmux, or do without it: lyx config shuttle --set host=auto"))
            }
        }
    }

    /// What an operator types to watch and steer the agent.
    pub fn attach_command(&self) -> Option<String> {
        let Self::Tmux { socket, .. } = self else { return None };
        Some(shell_words::join(["tmux", "-S", &socket.to_string_lossy(), "attach"]))
    }
}

pub struct Terminal(Kind);

enum Kind {
    Tmux(tmux::Pane),
    Pty(pty::Pty),
    Headless(PathBuf),
}

impl Terminal {
    /// Opens a terminal and makes it the output of `command`. `folder` is the step's own.
    pub fn open(host: &Host, machine: &Machine, folder: &Path, command: &mut Command) -> Result<Self> {
        Ok(Self(match host {
            Host::Tmux { program, socket } => Kind::Tmux(tmux::Pane::open(program, socket, machine, folder, command)?),
            Host::Pty => Kind::Pty(pty::Pty::open(command)?),
            Host::Headless => {
                let log = folder.join("output.log");
                let file = File::create(&log).cannot("write", &log)?;
                command.stdout(file.try_clone().cannot("write", &log)?).stderr(file);
                Kind::Headless(log)
            }
        }))
    }

    /// The text on the screen, without blank lines; empty if it cannot be read.
    pub fn screen(&self) -> String {
        let text = match &self.0 {
            Kind::Tmux(pane) => pane.screen(),
            Kind::Pty(pty) => pty.screen(),
            Kind::Headless(log) => sys::fs::read_tail(log, 4096).unwrap_or_default(),
        };
        text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }

    /// Call once the agent's processes are gone, so that the screen shows their last words.
    pub fn drain(&mut self) {
        if let Kind::Pty(pty) = &mut self.0 {
            pty.drain();
        }
    }
}
