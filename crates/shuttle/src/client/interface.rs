//! The trait that each client implements, and the types in which a client describes itself.

use std::path::{Path, PathBuf};
use std::process::Command;

use confine::{ClientFootprint, ProviderAccess};
use reed::TerminalKey;
use serde_json::Value;
use sys::{Machine, Result};

use super::{AgentCommand, ClientInvocation, LogEvent, ProviderFailure};

/// An agent program, such as Claude Code, whose sessions lyx can start, follow and resume.
///
/// A running client reports to its keeper through [`ClientInvocation::hook_command`], and may keep a log too. Each
/// method with a default is for something that not every client has.
pub(crate) trait AgentClient {
    fn description(&self) -> &ClientDescription;

    fn capabilities(&self) -> &ClientCapabilities;

    /// Returns what the client needs in a sandbox, going by the user's variables and the client's own settings.
    fn provider_access(&self, machine: &Machine) -> ProviderAccess;

    /// Adds the client's arguments and variables to `command`, which runs its program. The command's stdin is the
    /// prompt, unless this method replaces it.
    fn build_command(&self, command: Command, invocation: &ClientInvocation<'_>) -> Result<AgentCommand>;

    /// Returns whether the user has told the client to trust the checkout `project`, or `None` for a client that never
    /// asks for trust.
    fn trusts(&self, _machine: &Machine, _project: &Path) -> Option<bool> {
        None
    }

    fn tool_names(&self) -> &ToolNames {
        &ToolNames::USUAL
    }

    /// Returns the events in one JSON line of the client's log. The format is the client's own and may change, so a
    /// line that is not understood has no events.
    fn read_log_line(&self, _line: &Value) -> Vec<LogEvent> {
        Vec::new()
    }

    /// Returns the logs of the subagents that the session with this `log` has started, if their place gives them away.
    fn subagent_logs(&self, _log: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Returns the paths at which the log of `session` may be, given the log of any other session.
    fn possible_logs_of(&self, _session: &str, _other_log: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Classifies the error that a `StopFailure` hook reports, by its `kind` and its `message`. For a dialog, `kind` is
    /// empty and `message` is the dialog's text.
    fn classify_failure(&self, _kind: &str, _message: &str) -> ProviderFailure {
        ProviderFailure::Unrecognised
    }

    /// Whether this call of a tool would take the agent out of its worktree, or to another session.
    fn leaves_the_step(&self, _tool: &str, _input: &Value) -> bool {
        false
    }

    /// Whether this line of a silent client's screen says that the client is waiting for its provider.
    fn shows_wait_for_provider(&self, _line: &str) -> bool {
        false
    }
}

/// The fixed facts about a client: what it is called, how a user sets it up, and which files and variables are its own.
pub(crate) struct ClientDescription {
    /// The product's name as messages show it, such as "Claude Code".
    pub title: &'static str,
    /// The name of its program, unless a setting gives another.
    pub program: &'static str,
    /// The shell command that installs it.
    pub install_command: &'static str,
    /// The shell command that logs in.
    pub login_command: &'static str,
    /// Where it keeps its login, and which files of a project it takes instructions from.
    pub footprint: ClientFootprint,
    /// The variables that the client sets for its child processes. lyx removes them, since a client that saw them would
    /// take itself for a part of the session in which lyx was started.
    pub nesting_variables: &'static [&'static str],
}

/// The ways in which clients differ that shared code must allow for.
pub(crate) struct ClientCapabilities {
    /// Whether it can start a session as a copy of an earlier one, and leave that one as it is.
    pub can_fork_sessions: bool,
    /// Whether its tool for questions works in every mode, and a hook tells when that tool's dialog is open. If not,
    /// the agent is told to ask in plain words.
    pub has_question_hook: bool,
    /// Whether its log has the start of each tool call. If not, lyx takes the start from the `PreToolUse` hook.
    pub logs_call_starts: bool,
    /// Whether its `Stop` hook lists the background work that still runs, and it wakes by itself when that work ends.
    /// If not, lyx tracks that work, and sends the agent back to it.
    pub tracks_background_work: bool,
    /// The key that interrupts the agent or closes a dialog, and leaves the client running.
    pub cancel_key: TerminalKey,
}

/// The names that a client's hooks give to the tools that lyx treats specially.
pub(crate) struct ToolNames {
    /// The tools that ask the user a question.
    pub questions: &'static [&'static str],
    /// The tools that enter a mode in which the agent waits for the user to approve a plan.
    pub plan_mode: &'static [&'static str],
    /// The tool that runs a shell command.
    pub shell: &'static str,
}

impl ToolNames {
    const USUAL: Self = Self {
        questions: &["AskUserQuestion", "request_user_input", "request_user_input_async"],
        plan_mode: &["EnterPlanMode"],
        shell: "Bash",
    };
}

/// Reads a client's file `name` from the folder that `variable` names, or else from `usual_folder` in the home folder.
/// Returns `None` if the file is missing or is not text.
pub(super) fn read_state_file(machine: &Machine, variable: &str, usual_folder: &str, name: &str) -> Option<String> {
    let in_home = machine.home().map(|home| home.join(usual_folder));
    let folder = machine.variable(variable).map(PathBuf::from).or(in_home)?;
    // A client's state can outgrow the limit of `read_text`.
    sys::text::decode(&sys::fs::read(&folder.join(name)).ok()??)
}
