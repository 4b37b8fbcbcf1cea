//! Codex.

use std::process::Command;

use confine::ProviderAccess;
use reed::TerminalHost;
use serde_json::{Value, json};
use sys::{Error, ErrorCode, Machine, Result, fs};

use super::{Entry, Facts, Refusal, Start, effort_of, text_of, time_of};
use crate::orders::Orders;
use crate::provider::words;
use crate::{Attempt, Usage};

pub(super) const FACTS: Facts = Facts {
    command: "codex",
    package: "@openai/codex",
    login: "codex login",
    credentials: &["CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY"],
    nesting: &["CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"],
};

const HOOKS: [&str; 6] = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "SubagentStart", "Stop"];
/// In characters. Codex refuses more.
const PROMPT_LIMIT: usize = 1 << 20;
/// In bytes, with a margin below the kernel's limit for one argument.
const ARGUMENT_LIMIT: usize = 100_000;
/// Stands in for a prompt that is too long for an argument. Its hook shows that no dialog is up, and holds it back.
const KNOCK: &str = "The task follows.";
/// It calls these usage limits too, but no waiting ends them.
const UNPAID: [&str; 3] = ["Quota exceeded", "To use Codex with your ChatGPT plan", "is out of credits"];

/// What it obeys or runs, in its folder.
const SETTINGS: &str = "config.toml hooks.json AGENTS.md AGENTS.override.md prompts rules";

pub(super) fn provider(machine: &Machine) -> ProviderAccess {
    let folder = machine.folder_from_variable("CODEX_HOME", ".codex").unwrap_or_default();
    let config: toml::Table =
        fs::read_text(&folder.join("config.toml")).ok().and_then(|it| it.parse().ok()).unwrap_or_default();
    let text = |value: &toml::Value| value.as_str().map(String::from);
    let mut provider = ProviderAccess {
        variables: words("CODEX_ OPENAI_"),
        settings: SETTINGS.split(' ').map(|name| folder.join(name)).collect(),
        state: vec![folder],
        hosts: words("api.openai.com auth.openai.com chatgpt.com *.chatgpt.com"),
        ..ProviderAccess::default()
    };
    provider.hosts.extend(["openai_base_url", "chatgpt_base_url"].iter().filter_map(|key| text(config.get(*key)?)));
    for configured in
        config.get("model_providers").and_then(toml::Value::as_table).into_iter().flat_map(|it| it.values())
    {
        let headers = configured.get("env_http_headers").and_then(toml::Value::as_table);
        provider
            .variables
            .extend(headers.into_iter().flat_map(|it| it.values()).chain(configured.get("env_key")).filter_map(text));
        provider.hosts.extend(configured.get("base_url").and_then(text));
    }
    provider
}

pub(super) fn start(mut command: Command, hook: &str, attempt: &Attempt, orders: &Orders) -> Result<Start> {
    let prompt = String::from_utf8_lossy(&fs::read(&attempt.prompt())?.unwrap_or_default()).into_owned();
    let length = prompt.chars().count();
    let job = &orders.job;
    let is_headless = orders.host == TerminalHost::Headless;
    if length > PROMPT_LIMIT {
        return Err(Error::new(
            ErrorCode::Client,
            format!("the prompt has {length} characters, and Codex takes {PROMPT_LIMIT}"),
        )
        .hint("shorten the stencil or the intent, or use another engine"));
    }

    command.args(is_headless.then_some("exec")).args(job.continuation.as_ref().map(|_| "resume"));
    // Its daemon would keep working after the step has ended.
    command.arg(if is_headless { "--skip-git-repo-check" } else { "--no-daemon" });
    // Its sandbox keeps an agent from committing, and from the network that the project's tests may need.
    command.args(["--dangerously-bypass-approvals-and-sandbox", "--dangerously-bypass-hook-trust"]);
    // A JSON string is a TOML string too.
    let hooks = HOOKS.map(|event| format!("hooks.{event}=[{{hooks=[{{type=\"command\",command={}}}]}}]", json!(hook)));
    let effort = effort_of(orders).map(|effort| format!("model_reasoning_effort={}", json!(effort)));
    let fixed = ["features.hooks=true", "check_for_update_on_startup=false"].map(String::from);
    for setting in hooks.into_iter().chain(fixed).chain(effort) {
        command.arg("--config").arg(setting);
    }
    command.args(job.spec.model.iter().map(|model| format!("--model={model}")));
    command.arg("--").args(job.continuation.iter().map(|earlier| &earlier.session));

    if is_headless {
        command.arg("-");
        return Ok(Start { command, typed: None });
    }
    sys::process::read_from_terminal(&mut command);
    let typed = Some(prompt.clone()).filter(|prompt| prompt.len() > ARGUMENT_LIMIT || prompt.contains('\0'));
    command.arg(if typed.is_some() { KNOCK } else { &prompt });
    Ok(Start { command, typed })
}

