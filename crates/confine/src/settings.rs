//! The user's settings for sandboxes: the `confinement` setting, and the config module of that name.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sys::Machine;
use sys::reap::ResourceUsage;

/// The memory and the processes that a strictly confined check may use, unless the user has set other limits.
const STRICT_LIMIT: ResourceUsage = ResourceUsage { memory: 8 << 30, processes: 2048 };

/// All of the user's settings for sandboxes: how strictly programs are confined, and what is opened to them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ConfinementSettings {
    pub confinement: ConfinementMode,
    pub openings: SandboxOpenings,
}

/// How strictly lyx sandboxes agents, checks and hooks: the value of the `confinement` setting.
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
pub enum ConfinementMode {
    /// A sandbox that keeps the user's files and credentials out of reach.
    #[default]
    Standard,
    /// No sandbox. A program still gets a git directory of its own.
    None,
    /// As `Required` where bubblewrap works, and otherwise as much of that as this machine can enforce.
    Auto,
    /// As `Standard`, with a narrower sandbox for checks and a proxy for agents. It needs bubblewrap.
    Required,
}

/// The paths, variables and network access that the user has opened to sandboxed programs, and those programs' limits
/// on memory and processes. It is the `confinement` config module.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SandboxOpenings {
    /// Which commands have the network. `None` leaves that to the [`ConfinementMode`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<NetworkSetting>,
    /// The names of variables that a program gets although they would otherwise be withheld.
    pub variables: Vec<String>,
    /// Further paths that a program may read. They are as the user typed them, so one may start with `~`.
    pub read: Vec<String>,
    /// Further paths that a program may write, as the user typed them.
    pub write: Vec<String>,
    /// The most resident memory that one program's processes may use together, in bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<u64>,
    /// The most processes that one program may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub processes: Option<u32>,
    /// The hosts that an agent behind the proxy may reach besides its provider and the package registries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
}

/// The value of the `network` setting, which says whether sandboxed checks and set-up commands may use the network.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NetworkSetting {
    /// Neither checks nor set-up commands have the network.
    None,
    /// Only set-up commands have the network.
    Setup,
    /// Checks and set-up commands both have the network.
    All,
}

impl ConfinementMode {
    pub(crate) fn is_strict(self) -> bool {
        matches!(self, Self::Auto | Self::Required)
    }
}

impl SandboxOpenings {
    /// Returns these openings, with the defaults of a strictly confined check where the user has set nothing.
    pub(crate) fn with_strict_defaults(&self) -> Self {
        Self {
            network: self.network.or(Some(NetworkSetting::Setup)),
            memory: self.memory.or(Some(STRICT_LIMIT.memory)),
            processes: self.processes.or(Some(STRICT_LIMIT.processes)),
            hosts: Vec::new(),
            ..self.clone()
        }
    }

    /// Returns the limit on memory and processes, or `None` if neither is limited.
    pub(crate) fn limit(&self) -> Option<ResourceUsage> {
        let limit =
            ResourceUsage { memory: self.memory.unwrap_or(u64::MAX), processes: self.processes.unwrap_or(u32::MAX) };
        (self.memory.is_some() || self.processes.is_some()).then_some(limit)
    }

    pub(crate) fn opens_variable(&self, name: &str) -> bool {
        self.variables.iter().any(|open| open == name)
    }
}

/// Returns the path that a person has typed, with a leading `~` replaced by the home folder.
pub(crate) fn expand_tilde(machine: &Machine, path: &str) -> PathBuf {
    match (path.strip_prefix('~'), machine.home()) {
        (Some(rest), Some(home)) => home.join(rest.trim_start_matches('/')),
        _ => PathBuf::from(path),
    }
}
