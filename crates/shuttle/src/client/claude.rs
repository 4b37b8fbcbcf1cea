//! Claude Code.

use std::path::{Path, PathBuf};
use std::process::Command;

use confine::ProviderAccess;
use reed::TerminalHost;
use serde::Deserialize;
use serde_json::{Value, json};
use sys::{Machine, Result, fs};

use super::{Entry, Facts, Refusal, Start, effort_of, text_of, time_of};
use crate::orders::Orders;
use crate::provider::words;
use crate::{Attempt, Usage};

pub(super) const FACTS: Facts = Facts {
    command: "claude",
    package: "@anthropic-ai/claude-code",
    login: "claude /login",
    credentials: &[
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_USE_FOUNDRY",
        "ANTHROPIC_AUTH_TOKEN",
        "ANTHROPIC_API_KEY",
        "CLAUDE_CODE_OAUTH_TOKEN",
    ],
    nesting: &[
        "CLAUDECODE",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_SESSION_ID",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_ENV_FILE",
        "CLAUDE_PROJECT_DIR",
    ],
};

const HOOKS: [&str; 7] =
    ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PermissionRequest", "Stop", "StopFailure"];
/// By itself it retries even a lapsed login for three minutes. lyx does the longer waiting.
const RETRIES: (&str, &str) = ("CLAUDE_CODE_MAX_RETRIES", "3");
/// With these it would fire no hook, log no tokens, or wait out a limit by itself for ever.
const TURNED_OFF: [&str; 3] =
    ["CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SKIP_PROMPT_HISTORY", "CLAUDE_CODE_RETRY_WATCHDOG"];

/// What it obeys or runs, in its folder.
const SETTINGS: &str = "settings.json settings.local.json CLAUDE.md keybindings.json agents commands hooks output-styles \
                        plugins rules skills";

/// A cloud through which it can reach its models.
struct Cloud {
    /// The variable that chooses this one.
    switch: &'static str,
    variables: &'static str,
    /// In the home folder.
    credentials: &'static str,
    /// Those of the credentials that are renewed as they expire.
    renewed: &'static [&'static str],
    hosts: &'static str,
}

const CLOUDS: [Cloud; 3] = [
    Cloud {
        switch: "CLAUDE_CODE_USE_BEDROCK",
        variables: "AWS_",
        credentials: ".aws",
        renewed: &[".aws/sso/cache", ".aws/cli/cache"],
        hosts: "bedrock*.*.amazonaws.com sts.amazonaws.com sts.*.amazonaws.com oidc.*.amazonaws.com portal.sso.*.amazonaws.com",
    },
    Cloud {
        switch: "CLAUDE_CODE_USE_VERTEX",
        variables: "GOOGLE_ GCLOUD_ CLOUDSDK_",
        credentials: ".config/gcloud",
        renewed: &[],
        hosts: "*aiplatform.googleapis.com aiplatform.*.rep.googleapis.com oauth2.googleapis.com sts.googleapis.com \
                iamcredentials.googleapis.com",
    },
    Cloud {
        switch: "CLAUDE_CODE_USE_FOUNDRY",
        variables: "AZURE_",
        credentials: ".azure",
        renewed: &[".azure"],
        hosts: "*.services.ai.azure.com login.microsoftonline.com",
    },
];

