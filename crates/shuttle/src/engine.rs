//! What answers a step, and the settings that all engines share.

use std::path::PathBuf;
use std::time::Duration;

use reed::TerminalHostSetting;
use serde::{Deserialize, Serialize};
use sys::{Error, ErrorCode, Machine, Result};

use crate::{Client, EngineName, Server};

/// How agents are run, from the `shuttle` config module.
#[derive(Debug, Clone)]
pub struct Settings {
    pub command: Option<String>,
    pub claude: String,
    pub codex: String,
    pub host: TerminalHostSetting,
    pub timeout: Duration,
    pub silence: Duration,
    pub answer: Duration,
    /// Tries at one step: the first, and one more for each complaint, death or timeout.
    pub attempts: u32,
    pub local: Server,
}

/// An engine whose program is known to be there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Client {
        client: Client,
        program: PathBuf,
    },
    /// Any program, run through `sh -c`.
    Command {
        script: String,
    },
    /// A person, who writes the outputs between two runs.
    Manual,
    /// A small model on the user's own server.
    Local(Server),
}

impl Engine {
    pub fn find(name: EngineName, settings: &Settings, machine: &Machine) -> Result<Self> {
        let (client, program) = match name {
            EngineName::Claude => (Client::Claude, &settings.claude),
            EngineName::Codex => (Client::Codex, &settings.codex),
            EngineName::Manual => return Ok(Self::Manual),
            EngineName::Local => return settings.local.model().map(|_| Self::Local(settings.local.clone())),
            EngineName::Command => {
                return settings.command.clone().map(|script| Self::Command { script }).ok_or_else(|| {
                    Error::new(ErrorCode::BadConfig, "the engine is `command`, and no command is set")
                        .hint("give --agent-cmd CMD, or: lyx config shuttle --set command=CMD")
                });
            }
        };
        machine.find_program(program).map(|program| Self::Client { client, program }).ok_or_else(|| {
            Error::new(ErrorCode::MissingProgram, format!("{client} is not installed: no `{program}` was found"))
                .hint(format!("npm install --global {}", client.facts().package))
                .hint("or use another agent: give --model ENGINE or --agent-cmd CMD")
        })
    }

    /// Checks that the client runs at all, where that can be done without a model.
    pub fn probe(&self) -> Result<()> {
        let (client, program) = match self {
            Self::Client { client, program } => (client, program),
            Self::Local(server) => return server.probe(),
            _ => return Ok(()),
        };
        let output =
            sys::process::capture(sys::process::command(program).arg("--version"), &[], Duration::from_secs(60))?;
        if output.code == 0 {
            return Ok(());
        }
        Err(Error::new(ErrorCode::Client, format!("`{} --version` failed:\n{}", program.display(), output.stderr))
            .hint(format!("install {client} again")))
    }
}
