//! The client `claude`: Claude Code.

use std::path::{Path, PathBuf};
use std::process::Command;

use confine::{ClientFootprint, ProviderAccess};
use lazy_regex::{regex_captures, regex_is_match};
use reed::TerminalKey;
use serde::Deserialize;
use serde_json::{Value, json};
use sys::{Machine, Result, fs};

use super::events::{text_of, time_of};
use super::interface::{ClientCapabilities, ClientDescription, read_state_file};
use super::{AgentClient, AgentCommand, ClientInvocation, FullWindow, LogEvent, ProviderFailure, words};
use crate::TokenUsage;

/// Claude Code, Anthropic's agent program, as lyx starts and follows it.
pub(super) struct ClaudeCode;

const DESCRIPTION: ClientDescription = ClientDescription {
    title: "Claude Code",
    program: "claude",
    install_command: "npm install --global @anthropic-ai/claude-code",
    login_command: "claude /login",
    footprint: ClientFootprint {
        login_paths: &[".claude", ".claude.json"],
        folder_variables: &["CLAUDE_CONFIG_DIR"],
        credential_variables: &[
            "CLAUDE_CODE_USE_BEDROCK",
            "CLAUDE_CODE_USE_VERTEX",
            "CLAUDE_CODE_USE_FOUNDRY",
            "ANTHROPIC_AUTH_TOKEN",
            "ANTHROPIC_API_KEY",
            "CLAUDE_CODE_OAUTH_TOKEN",
        ],
        instruction_paths: &["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", ".claude/rules"],
    },
    nesting_variables: &[
        "CLAUDECODE",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_ENV_FILE",
        "CLAUDE_PROJECT_DIR",
    ],
};

const CAPABILITIES: ClientCapabilities = ClientCapabilities {
    can_fork_sessions: true,
    has_question_hook: true,
    logs_call_starts: true,
    tracks_background_work: true,
    cancel_key: TerminalKey::Escape,
};

/// The events for which Claude Code is to call the keeper.
const HOOKS: [&str; 7] =
    ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PermissionRequest", "Stop", "StopFailure"];
/// By default Claude Code retries even an expired login for three minutes. lyx does any longer waiting itself.
const RETRIES: (&str, &str) = ("CLAUDE_CODE_MAX_RETRIES", "3");
/// With these variables set, Claude Code would fire no hook, log no tokens, or wait out a limit by itself for ever.
const CLEARED_VARIABLES: [&str; 3] =
    ["CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SKIP_PROMPT_HISTORY", "CLAUDE_CODE_RETRY_WATCHDOG"];

const FIXED_VARIABLES: [(&str, &str); 3] = [
    // A turn that ends with a wake-up scheduled would be taken for the end of the work.
    ("CLAUDE_CODE_DISABLE_CRON", "1"),
    // All worktrees of a project share one memory with the user's own sessions.
    ("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1"),
    // A session that is older than this may be met by a dialog that offers to resume from a summary.
    ("CLAUDE_CODE_RESUME_THRESHOLD_MINUTES", "10000000"),
];
/// The tools that move a session to another worktree, or find the user's other sessions.
const TOOLS_THAT_LEAVE: [&str; 3] = ["EnterWorktree", "ExitWorktree", "ListAgents"];

/// The files and folders in Claude Code's own folder that it obeys or runs.
const SETTINGS_FILES: &str = "settings.json settings.local.json CLAUDE.md keybindings.json agents commands hooks \
                              output-styles plugins rules skills";

/// A cloud service, such as Amazon Bedrock, through which Claude Code can reach its models.
struct CloudProvider {
    /// The variable that makes Claude Code use this cloud.
    switch: &'static str,
    /// The prefixes of the cloud's variables, with spaces between them.
    variables: &'static str,
    /// The folder of the cloud's credentials, as a path from the home folder.
    credentials: &'static str,
    /// The folders whose credentials are renewed as they expire, and so must be writable.
    renewed: &'static [&'static str],
    /// The cloud's hosts, with spaces between them.
    hosts: &'static str,
}

