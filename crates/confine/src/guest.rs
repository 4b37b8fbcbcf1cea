//! Who is let into an enclosure.

use std::path::PathBuf;

/// The kind of program that an enclosure is made for.
#[derive(Debug, Clone)]
pub enum Guest {
    Agent {
        provider: Provider,
        /// Whether its step may change the code.
        may_commit: bool,
        /// Whether its task's text is a stranger's, so that its network is closed whatever the settings say.
        reads_strangers_text: bool,
    },
    Check,
    SetUp {
        /// Whether it installs only what the base does, and so may have the registries' credentials.
        is_of_the_base: bool,
    },
    /// Git, as it runs the repository's hooks.
    Hook,
}

/// What an agent's client needs in order to reach its model and to keep its sessions.
#[derive(Debug, Clone, Default)]
pub struct Provider {
    /// The names of its variables. One that ends in `_` stands for all that start so.
    pub variables: Vec<String>,
    /// The files and folders that it writes.
    pub state: Vec<PathBuf>,
    /// Those within its state that it runs or obeys, also in the user's own sessions.
    pub settings: Vec<PathBuf>,
    /// JSON files of its state, each with a key that holds such settings.
    pub settings_keys: Vec<(PathBuf, String)>,
    /// The credentials that it reads outside its state, as a cloud's.
    pub credentials: Vec<PathBuf>,
    /// Host names, in which `*` stands for any part of one label, or addresses that begin with `http`.
    pub hosts: Vec<String>,
}

impl Provider {
    /// What either of the two needs.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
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
        is_among(name, self.variables.iter().map(String::as_str))
    }
}

impl Guest {
    pub(crate) fn provider(&self) -> Option<&Provider> {
        if let Self::Agent { provider, .. } = self { Some(provider) } else { None }
    }

    /// Whether lyx runs it to learn something of the code.
    pub(crate) fn is_a_command(&self) -> bool {
        matches!(self, Self::Check | Self::SetUp { .. })
    }

    pub(crate) fn has_registry_credentials(&self) -> bool {
        matches!(self, Self::SetUp { is_of_the_base: true })
    }
}

/// Whether the variable `name` is one of `names`, of which one that ends in `_` stands for all that start so.
pub(crate) fn is_among<'a>(name: &str, names: impl IntoIterator<Item = &'a str>) -> bool {
    names.into_iter().any(|known| known == name || (known.ends_with('_') && name.starts_with(known)))
}
