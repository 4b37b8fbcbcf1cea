//! The name of a client, through which other crates learn what they need of that client.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sys::Machine;

use super::{AgentClient, REGISTRY};

/// The name of one of the agent programs whose sessions lyx can follow, such as `claude` for Claude Code.
///
/// Every value names a registered client. It is stored as the text that users type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClientName {
    index_in_registry: usize,
}

impl ClientName {
    /// The client that answers when no setting names an engine.
    pub(crate) const DEFAULT: Self = Self { index_in_registry: 0 };

    /// The text of every client's name, in the registry's order.
    pub(crate) const TEXTS: [&str; REGISTRY.len()] = {
        let mut texts = [""; REGISTRY.len()];
        let mut index = 0;
        while index < texts.len() {
            texts[index] = REGISTRY[index].0;
            index += 1;
        }
        texts
    };

    /// Returns every client, in the order in which help and messages list them.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..REGISTRY.len()).map(|index_in_registry| Self { index_in_registry })
    }

    /// Returns the name as users type it. It is also the key of the setting for the client's program, and the label of
    /// a fleet's workers that have the client.
    pub fn as_str(self) -> &'static str {
        REGISTRY[self.index_in_registry].0
    }

    pub(crate) fn client(self) -> &'static dyn AgentClient {
        REGISTRY[self.index_in_registry].1
    }

    /// Returns the product's name as messages show it, such as "Claude Code".
    pub fn title(self) -> &'static str {
        self.client().description().title
    }

    /// Returns the name of the client's program, for when no setting gives another.
    pub fn default_program(self) -> &'static str {
        self.client().description().program
    }

    /// Returns a sentence that says where the client's credential comes from. Users need to know, since a key in the
    /// environment is billed even to a subscriber.
    pub fn describe_credential(self, machine: &Machine) -> String {
        let title = self.title();
        match self.client().description().footprint.credential_variables.iter().find(|name| machine.has_variable(name))
        {
            Some(name) => {
                format!("{title} is given {name} from the environment, which may take the place of its login")
            }
            None => format!("{title} uses its own login or settings"),
        }
    }

    /// Returns whether the user has told the client to trust the checkout `project`, or `None` for a client that never
    /// asks for trust.
    pub fn trusts(self, machine: &Machine, project: &Path) -> Option<bool> {
        self.client().trusts(machine, project)
    }
}

impl fmt::Debug for ClientName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

impl Serialize for ClientName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for ClientName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::all().find(|name| name.as_str() == text).ok_or_else(|| de::Error::unknown_variant(&text, &Self::TEXTS))
    }
}