const CLOUDS: [CloudProvider; 3] = [
    CloudProvider {
        switch: "CLAUDE_CODE_USE_BEDROCK",
        variables: "AWS_",
        credentials: ".aws",
        renewed: &[".aws/sso/cache", ".aws/cli/cache"],
        hosts: "bedrock*.*.amazonaws.com sts.amazonaws.com sts.*.amazonaws.com oidc.*.amazonaws.com \
                portal.sso.*.amazonaws.com",
    },
    CloudProvider {
        switch: "CLAUDE_CODE_USE_VERTEX",
        variables: "GOOGLE_ GCLOUD_ CLOUDSDK_",
        credentials: ".config/gcloud",
        renewed: &[],
        hosts: "*aiplatform.googleapis.com aiplatform.*.rep.googleapis.com oauth2.googleapis.com sts.googleapis.com \
                iamcredentials.googleapis.com",
    },
    CloudProvider {
        switch: "CLAUDE_CODE_USE_FOUNDRY",
        variables: "AZURE_",
        credentials: ".azure",
        renewed: &[".azure"],
        hosts: "*.services.ai.azure.com login.microsoftonline.com",
    },
];

impl AgentClient for ClaudeCode {
    fn description(&self) -> &ClientDescription {
        &DESCRIPTION
    }

    fn capabilities(&self) -> &ClientCapabilities {
        &CAPABILITIES
    }

    fn provider_access(&self, machine: &Machine) -> ProviderAccess {
        let home = machine.home().unwrap_or(Path::new("/"));
        let folder = machine.folder_from_variable("CLAUDE_CONFIG_DIR", ".claude").unwrap_or_default();
        let state_file = if machine.has_variable("CLAUDE_CONFIG_DIR") { &folder } else { home }.join(".claude.json");
        let settings = fs::read_text(&folder.join("settings.json")).unwrap_or_default();
        let settings: Value = serde_json::from_str(&settings).unwrap_or_default();
        let value_of = |name: &str| settings["env"][name].as_str().or(machine.variable(name));
        let addresses =
            settings["env"].as_object().into_iter().flatten().filter(|(name, _)| name.ends_with("BASE_URL"));

        let mut provider = ProviderAccess {
            variables: words("ANTHROPIC_ CLAUDE_"),
            state: vec![folder.clone(), state_file.clone()],
            settings: SETTINGS_FILES.split_whitespace().map(|name| folder.join(name)).collect(),
            settings_keys: vec![(state_file, "mcpServers".to_owned())],
            credentials: Vec::new(),
            hosts: words("*.anthropic.com claude.ai *.claude.ai *.claude.com"),
        };
        provider.hosts.extend(addresses.filter_map(|(_, address)| text_of(address)));
        for cloud in
            CLOUDS.iter().filter(|cloud| value_of(cloud.switch).is_some_and(|it| !["", "0", "false"].contains(&it)))
        {
            let names = machine.variables.keys().filter_map(|name| name.to_str());
            let own = names.filter(|name| cloud.variables.split(' ').any(|start| name.starts_with(start)));
            provider
                .credentials
                .extend(own.filter_map(|name| machine.variable(name)).map(PathBuf::from).filter(|it| it.is_absolute()));
            provider.credentials.push(home.join(cloud.credentials));
            provider.state.extend(cloud.renewed.iter().map(|name| home.join(name)));
            provider.variables.extend(words(cloud.variables));
            provider.hosts.extend(words(cloud.hosts));
        }
        provider
    }

