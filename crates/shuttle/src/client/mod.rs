//! Clients: the agent programs, such as Claude Code, whose sessions lyx follows.
//!
//! To add a client, implement [`AgentClient`] in a new file of this folder, and add a line to [`REGISTRY`]. Code
//! outside that file asks for a capability, and never for a client's name.
//!
//! - `interface` has the trait, and the types in which a client describes itself.
//! - `invocation` has what a client needs in order to start, and `events` has what it reports while it runs.
//! - `name` has [`ClientName`], by which settings, stored files and other crates refer to a client.

mod claude;
mod codex;
mod events;
mod interface;
mod invocation;
mod name;

pub(crate) use self::events::{FullWindow, LogEvent, ProviderFailure};
pub(crate) use self::interface::AgentClient;
pub use self::invocation::SessionContinuation;
pub(crate) use self::invocation::{AgentCommand, ClientInvocation};
pub use self::name::ClientName;

/// Every client, under the lowercase name that users type and that lyx stores. The first is the default engine, and
/// help and messages list them in this order.
#[rustfmt::skip]
const REGISTRY: &[(&str, &dyn AgentClient)] = &[
    ("claude", &claude::ClaudeCode),
    ("codex", &codex::Codex),
];

/// Tells the crates below this one which files and variables belong to each client. A process must call this before it
/// confines a program or makes a worktree.
pub fn register_client_footprints() {
    confine::ClientFootprint::register(ClientName::all().map(|name| name.client().description().footprint));
}

/// Splits a list that has spaces between its items.
pub(crate) fn words(list: &str) -> Vec<String> {
    list.split_whitespace().map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_lines_of_logs() {
        let samples = [
            r#"{"message": {"id": "a", "model": "b", "usage": {"input_tokens": 1}, "content": [{"type": "tool_use",
                "id": "c", "name": "d"}]}, "quotaLimits": {"status": "rejected", "resetsAt": 1900000000}}"#,
            r#"{"type": "token_usage_record", "payload": {"response_id": "a", "usage": {"cached_input_tokens": 2}}}"#,
            r#"{"payload": {"type": "token_count",
                "rate_limits": {"primary": {"used_percent": 100, "resets_at": 1}}}}"#,
        ];
        fuzz::text(&samples, |it| {
            let line = serde_json::from_str(it).ok()?;
            Some(Vec::from_iter(ClientName::all().map(|name| name.client().read_log_line(&line))))
        });
    }

    #[test]
    fn the_sandbox_hides_each_clients_state_from_other_programs() {
        let home = tempfile::tempdir().unwrap();
        let variables = [("HOME".into(), home.path().into())].into();
        let machine = sys::Machine { lyx: "lyx".into(), search_path: None, variables };
        register_client_footprints();
        let hidden = confine::credential_files(&machine);
        for path in ClientName::all().flat_map(|name| name.client().provider_access(&machine).state) {
            let is_hidden = hidden.iter().any(|folder| path.starts_with(folder));
            assert!(is_hidden, "add {} to the client's `login_paths`", path.display());
        }
    }
}
