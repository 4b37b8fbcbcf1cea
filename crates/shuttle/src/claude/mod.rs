//! The `claude` engine: Claude Code, followed through its hooks. Nothing is typed into it and nothing is read from
//! its screen, except to show a person.

mod session;
mod transcript;

use std::path::Path;
use std::process::Command;

use reed::Host;
use serde_json::{Value, json};
use sys::{Result, fs, process};

pub(crate) use self::session::{HookEvent, Session};
use crate::Attempt;
use crate::attempt::Orders;

/// What an outer Claude Code sets for its children. An inner one that saw them would take itself for a part of it.
const NESTING: &[&str] = &[
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PROJECT_DIR",
];

/// `hook` is the shell command that reaches the keeper.
pub(crate) fn command(
    program: &Path,
    model: Option<&str>,
    hook: &str,
    attempt: &Attempt,
    orders: &Orders,
) -> Result<Command> {
    let settings = attempt.folder.join("claude-settings.json");
    fs::write(&settings, format!("{:#}", settings_for(hook, attempt, orders)))?;

    let mut command = process::command(program);
    for name in NESTING {
        command.env_remove(name);
    }
    // Unlike bypassing permissions, this works as root and raises no dialog.
    command.args(["--permission-mode", "acceptEdits", "--allowedTools", "Bash", "--settings"]).arg(settings);
    command.args(model.map(|model| format!("--model={model}")));
    command.args(orders.resume.iter().map(|session| format!("--resume={session}")));
    if orders.host == Host::Headless {
        command.arg("--print");
    }
    Ok(command)
}

/// Given by a flag, so that nothing is written to the user's settings or to the worktree.
fn settings_for(hook: &str, attempt: &Attempt, orders: &Orders) -> Value {
    let on = |matcher: &str| json!([{ "matcher": matcher, "hooks": [{ "type": "command", "command": hook }] }]);
    let elsewhere = orders.inputs.iter().filter(|input| !input.starts_with(&attempt.folder));
    let mut read_only: Vec<&Path> = elsewhere.filter_map(|input| input.parent()).collect();
    read_only.dedup();
    let top = Some(orders.worktree.as_path()).filter(|top| *top != orders.workdir);
    // The folder above the attempt's own holds the outputs of earlier attempts, which a complaint points to.
    let folders: Vec<&Path> = read_only.iter().copied().chain(attempt.folder.parent()).chain(top).collect();
    let denied: Vec<String> = read_only.iter().map(|folder| format!("Edit(/{}/**)", folder.display())).collect();
    json!({
        "disableAllHooks": false,
        "permissions": { "additionalDirectories": folders, "deny": denied },
        "hooks": {
            "SessionStart": on(""),
            "PreToolUse": on("AskUserQuestion|EnterPlanMode"),
            "PermissionRequest": on(""),
            "Stop": on(""),
            "StopFailure": on(""),
        },
    })
}
