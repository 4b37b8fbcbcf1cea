//! What a running client reports, in terms that are the same for all clients.

use serde_json::Value;
use sys::clock::Timestamp;
use sys::{Error, ErrorCode};

use super::interface::ClientDescription;
use crate::{AttemptEnding, TokenUsage};

/// An event that a line of a client's log reports.
#[derive(Debug, PartialEq)]
pub(crate) enum LogEvent {
    /// The model has responded. The same response may be logged several times, and the last one counts.
    Response { id: String, model: String, usage: TokenUsage },
    /// A tool call has started. `signature` is the tool's name, a space, and the tool's input.
    CallStarted { id: String, signature: String },
    /// A tool call has ended.
    CallEnded { id: String, failed: bool },
    /// A usage limit is reached, and resets at this time.
    LimitResets(Timestamp),
    /// A turn of the agent has started or ended.
    Turn { is_over: bool },
    /// A turn has failed, with this message from the client.
    TurnFailed(ProviderFailure, String),
    /// A request has failed with this message, but the client may yet go on.
    RequestFailed(ProviderFailure, String),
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
    /// The account has no credit, or is on hold.
    Billing,
    /// The model does not exist, or the account may not use it.
    Model,
    /// The prompt alone is more than the model takes.
    TooLong,
    Other,
}

impl ProviderFailure {
    /// Returns how an attempt ends when `client` reports this failure with `message`.
    pub fn ending(self, client: &ClientDescription, message: &str) -> AttemptEnding {
        let title = client.title;
        let detail = sys::text::shorten(message, 500);
        let hint = match self {
            Self::Limit | Self::Outage => return AttemptEnding::Limited { detail, until: None },
            Self::Other => return AttemptEnding::Died { detail },
            Self::Login => format!("log in again: {}", client.login_command),
            Self::Billing => format!("add credit to the account that {title} uses"),
            Self::Model => "name a model that the account has, in `lyx config` or with --model".to_owned(),
            Self::TooLong => "shorten the stencil or the intent, or name a model that takes more".to_owned(),
        };
        AttemptEnding::Unusable {
            error: Error::new(ErrorCode::Client, format!("the provider refused {title}: {detail}")).hint(hint),
        }
    }
}

/// Returns a JSON value's text, if it is a string.
pub(super) fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

/// Reads a JSON number as seconds since the Unix epoch.
pub(super) fn time_of(seconds: &Value) -> Option<Timestamp> {
    Timestamp::from_second(seconds.as_i64()?).ok()
}
