//! What the user has chosen: the `confinement` setting, and the config module of that name.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sys::Machine;
use sys::reap::Load;

/// What a strictly confined check may use, unless the user has said.
const STRICT_LIMIT: Load = Load { memory: 8 << 30, processes: 2048 };

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub confinement: Confinement,
    pub openings: Openings,
}

/// The `confinement` setting.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Confinement {
    /// A sandbox that keeps the user's files and credentials out of reach.
    #[default]
    Standard,
    /// No sandbox. Git is still kept apart.
    None,
    /// As `Required` where bubblewrap works, and otherwise as far as this machine can.
    Auto,
    /// As `Standard`, with a narrower sandbox for checks and a proxy for agents.
    Required,
}

/// The `confinement` config module: what is opened in a sandbox, and its limits.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Openings {
    /// `None` leaves it to the [`Confinement`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
    pub variables: Vec<String>,
    /// As typed, so perhaps starting with `~`.
    pub read: Vec<String>,
    pub write: Vec<String>,
    /// In bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub processes: Option<u32>,
    /// What an agent behind the proxy may reach besides its provider and the package registries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
}

/// Which checks and set-up commands reach the network.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Network {
    None,
    Setup,
    All,
}

impl Confinement {
    pub(crate) fn is_strict(self) -> bool {
        matches!(self, Self::Auto | Self::Required)
    }
}

impl Openings {
    /// These, with what a strictly confined check has where the user has said nothing.
    pub(crate) fn strict(&self) -> Self {
        Self {
            network: self.network.or(Some(Network::Setup)),
            memory: self.memory.or(Some(STRICT_LIMIT.memory)),
            processes: self.processes.or(Some(STRICT_LIMIT.processes)),
            hosts: Vec::new(),
            ..self.clone()
        }
    }

    pub(crate) fn limit(&self) -> Option<Load> {
        let limit = Load { memory: self.memory.unwrap_or(u64::MAX), processes: self.processes.unwrap_or(u32::MAX) };
        (self.memory.is_some() || self.processes.is_some()).then_some(limit)
    }

    pub(crate) fn opens_variable(&self, name: &str) -> bool {
        self.variables.iter().any(|open| open == name)
    }
}

/// A path as a person types it, which may start with `~`.
pub(crate) fn typed_path(machine: &Machine, path: &str) -> PathBuf {
    match (path.strip_prefix('~'), machine.home()) {
        (Some(rest), Some(home)) => home.join(rest.trim_start_matches('/')),
        _ => PathBuf::from(path),
    }
}
