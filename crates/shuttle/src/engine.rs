//! Finding the program or server behind an engine's name, and the settings for running agents.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use reed::TerminalHostSetting;
use serde::{Deserialize, Serialize};
use sys::{Error, ErrorCode, Machine, Result};

use crate::{AgentEngineName, ClientName, ClientVersion, LocalModelServer};

/// The settings for running agents: their programs, their terminal and their time limits. They come from the `shuttle`
/// and `local` modules of the config.
#[derive(Debug, Clone)]
pub struct AgentRunSettings {
    /// The shell command of the `command` engine.
    pub command: Option<String>,
    /// The name or path of each client's program. A client that is left out has its default program.
    pub client_programs: BTreeMap<ClientName, String>,
    /// The kind of terminal that agents run in.
    pub host: TerminalHostSetting,
    /// How long one attempt may take.
    pub timeout: Duration,
    /// How long a client may do nothing before it is nudged, and again before it is ended.
    pub silence: Duration,
    /// How long a session stays open for the answer to its question.
    pub answer: Duration,
    /// How many attempts one step gets: the first, and one more for each complaint, death or timeout.
    pub attempts: u32,
    /// The server of the `local` engine.
    pub local: LocalModelServer,
}

/// The program, server or person that answers a step's prompt, with what is needed to reach it on this machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AgentEngine {
    /// A client whose sessions lyx follows, with the path at which its program was found.
    Client { client: ClientName, program: PathBuf },
    /// Any program, run through `sh -c`.
    Command { script: String },
    /// A person, who writes the outputs between two runs.
    Manual,
    /// A small model on the user's own server.
    Local(LocalModelServer),
}

impl AgentRunSettings {
    /// Returns the name or path of the program that runs `client`.
    pub fn program_of(&self, client: ClientName) -> &str {
        self.client_programs.get(&client).map_or(client.default_program(), String::as_str)
    }
}

impl AgentEngine {
    /// Looks up the engine `name`. Fails if a client is not installed, or if a setting that the engine needs is empty.
    pub fn find(name: AgentEngineName, settings: &AgentRunSettings, machine: &Machine) -> Result<Self> {
        let client = match name {
            AgentEngineName::Client(client) => client,
            AgentEngineName::Manual => return Ok(Self::Manual),
            AgentEngineName::Local => return settings.local.model().map(|_| Self::Local(settings.local.clone())),
            AgentEngineName::Command => {
                return settings.command.clone().map(|script| Self::Command { script }).ok_or_else(|| {
                    Error::new(ErrorCode::BadConfig, "the engine is `command`, and no command is set")
                        .hint("give --agent-cmd CMD, or: lyx config shuttle --set command=CMD")
                });
            }
        };
        let program = settings.program_of(client);
        let title = client.title();
        machine.find_program(program).map(|program| Self::Client { client, program }).ok_or_else(|| {
            Error::new(ErrorCode::MissingProgram, format!("{title} is not installed: no `{program}` was found"))
                .hint(client.client().description().install_command)
                .hint("or use another agent: give --model ENGINE or --agent-cmd CMD")
        })
    }

    /// Checks that a client's program runs, or that a local server answers. No model is asked anything.
    pub fn check_usable(&self) -> Result<()> {
        if let Self::Local(server) = self { server.check_usable() } else { self.client_version().map(drop) }
    }

    /// Asks a client's program for its version. Returns `None` for an engine that is no client.
    pub fn client_version(&self) -> Result<Option<ClientVersion>> {
        let Self::Client { client, program } = self else { return Ok(None) };
        let output =
            sys::process::capture(sys::process::command(program).arg("--version"), &[], Duration::from_secs(60))?;
        if output.code != 0 {
            let message = format!("`{} --version` failed:\n{}", program.display(), output.stderr);
            return Err(Error::new(ErrorCode::Client, message).hint(format!("install {} again", client.title())));
        }
        let text = String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().trim().to_owned();
        Ok(Some(ClientVersion { client: *client, text }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_is_stored_by_its_name_as_release_0_1_0_stores_it() {
        for (name, title) in [("claude", "Claude Code"), ("codex", "Codex")] {
            let stored = serde_json::json!({ "client": { "client": name, "program": "/bin/agent" } });
            let engine = AgentEngine::deserialize(&stored).unwrap();
            assert!(matches!(&engine, AgentEngine::Client { client, .. } if client.title() == title));
            assert_eq!(serde_json::to_value(engine).unwrap(), stored);
        }
    }
}
