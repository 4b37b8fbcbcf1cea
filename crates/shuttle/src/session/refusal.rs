//! What a provider's refusal means for an attempt: a wait, a stop for a person, or a failure of the agent's.

use sys::{Error, ErrorCode};

use crate::client::{AgentClient, FullWindow, ProviderFailure};
use crate::{AttemptEnding, AttemptParameters, LimitKind};

/// A failed request that has ended a session: its cause, and the client's words for it.
pub(super) struct Refusal {
    pub cause: ProviderFailure,
    pub message: String,
}

impl Refusal {
    /// Returns how the attempt ends. `window` is the usage window that the session's log has shown to be full, if any.
    pub fn ending(
        &self,
        client: &dyn AgentClient,
        job: &AttemptParameters,
        window: Option<FullWindow>,
    ) -> AttemptEnding {
        let client = client.description();
        let title = client.title;
        let detail = sys::text::shorten(&self.message, 500);
        let hint = match (self.cause, window) {
            // An account that may go on with credits is told that it has none, although its window will reset.
            (ProviderFailure::Limit | ProviderFailure::Billing, Some(FullWindow { resets_at, is_for_all_models })) => {
                let kind = if is_for_all_models { LimitKind::Account } else { LimitKind::Model };
                return AttemptEnding::Limited { detail, kind, until: Some(resets_at) };
            }
            // A quota can be used up without stopping the agent, so its reset says nothing about an outage's end.
            (ProviderFailure::Limit | ProviderFailure::Outage, _) => {
                return AttemptEnding::limited(LimitKind::Model, detail);
            }
            // The next session reads the login that the other one has saved.
            (ProviderFailure::LoginRenewal, _) if job.limits_met == 0 => {
                return AttemptEnding::limited(LimitKind::Model, detail);
            }
            (ProviderFailure::Billing, None) if job.has_fallback => {
                return AttemptEnding::limited(LimitKind::Credit, detail);
            }
            (ProviderFailure::Unrecognised, _) => return AttemptEnding::limited(LimitKind::Unrecognised, detail),
            (ProviderFailure::Conversation, _) => return AttemptEnding::Died { detail },
            (ProviderFailure::Login | ProviderFailure::LoginRenewal, _) => {
                format!("log in again: {}", client.login_command)
            }
            (ProviderFailure::Billing, None) => {
                format!("add credit to the account that {title} uses, raise its cap, or name another model")
            }
            (ProviderFailure::Model, _) => {
                "name a model that the account has, in `lyx config` or with --model".to_owned()
            }
            (ProviderFailure::TooLong, _) => {
                "shorten the stencil or the intent, or name a model that takes more".to_owned()
            }
        };
        AttemptEnding::Unusable {
            error: Error::new(ErrorCode::Client, format!("the provider refused {title}: {detail}")).hint(hint),
        }
    }
}
