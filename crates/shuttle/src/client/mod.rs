//! The two clients whose sessions lyx follows: how each is started, and how each words what has happened.
//!
//! Both call lyx's hooks in the same shape, and keep a log of JSON lines. No key is pressed on the strength
//! of their screens.

mod claude;
mod codex;

use std::path::{Path, PathBuf};
use std::process::Command;

use confine::ProviderAccess;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sys::clock::Timestamp;
use sys::{Error, ErrorCode, Machine, Result};

use crate::orders::Orders;
use crate::{Attempt, Ending, Usage};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Client {
    #[strum(to_string = "Claude Code")]
    Claude,
    Codex,
}

pub(crate) struct Facts {
    pub command: &'static str,
    pub package: &'static str,
    login: &'static str,
    /// The variables that take the place of a login, the strongest first.
    credentials: &'static [&'static str],
    /// What an outer client sets for its children. An inner one that saw them would take itself for a part of it.
    nesting: &'static [&'static str],
}

/// How a client is started.
pub(crate) struct Start {
    pub command: Command,
    /// The prompt, if it must be typed once the session has shown that it is ready.
    pub typed: Option<String>,
}

/// What a line of a client's log says.
#[derive(Debug, PartialEq)]
pub(crate) enum Entry {
    /// The same response may be logged several times, and the last counts.
    Response {
        id: String,
        model: String,
        usage: Usage,
    },
    /// `what` is the same for two calls of one tool with the same arguments.
    Call {
        id: String,
        what: String,
    },
    CallEnded {
        id: String,
        failed: bool,
    },
    /// When the usage limit that was met ends.
    Reset(Timestamp),
    Turn {
        is_over: bool,
    },
    /// With what the client said.
    TurnFailed(Refusal, String),
    /// A request has failed, and the client may yet go on.
    RequestFailed(Refusal, String),
}

impl Client {
    pub(crate) fn facts(self) -> &'static Facts {
        match self {
            Self::Claude => &claude::FACTS,
            Self::Codex => &codex::FACTS,
        }
    }

    /// Where its credential comes from, in words. A key in the environment is metered, even for a subscriber.
    pub fn credential(self, machine: &Machine) -> String {
        match self.facts().credentials.iter().find(|name| machine.has_variable(name)) {
            Some(name) => format!("{self} is given {name} from the environment, which may take the place of its login"),
            None => format!("{self} uses its own login or settings"),
        }
    }

    /// What it needs in a sandbox, going by the user's variables and its own settings.
    pub(crate) fn provider(self, machine: &Machine) -> ProviderAccess {
        match self {
            Self::Claude => claude::provider(machine),
            Self::Codex => codex::provider(machine),
        }
    }

    /// Adds its arguments to `command`, which starts its program. `hook` is the shell command that reaches the keeper.
    pub(crate) fn start(
        self,
        mut command: Command,
        hook: &str,
        attempt: &Attempt,
        orders: &Orders,
        machine: &Machine,
    ) -> Result<Start> {
        for name in self.facts().nesting {
            command.env_remove(name);
        }
        command.stdin(attempt.open_prompt()?);
        match self {
            Self::Claude => claude::start(command, hook, attempt, orders, machine),
            Self::Codex => codex::start(command, hook, attempt, orders),
        }
    }

    /// The logs' formats are the clients' own, so a line that makes no sense says nothing.
    pub(crate) fn read(self, line: &Value) -> Vec<Entry> {
        match self {
            Self::Claude => claude::read(line),
            Self::Codex => codex::read(line),
        }
    }

    /// The logs of the subagents that the session of `log` has started, where they can be told by their place.
    pub(crate) fn subagent_logs(self, log: &Path) -> Vec<PathBuf> {
        sys::fs::files_below(&log.with_extension("").join("subagents")).filter(|_| self == Self::Claude).collect()
    }

    /// Where the log of `session` may be. Claude Code files each by the folder that its session worked in.
    pub(crate) fn logs_of(self, session: &str, known: &Path) -> Vec<PathBuf> {
        let projects = known.ancestors().nth(2).filter(|_| self == Self::Claude).and_then(|it| it.read_dir().ok());
        projects.into_iter().flatten().flatten().map(|it| it.path().join(format!("{session}.jsonl"))).collect()
    }

    /// What Claude Code's `StopFailure` hook means.
    pub(crate) fn failure(kind: &str, said: &str) -> Refusal {
        claude::failure(kind, said)
    }

    pub(crate) fn refusal(self, cause: Refusal, said: &str) -> Ending {
        let detail = sys::text::shorten(said, 500);
        let hint = match cause {
            Refusal::Limit | Refusal::Outage => return Ending::Limited { detail, until: None },
            Refusal::Other => return Ending::Died { detail },
            Refusal::Login => format!("log in again: {}", self.facts().login),
            Refusal::Billing => format!("add credit to the account that {self} uses"),
            Refusal::Model => "name a model that the account has, in `lyx config` or with --model".to_owned(),
            Refusal::TooLong => "shorten the stencil or the intent, or name a model that takes more".to_owned(),
        };
        Ending::Unusable {
            error: Error::new(ErrorCode::Client, format!("the provider refused {self}: {detail}")).hint(hint),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Refusal {
    Limit,
    /// Or an overload.
    Outage,
    Login,
    Billing,
    Model,
    /// The prompt alone is more than the model takes.
    TooLong,
    Other,
}

/// Neither client's models take `minimal`.
fn effort_of(orders: &Orders) -> Option<&str> {
    orders.job.spec.effort.as_deref().map(|effort| if effort == "minimal" { "low" } else { effort })
}

fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(String::from)
}

fn time_of(seconds: &Value) -> Option<Timestamp> {
    Timestamp::from_second(seconds.as_i64()?).ok()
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
            r#"{"payload": {"type": "token_count", "rate_limits": {"primary": {"used_percent": 100, "resets_at": 1}}}}"#,
        ];
        fuzz::text(&samples, |it| {
            serde_json::from_str(it).ok().map(|line| [Client::Claude, Client::Codex].map(|client| client.read(&line)))
        });
    }
}
