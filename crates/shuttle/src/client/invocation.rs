//! What a client is told when it is started, and the command that it makes of that.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use sys::Machine;

/// All that a client needs to know in order to build the command for one attempt.
pub(crate) struct ClientInvocation<'a> {
    pub machine: &'a Machine,
    /// The path of the client's program.
    pub program: &'a Path,
    /// The shell command that passes a hook's event from its stdin to the keeper, and prints the keeper's answer.
    pub hook_command: &'a str,
    /// The attempt's scratch folder, in which the client's command may keep files.
    pub attempt_folder: &'a Path,
    pub prompt_file: &'a Path,
    pub worktree: &'a Path,
    /// The worktree, or the folder in it where the task works.
    pub workdir: &'a Path,
    /// The files that the step gives the agent to read.
    pub inputs: &'a [PathBuf],
    /// `None` leaves the model to the client.
    pub model: Option<&'a str>,
    /// `None` leaves the reasoning effort to the client.
    pub effort: Option<&'a str>,
    pub continuation: Option<&'a SessionContinuation>,
    /// Whether the agent is to get the tools of `lyx mcp`, if its client can take them.
    pub wants_lyx_tools: bool,
    /// Whether the client runs without a terminal.
    pub is_headless: bool,
}

/// An earlier session that an attempt starts from. If the client no longer has it, the attempt starts a new one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SessionContinuation {
    /// The client's id for the earlier session.
    pub session: String,
    /// Whether to work on a copy of the session, if the client can make one.
    pub forks: bool,
}

/// The command that starts an agent, with the prompt if that has to be typed in.
pub(crate) struct AgentCommand {
    pub command: Command,
    /// The prompt, if `command` holds only a placeholder. The keeper types it when the client submits the placeholder.
    pub prompt_to_type: Option<String>,
}

impl ClientInvocation<'_> {
    /// Returns the effort for a client whose models do not take `minimal`.
    pub fn effort_at_least_low(&self) -> Option<&str> {
        self.effort.map(|effort| if effort == "minimal" { "low" } else { effort })
    }
}

impl From<Command> for AgentCommand {
    fn from(command: Command) -> Self {
        Self { command, prompt_to_type: None }
    }
}
