//! What each hook of a Claude Code session means for the step.

use std::path::PathBuf;

use git::Git;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use sys::{Code, Error};

use super::transcript::Transcript;
use crate::attempt::Orders;
use crate::{Attempt, Ending, Outcome, keeper};

const NOBODY_TO_ASK: &str =
    "Nobody is watching this session. Decide for yourself, write the assumption down in your output, and go on.";
const NOBODY_TO_PERMIT: &str = "Nobody is here to grant this. Work inside the worktree and the paths that your prompt names, and use the shell for the rest.";

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct HookEvent {
    hook_event_name: String,
    session_id: Option<String>,
    transcript_path: Option<PathBuf>,
    /// Set when the event is a subagent's.
    agent_id: Option<String>,
    background_tasks: Vec<IgnoredAny>,
    last_assistant_message: Option<String>,
    error: Option<String>,
}

#[derive(Default)]
pub(crate) struct Response {
    pub reply: Option<Value>,
    pub ending: Option<Ending>,
}

#[derive(Default)]
pub(crate) struct Session {
    id: Option<String>,
    is_resumed: bool,
    transcripts: Vec<Transcript>,
    sent_back: Vec<Vec<String>>,
}

impl Session {
    pub fn new(orders: &Orders) -> Self {
        Self { is_resumed: orders.resume.is_some(), ..Self::default() }
    }

    pub fn has_started(&self) -> bool {
        self.id.is_some()
    }

    pub fn on_hook(&mut self, event: HookEvent, attempt: &Attempt, orders: &Orders) -> Response {
        let reply = |json| Response { reply: Some(json), ending: None };
        match event.hook_event_name.as_str() {
            "SessionStart" => {
                // It fires again after compaction, and with a new transcript after `/clear`.
                let unseen =
                    event.transcript_path.filter(|path| self.transcripts.iter().all(|known| known.path != *path));
                self.transcripts.extend(unseen.map(Transcript::from_now_on));
                self.id = event.session_id;
                Response::default()
            }
            "PreToolUse" => reply(json!({ "hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": NOBODY_TO_ASK,
            }})),
            "PermissionRequest" => reply(json!({ "hookSpecificOutput": {
                "hookEventName": "PermissionRequest", "decision": { "behavior": "deny", "message": NOBODY_TO_PERMIT },
            }})),
            _ if event.agent_id.is_some() => Response::default(),
            // With background work still running, the session wakes again when that ends.
            "Stop" if event.background_tasks.is_empty() => self.on_stop(event, attempt, orders),
            "StopFailure" => Response { reply: None, ending: Some(provider_failure(event)) },
            _ => Response::default(),
        }
    }

    fn on_stop(&mut self, event: HookEvent, attempt: &Attempt, orders: &Orders) -> Response {
        let end = |ending| Response { reply: None, ending: Some(ending) };
        let inspection = match orders.expectation.inspect(&attempt.outbox(), &Git::at(&orders.worktree)) {
            Ok(inspection) => inspection,
            Err(error) => return end(Ending::Unusable { error }),
        };
        let complaints = inspection.complaints();
        if !complaints.is_empty() && self.sent_back.len() < orders.complaints_allowed as usize {
            let reply = json!({ "decision": "block", "reason": keeper::send_back(&complaints) });
            self.sent_back.push(complaints);
            return Response { reply: Some(reply), ending: None };
        }
        if !complaints.is_empty() && inspection.files.is_empty() {
            return end(Ending::Asking {
                said: sys::text::shorten(&event.last_assistant_message.unwrap_or_default(), 2000),
            });
        }
        end(Ending::Done)
    }

    /// The client fired no hook in time. Its dialogs default to "No", so no key is pressed for it.
    pub fn stalled(screen: &str, orders: &Orders) -> Ending {
        let error =
            Error::new(Code::Client, format!("Claude Code did not start its session. Its screen shows:\n{screen}"));
        let folder = shell_words::quote(&orders.workdir.to_string_lossy()).into_owned();
        Ending::Unusable {
            error: error.hint(format!("answer its questions once, then leave it with /exit: cd {folder} && claude")),
        }
    }

    /// The client's process ended by itself.
    pub fn exited(&self, detail: String) -> Ending {
        // A conversation that cannot be resumed is no fault of the client's, and the next attempt starts a new one.
        if self.has_started() || self.is_resumed {
            return Ending::Died { detail };
        }
        let error = Error::new(Code::Client, format!("Claude Code did not start: {detail}"));
        Ending::Unusable { error: error.hint("see that `claude` works by hand, and that you are logged in") }
    }

    /// Adds what the session knows. Call after the client has exited, since its transcript lags its hooks.
    pub fn complete(self, outcome: Outcome) -> Outcome {
        let usage = self.has_started().then(|| self.transcripts.iter().map(Transcript::usage).sum());
        Outcome { sent_back: self.sent_back, session: self.id, usage, ..outcome }
    }
}

fn provider_failure(event: HookEvent) -> Ending {
    let kind = event.error.unwrap_or_default();
    let detail = format!("{} ({kind})", sys::text::shorten(&event.last_assistant_message.unwrap_or_default(), 500));
    let unusable = |hint| Ending::Unusable {
        error: Error::new(Code::Client, format!("the provider refused: {detail}")).hint(hint),
    };
    match kind.as_str() {
        "rate_limit" => Ending::Limited { detail },
        "authentication_failed" => unusable("log in again: claude /login"),
        "billing_error" => unusable("add credit to the account that Claude Code uses"),
        _ => Ending::Died { detail },
    }
}
