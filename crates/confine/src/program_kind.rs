//! The kinds of program that lyx confines, and what an agent's client needs inside its sandbox.

use std::path::PathBuf;

/// The kind of untrusted program that is to be confined: an agent, a check, a set-up command or a git hook.
///
/// The kind decides which credentials the program gets, and how much of the network.
#[derive(Debug, Clone)]
pub enum ProgramKind {
    /// A coding agent.
    Agent {
        /// What the agent's client needs in order to reach its model.
        provider: ProviderAccess,
        /// Whether the agent's step may change the code.
        may_commit: bool,
        /// Whether someone other than the user wrote the task's text, as in an issue. If so, a sandboxed agent is put
        /// behind the proxy under `standard` too, unless the `hosts` setting has `*`.
        reads_strangers_text: bool,
    },
    /// A command that checks the code, such as its tests.
    Check,
    /// A command that prepares a checkout, such as by installing its dependencies.
    SetUp {
        /// Whether it installs only what the task's base commit does, and so may have the package registries'
        /// credentials.
        installs_only_base_dependencies: bool,
    },
    /// Git, as it runs the repository's hooks.
    Hook,
}

/// The variables, files and hosts that an agent's client needs inside its sandbox, in order to reach its model provider
/// and to keep its sessions.
#[derive(Debug, Clone, Default)]
pub struct ProviderAccess {
    /// The names of the client's variables. A name that ends in `_` stands for all that start with it.
    pub variables: Vec<String>,
    /// The files and folders that the client writes.
    pub state: Vec<PathBuf>,
    /// The paths within `state` that the client runs or obeys, also in the user's own sessions. An agent must not
    /// change them.
    pub settings: Vec<PathBuf>,
    /// The JSON files within `state` that hold such settings, each with the key under which it holds them.
    pub settings_keys: Vec<(PathBuf, String)>,
    /// The credential files that the client reads outside `state`, such as a cloud's.
    pub credentials: Vec<PathBuf>,
    /// The hosts that the client connects to: names, in which `*` stands for any part of one label, or URLs.
    pub hosts: Vec<String>,
}

impl ProviderAccess {
    /// Returns all that either of the two needs.
    #[must_use]
    pub fn merged_with(self, other: Self) -> Self {
        Self {
            variables: [self.variables, other.variables].concat(),
            state: [self.state, other.state].concat(),
            settings: [self.settings, other.settings].concat(),
            settings_keys: [self.settings_keys, other.settings_keys].concat(),
            credentials: [self.credentials, other.credentials].concat(),
            hosts: [self.hosts, other.hosts].concat(),
        }
    }

    pub(crate) fn has_variable(&self, name: &str) -> bool {
        matches_variable(name, self.variables.iter().map(String::as_str))
    }
}

impl ProgramKind {
    pub(crate) fn provider(&self) -> Option<&ProviderAccess> {
        if let Self::Agent { provider, .. } = self { Some(provider) } else { None }
    }

    /// Whether the program is a check or a set-up command, as opposed to an agent or a hook.
    pub(crate) fn is_check_or_setup(&self) -> bool {
        matches!(self, Self::Check | Self::SetUp { .. })
    }

    pub(crate) fn has_registry_credentials(&self) -> bool {
        matches!(self, Self::SetUp { installs_only_base_dependencies: true })
    }
}

/// Whether the variable `name` is one of `names`. A name there that ends in `_` stands for all that start with it.
pub(crate) fn matches_variable<'a>(name: &str, names: impl IntoIterator<Item = &'a str>) -> bool {
    names.into_iter().any(|known| known == name || (known.ends_with('_') && name.starts_with(known)))
}