pub(super) fn read(line: &Value) -> Vec<Entry> {
    let payload = &line["payload"];
    let entry = match (line["type"].as_str(), payload["type"].as_str()) {
        (Some("token_usage_record"), _) => response(payload),
        (_, Some("token_count")) => {
            let windows = ["primary", "secondary"].map(|name| &payload["rate_limits"][name]).into_iter();
            let full = windows.filter(|window| window["used_percent"].as_f64() >= Some(100.0));
            full.filter_map(|window| time_of(&window["resets_at"])).max().map(Entry::Reset)
        }
        (_, Some("item_completed")) => text_of(&payload["item"]["id"])
            .zip(payload["item"]["status"].as_str())
            .map(|(id, status)| Entry::CallEnded { id, failed: status == "failed" }),
        (_, Some("task_complete")) => failure(&payload["error"]),
        _ => None,
    };
    let turn = match payload["type"].as_str() {
        Some("task_started") => Some(Entry::Turn { is_over: false }),
        Some("task_complete" | "turn_aborted") => Some(Entry::Turn { is_over: true }),
        _ => None,
    };
    entry.into_iter().chain(turn).collect()
}

fn response(record: &Value) -> Option<Entry> {
    let count = |name: &str| record["usage"][name].as_u64().unwrap_or(0);
    let written = count("cache_write_input_tokens");
    let read = count("cached_input_tokens");
    let usage = Usage {
        // Its count of input includes the cached.
        input_tokens: count("input_tokens").saturating_sub(written).saturating_sub(read),
        output_tokens: count("output_tokens"),
        cache_creation_input_tokens: written,
        cache_read_input_tokens: read,
    };
    Some(Entry::Response {
        id: text_of(&record["response_id"])?,
        model: text_of(&record["model"]).unwrap_or_default(),
        usage,
    })
}

fn failure(error: &Value) -> Option<Entry> {
    let said = error["message"].as_str()?;
    let info = &error["codex_error_info"];
    // A word, or a word with the HTTP status under it.
    let (kind, status) = match info.as_object().and_then(|info| info.iter().next()) {
        Some((kind, detail)) => (kind.as_str(), detail["http_status_code"].as_u64()),
        None => (info.as_str().unwrap_or_default(), None),
    };
    let cause = match (kind, status) {
        ("unauthorized", _) | (_, Some(401)) => Refusal::Login,
        ("usage_limit_exceeded", _) if UNPAID.iter().any(|words| said.contains(words)) => Refusal::Billing,
        (_, Some(402)) => Refusal::Billing,
        (_, Some(404)) => Refusal::Model,
        _ if said.contains("is not supported when using Codex") => Refusal::Model,
        ("usage_limit_exceeded" | "rate_limit_exceeded", _) | (_, Some(429)) => Refusal::Limit,
        ("server_overloaded" | "internal_server_error", _) | (_, Some(500..)) => Refusal::Outage,
        ("http_connection_failed" | "response_stream_connection_failed" | "response_stream_disconnected", None) => {
            Refusal::Outage
        }
        _ if said.starts_with("stream disconnected") => Refusal::Outage,
        _ => Refusal::Other,
    };
    Some(Entry::TurnFailed(cause, said.to_owned()))
}