pub(super) fn provider(machine: &Machine) -> ProviderAccess {
    let home = machine.home().unwrap_or(Path::new("/"));
    let folder = machine.folder_from_variable("CLAUDE_CONFIG_DIR", ".claude").unwrap_or_default();
    let state_file = if machine.has_variable("CLAUDE_CONFIG_DIR") { &folder } else { home }.join(".claude.json");
    let settings = fs::read_text(&folder.join("settings.json")).unwrap_or_default();
    let settings: Value = serde_json::from_str(&settings).unwrap_or_default();
    let value_of = |name: &str| settings["env"][name].as_str().or(machine.variable(name));
    let addresses = settings["env"].as_object().into_iter().flatten().filter(|(name, _)| name.ends_with("BASE_URL"));

    let mut provider = ProviderAccess {
        variables: words("ANTHROPIC_ CLAUDE_"),
        state: vec![folder.clone(), state_file.clone()],
        settings: SETTINGS.split_whitespace().map(|name| folder.join(name)).collect(),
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

pub(super) fn start(
    mut command: Command,
    hook: &str,
    attempt: &Attempt,
    orders: &Orders,
    machine: &Machine,
) -> Result<Start> {
    let settings = attempt.folder.join("claude-settings.json");
    let job = &orders.job;
    fs::write(&settings, format!("{:#}", settings_for(hook, attempt, orders)))?;

    command.envs(Some(RETRIES).filter(|(name, _)| !machine.has_variable(name)));
    command.envs(variables_for(orders));
    // Unlike bypassing permissions, this works as root and raises no dialog.
    command.args(["--permission-mode", "acceptEdits", "--allowedTools", "Bash"]);
    if job.has_tools {
        let server = json!({ "command": machine.lyx, "args": ["mcp", "--restricted", "-C", orders.worktree] });
        command.args(["mcp__lyx", "--mcp-config", &json!({ "mcpServers": { "lyx": server } }).to_string()]);
    }
    command.arg("--settings").arg(settings);
    command.args(job.spec.model.iter().map(|model| format!("--model={model}")));
    command.args(effort_of(orders).map(|effort| format!("--effort={effort}")));
    if let Some(earlier) = &job.continuation {
        command.arg(format!("--resume={}", earlier.session)).args(earlier.forks.then_some("--fork-session"));
    }
    command.args((orders.host == TerminalHost::Headless).then_some("--print"));
    Ok(Start { command, typed: None })
}

/// They stand in lyx's settings too, since the user's settings would beat the environment.
fn variables_for(orders: &Orders) -> impl Iterator<Item = (&str, &str)> {
    let effort = effort_of(orders).map(|effort| ("CLAUDE_CODE_EFFORT_LEVEL", effort));
    // A turn that ends with a wake-up scheduled would be taken for the end of the work.
    TURNED_OFF.into_iter().map(|name| (name, "")).chain([("CLAUDE_CODE_DISABLE_CRON", "1")]).chain(effort)
}

/// Given by a flag, so that nothing is written to the user's settings or to the worktree.
fn settings_for(hook: &str, attempt: &Attempt, orders: &Orders) -> Value {
    let on = |event: &str| (event.to_owned(), json!([{ "hooks": [{ "type": "command", "command": hook }] }]));
    let elsewhere = orders
        .inputs
        .iter()
        .filter(|input| !input.starts_with(&attempt.folder) && !input.starts_with(&orders.worktree));
    let mut read_only: Vec<&Path> = elsewhere.clone().filter_map(|input| input.parent()).collect();
    read_only.dedup();
    let top = Some(orders.worktree.as_path()).filter(|top| *top != orders.workdir);
    // The folder above the attempt's own holds the outputs of earlier attempts, which a complaint points to.
    let folders: Vec<&Path> = read_only.iter().copied().chain(attempt.folder.parent()).chain(top).collect();
    // A denial covers all below its path.
    read_only.extend(elsewhere.map(PathBuf::as_path));
    read_only.retain(|path| !orders.worktree.starts_with(path) && !attempt.folder.starts_with(path));
    let deny = |path: &&Path| format!("Edit(/{}{})", path.display(), if path.is_dir() { "/**" } else { "" });
    let denied: Vec<String> = read_only.iter().map(deny).collect();
    json!({
        "disableAllHooks": false,
        "env": Value::from_iter(variables_for(orders)),
        "permissions": { "additionalDirectories": folders, "deny": denied },
        "hooks": Value::from_iter(HOOKS.map(on)),
    })
}

pub(super) fn read(line: &Value) -> Vec<Entry> {
    let message = &line["message"];
    let response = || {
        // Its own error messages are logged as a model's.
        let model = text_of(&message["model"]).filter(|model| model != "<synthetic>")?;
        Some(Entry::Response {
            id: text_of(&message["id"])?,
            model,
            usage: Usage::deserialize(&message["usage"]).ok()?,
        })
    };
    let call = |block: &Value| match block["type"].as_str()? {
        "tool_use" => Some(Entry::Call {
            id: text_of(&block["id"])?,
            what: format!("{} {}", block["name"].as_str()?, block["input"]),
        }),
        "tool_result" => {
            Some(Entry::CallEnded { id: text_of(&block["tool_use_id"])?, failed: block["is_error"] == true })
        }
        _ => None,
    };
    let reset = time_of(&line["quotaLimits"]["resetsAt"]).filter(|_| line["quotaLimits"]["status"] == "rejected");
    let failed = line["error"].as_str().filter(|_| line["isApiErrorMessage"] == true).map(|kind| {
        let said = message["content"][0]["text"].as_str().unwrap_or_default();
        Entry::RequestFailed(failure(kind, said), format!("{said} ({kind})"))
    });
    let calls = message["content"].as_array().into_iter().flatten().filter_map(call);
    response().into_iter().chain(calls).chain(reset.map(Entry::Reset)).chain(failed).collect()
}

pub(super) fn failure(kind: &str, said: &str) -> Refusal {
    match kind {
        "rate_limit" => Refusal::Limit,
        "overloaded" | "server_error" => Refusal::Outage,
        "authentication_failed" | "oauth_org_not_allowed" | "cloud_credential_error" | "verification_required" => {
            Refusal::Login
        }
        "billing_error" | "account_on_hold" => Refusal::Billing,
        "model_not_found" => Refusal::Model,
        "invalid_request" if said.contains("single-exchange") => Refusal::TooLong,
        _ => Refusal::Other,
    }
}