    fn build_command(&self, mut command: Command, invocation: &ClientInvocation<'_>) -> Result<AgentCommand> {
        let machine = invocation.machine;
        let settings = invocation.attempt_folder.join("claude-settings.json");
        fs::write(&settings, format!("{:#}", settings_for(invocation)))?;

        command.envs(Some(RETRIES).filter(|(name, _)| !machine.has_variable(name)));
        command.envs(variables_for(invocation));
        // Unlike bypassing permissions, this works as root and raises no dialog.
        command.args(["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]);
        if invocation.wants_lyx_tools {
            let server = json!({ "command": machine.lyx, "args": ["mcp", "--restricted", "-C", invocation.worktree] });
            command.args(["mcp__lyx", "--mcp-config", &json!({ "mcpServers": { "lyx": server } }).to_string()]);
        }
        command.arg("--settings").arg(settings);
        command.args(invocation.model.map(|model| format!("--model={model}")));
        command.args(invocation.effort_at_least_low().map(|effort| format!("--effort={effort}")));
        if let Some(earlier) = invocation.continuation {
            command.arg(format!("--resume={}", earlier.session)).args(earlier.forks.then_some("--fork-session"));
        }
        command.args(invocation.is_headless.then_some("--print"));
        Ok(command.into())
    }

    fn trusts(&self, machine: &Machine, project: &Path) -> Option<bool> {
        let text = read_state_file(machine, "CLAUDE_CONFIG_DIR", "", ".claude.json").unwrap_or_default();
        let state: Value = serde_json::from_str(&text).unwrap_or_default();
        Some(state["projects"][&*project.to_string_lossy()]["hasTrustDialogAccepted"] == true)
    }

    fn read_log_line(&self, line: &Value) -> Vec<LogEvent> {
        let message = &line["message"];
        let call = |block: &Value| match block["type"].as_str()? {
            "tool_use" => Some(LogEvent::CallStarted {
                id: text_of(&block["id"])?,
                signature: format!("{} {}", block["name"].as_str()?, block["input"]),
            }),
            "tool_result" => {
                Some(LogEvent::CallEnded { id: text_of(&block["tool_use_id"])?, failed: block["is_error"] == true })
            }
            _ => None,
        };
        let text = message["content"][0]["text"].as_str().unwrap_or_default();
        let error = line["error"].as_str().filter(|_| line["isApiErrorMessage"] == true);
        let failed = error.map(|kind| {
            let needs_credit = line["apiErrorCode"] == "credits_required";
            let cause = if needs_credit { ProviderFailure::Billing } else { self.classify_failure(kind, text) };
            LogEvent::RequestFailed(cause, format!("{text} ({kind})"))
        });
        let window = read_quota(&line["quotaLimits"]).or_else(|| error.and_then(|_| read_spend_limit(text)));
        let calls = message["content"].as_array().into_iter().flatten().filter_map(call);
        let response = read_response(message).or_else(|| read_compaction(line));
        response.into_iter().chain(calls).chain(window.map(LogEvent::WindowFull)).chain(failed).collect()
    }

    fn subagent_logs(&self, log: &Path) -> Vec<PathBuf> {
        fs::files_below(&log.with_extension("").join("subagents")).collect()
    }

    /// Claude Code has a folder of logs for each folder that a session has worked in, and any of them may be the one.
    fn possible_logs_of(&self, session: &str, other_log: &Path) -> Vec<PathBuf> {
        let projects = other_log.ancestors().nth(2).and_then(|it| it.read_dir().ok());
        projects.into_iter().flatten().flatten().map(|it| it.path().join(format!("{session}.jsonl"))).collect()
    }

    fn classify_failure(&self, kind: &str, message: &str) -> ProviderFailure {
        match kind {
            _ if regex_is_match!(r"(?i)usage credits|your specified (workspace )?API usage limits", message) => {
                ProviderFailure::Billing
            }
            "rate_limit" => ProviderFailure::Limit,
            "overloaded" | "server_error" => ProviderFailure::Outage,
            "authentication_failed" | "oauth_org_not_allowed" | "cloud_credential_error" | "verification_required" => {
                ProviderFailure::Login
            }
            "billing_error" | "account_on_hold" => ProviderFailure::Billing,
            "model_not_found" => ProviderFailure::Model,
            "invalid_request" if message.contains("single-exchange") => ProviderFailure::TooLong,
            "invalid_request" if regex_is_match!("too (long|large)", message) => ProviderFailure::Conversation,
            "max_output_tokens" => ProviderFailure::Conversation,
            _ => ProviderFailure::Unrecognised,
        }
    }

    fn leaves_the_step(&self, tool: &str, input: &Value) -> bool {
        TOOLS_THAT_LEAVE.contains(&tool) || (tool == "Agent" && input["isolation"].is_string())
    }
}

fn read_response(message: &Value) -> Option<LogEvent> {
    // Claude Code logs its own error messages as the responses of a model with this name.
    let model = text_of(&message["model"]).filter(|model| model != "<synthetic>")?;
    let for_an_hour = message["usage"]["cache_creation"]["ephemeral_1h_input_tokens"].as_u64().unwrap_or(0);
    let usage = TokenUsage::deserialize(&message["usage"]).ok()?;
    let usage = TokenUsage { one_hour_cache_creation_input_tokens: for_an_hour, ..usage };
    Some(LogEvent::Response { id: text_of(&message["id"])?, model: Some(model), usage })
}

/// Estimates the request that has compacted a conversation, since the log has only the sizes before and after. The
/// conversation is in the cache, and what is left of it is mostly the summary.
fn read_compaction(line: &Value) -> Option<LogEvent> {
    let sizes = &line["compactMetadata"];
    let usage = TokenUsage {
        cache_read_input_tokens: sizes["preTokens"].as_u64()?,
        output_tokens: sizes["postTokens"].as_u64().unwrap_or(0),
        ..TokenUsage::default()
    };
    Some(LogEvent::Response { id: text_of(&line["uuid"])?, model: None, usage })
}

/// Reads the window of a subscription whose quota is used up.
fn read_quota(quota: &Value) -> Option<FullWindow> {
    let resets_at = time_of(&quota["resetsAt"]).filter(|_| quota["status"] == "rejected")?;
    let is_for_all_models = matches!(quota["rateLimitType"].as_str(), Some("five_hour" | "seven_day"));
    Some(FullWindow { resets_at, is_for_all_models })
}

/// Reads the end of a spend limit that was set in the Console, which only the error's text names.
fn read_spend_limit(text: &str) -> Option<FullWindow> {
    let (_, day, time) = regex_captures!(r"regain access on ([0-9-]{10}) at ([0-9:]{5}) UTC", text)?;
    Some(FullWindow { resets_at: format!("{day}T{time}:00Z").parse().ok()?, is_for_all_models: true })
}

/// Returns the variables that lyx sets for Claude Code. They are in lyx's settings file too, since the user's settings
/// would override the environment.
fn variables_for<'a>(invocation: &'a ClientInvocation<'_>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let effort = invocation.effort_at_least_low().map(|effort| ("CLAUDE_CODE_EFFORT_LEVEL", effort));
    CLEARED_VARIABLES.into_iter().map(|name| (name, "")).chain(FIXED_VARIABLES).chain(effort)
}

/// Returns the content of lyx's settings file for Claude Code. A flag names that file, so that nothing is written to
/// the user's settings or to the worktree.
fn settings_for(invocation: &ClientInvocation<'_>) -> Value {
    let ClientInvocation { hook_command, attempt_folder, worktree, workdir, inputs, .. } = *invocation;
    let on = |event: &str| (event.to_owned(), json!([{ "hooks": [{ "type": "command", "command": hook_command }] }]));
    let elsewhere = inputs.iter().filter(|input| !input.starts_with(attempt_folder) && !input.starts_with(worktree));
    let mut read_only: Vec<&Path> = elsewhere.clone().filter_map(|input| input.parent()).collect();
    read_only.dedup();
    let top = Some(worktree).filter(|top| *top != workdir);
    // The folder above the attempt's own holds the outputs of earlier attempts, which a complaint points to.
    let folders: Vec<&Path> = read_only.iter().copied().chain(attempt_folder.parent()).chain(top).collect();
    // A denial covers all below its path.
    read_only.extend(elsewhere.map(PathBuf::as_path));
    read_only.retain(|path| !worktree.starts_with(path) && !attempt_folder.starts_with(path));
    let deny = |path: &&Path| format!("Edit(/{}{})", path.display(), if path.is_dir() { "/**" } else { "" });
    let denied: Vec<String> = read_only.iter().map(deny).collect();
    json!({
        "disableAllHooks": false,
        "crossSessionInbound": "refuse",
        "env": Value::from_iter(variables_for(invocation)),
        "permissions": { "additionalDirectories": folders, "deny": denied },
        "hooks": Value::from_iter(HOOKS.map(on)),
    })
}
