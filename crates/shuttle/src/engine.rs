use std::path::PathBuf;
use std::time::Duration;

use reed::HostChoice;
use serde::{Deserialize, Serialize};
use sys::{Code, Error, Machine, Result};

/// The `shuttle` config module.
#[derive(Debug, Clone)]
pub struct Settings {
    pub engine: EngineName,
    pub command: Option<String>,
    pub claude: String,
    pub model: Option<String>,
    pub host: HostChoice,
    pub timeout: Duration,
    /// Tries at one step: the first, and one more for each complaint, death or timeout.
    pub attempts: u32,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EngineName {
    Claude,
    Command,
    Manual,
}

/// A client that is known to be there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Engine {
    Claude {
        program: PathBuf,
        model: Option<String>,
    },
    /// Any program, run through `sh -c`.
    Command {
        script: String,
    },
    /// A person, who writes the outputs between two runs.
    Manual,
}

impl Engine {
    pub fn find(settings: &Settings, machine: &Machine) -> Result<Self> {
        match settings.engine {
            EngineName::Manual => Ok(Self::Manual),
            EngineName::Command => settings.command.clone().map(|script| Self::Command { script }).ok_or_else(|| {
                Error::new(Code::BadConfig, "the engine is `command`, and no command is set")
                    .hint("give --agent-cmd CMD, or: lyx config shuttle --set command=CMD")
            }),
            EngineName::Claude => match machine.find_program(&settings.claude) {
                Some(program) => Ok(Self::Claude { program, model: settings.model.clone() }),
                None => Err(Error::new(
                    Code::MissingProgram,
                    format!("Claude Code is not installed: no `{}` was found", settings.claude),
                )
                .hint("npm install --global @anthropic-ai/claude-code")
                .hint("or use another agent: give --agent-cmd CMD")),
            },
        }
    }

    /// Checks that the client runs at all, where that can be done without a model.
    pub fn probe(&self) -> Result<()> {
        let Self::Claude { program, .. } = self else { return Ok(()) };
        let output =
            sys::process::capture(sys::process::command(program).arg("--version"), &[], Duration::from_secs(60))?;
        if output.code == 0 {
            return Ok(());
        }
        Err(Error::new(Code::Client, format!("`{} --version` failed:\n{}", program.display(), output.stderr))
            .hint("install Claude Code again"))
    }

    pub fn name(&self) -> EngineName {
        match self {
            Self::Claude { .. } => EngineName::Claude,
            Self::Command { .. } => EngineName::Command,
            Self::Manual => EngineName::Manual,
        }
    }
}
