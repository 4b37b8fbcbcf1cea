use std::time::Duration;

use landing::Mode;
use serde::{Deserialize, Serialize};
use shuttle::{EngineName, Settings};
use sys::clock::Timestamp;
use sys::stored::Stored;

use crate::config::Config;

/// `task.json`: what the operator asked for. No agent can change it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Task {
    pub intent: String,
    /// What `loom amend` has added to the intent.
    pub amendments: Vec<String>,
    pub created: Timestamp,
    pub flags: Flags,
    /// The gate, fixed when the task is made. Without one, only an approval lets the change land.
    pub verify: Option<String>,
    pub rules: Rules,
    /// The commit's message, once a person has begun to land the task with `fabric merge`.
    pub by_hand: Option<String>,
}

/// The settings that decide a run's course. They are taken from the config each time that the task is run, and
/// recorded, so that a replay goes by the ones that held then.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rules {
    pub attempts: u32,
    pub setup: Option<String>,
    pub check_timeout: Duration,
    pub webster: webster::Limits,
    pub mends: u32,
}

impl Rules {
    pub fn of(config: &Config) -> Self {
        let (attempts, setup, check_timeout) =
            (config.shuttle.attempts, config.evidence.setup.clone(), config.evidence.timeout);
        Self { attempts, setup, check_timeout, webster: config.webster, mends: config.mends }
    }
}

impl Stored for Task {
    const VERSION: u32 = 1;
}

/// The flags of `run`, as typed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flags {
    pub base: Option<String>,
    pub recipe: Option<String>,
    pub verify: Option<String>,
    pub allow_failing: bool,
    pub engine: Option<EngineName>,
    pub agent_cmd: Option<String>,
    pub lanes: Option<u32>,
    pub land: Option<Mode>,
}

impl Task {
    pub const PATH: &str = "task.json";

    pub fn new(intent: &str, flags: Flags, verify: Option<String>, config: &Config) -> Self {
        let (intent, created, rules) = (intent.to_owned(), sys::clock::now(), Rules::of(config));
        Self { intent, amendments: Vec::new(), created, flags, verify, rules, by_hand: None }
    }

    pub fn whole_intent(&self) -> String {
        let added = self.amendments.iter().map(|text| format!("\n\nAdded later: {text}"));
        added.fold(self.intent.clone(), |intent, added| intent + &added)
    }

    /// The task with these flags given again.
    pub fn updated(&self, new: &Flags) -> Self {
        let (old, new) = (self.flags.clone(), new.clone());
        Self {
            verify: new.verify.as_deref().map_or(self.verify.clone(), as_command),
            flags: Flags {
                base: new.base.or(old.base),
                recipe: new.recipe.or(old.recipe),
                verify: new.verify.or(old.verify),
                allow_failing: new.allow_failing || old.allow_failing,
                // A command that is given now is meant to be used, whatever engine was named before.
                engine: new.engine.or(old.engine.filter(|_| new.agent_cmd.is_none())),
                agent_cmd: new.agent_cmd.or(old.agent_cmd),
                lanes: new.lanes.or(old.lanes),
                land: new.land.or(old.land),
            },
            ..self.clone()
        }
    }
}

impl Flags {
    /// The hub's agent settings, with what these flags override.
    pub(crate) fn over(&self, settings: &Settings) -> Settings {
        let implied = self.agent_cmd.as_ref().map(|_| EngineName::Command);
        Settings {
            engine: self.engine.or(implied).unwrap_or(settings.engine),
            command: self.agent_cmd.clone().or(settings.command.clone()),
            ..settings.clone()
        }
    }
}

/// A blank command would pass on anything, so it means that there is none.
pub(crate) fn as_command(text: &str) -> Option<String> {
    (!text.trim().is_empty()).then(|| text.to_owned())
}
