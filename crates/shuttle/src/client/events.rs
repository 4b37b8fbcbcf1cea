//! What a running client reports, in terms that are the same for all clients.

use serde_json::Value;
use sys::clock::Timestamp;

use crate::TokenUsage;

/// An event that a line of a client's log reports.
#[derive(Debug, PartialEq)]
pub(crate) enum LogEvent {
    /// The model has responded. The same response may be logged several times, and the last one counts. If it names no
    /// model, it has that of the response before it.
    Response { id: String, model: Option<String>, usage: TokenUsage },
    /// A tool call has started. `signature` is the tool's name, a space, and the tool's input.
    CallStarted { id: String, signature: String },
    /// A tool call has ended.
    CallEnded { id: String, failed: bool },
    /// The quota of a usage window is used up.
    WindowFull(FullWindow),
    /// A turn of the agent has started or ended.
    Turn { is_over: bool },
    /// A turn has failed, with this message from the client.
    TurnFailed(ProviderFailure, String),
    /// A request has failed with this message, but the client may yet go on.
    RequestFailed(ProviderFailure, String),
}

/// A span of time, such as five hours or a week, whose quota of usage an account has used up.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct FullWindow {
    pub resets_at: Timestamp,
    /// Whether the quota is the whole account's, and not that of some models.
    pub is_for_all_models: bool,
}

/// The reason why a request to a model's provider has failed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum ProviderFailure {
    /// A usage limit or a rate limit is reached.
    Limit,
    /// The provider is down, overloaded or out of reach.
    Outage,
    /// The login is missing, has expired or is not allowed.
    Login,
    /// The login could not be renewed, perhaps because another session has just done that.
    LoginRenewal,
    /// The account has no credit, has reached a cap on spending, or is on hold.
    Billing,
    /// The model does not exist, or the account may not use it.
    Model,
    /// The prompt alone is more than the model takes.
    TooLong,
    /// The agent's own conversation is the cause, as when it has outgrown the model.
    Conversation,
    /// lyx does not know this refusal.
    Unrecognised,
}

/// Returns a JSON value's text, if it is a string.
pub(super) fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

/// Reads a JSON number as seconds since the Unix epoch.
pub(super) fn time_of(seconds: &Value) -> Option<Timestamp> {
    Timestamp::from_second(seconds.as_i64()?).ok()
}
