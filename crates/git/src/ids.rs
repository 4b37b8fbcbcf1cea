use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
        pub struct $name(pub(crate) String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(&self.0)
            }
        }
    };
}

name!(CommitId);
name!(TreeId);
name!(
    /// A local branch, by its short name.
    Branch
);

impl TreeId {
    /// Reads an id that lyx has stored. Returns `None` unless `text` is hexadecimal.
    pub fn from_hex(text: &str) -> Option<Self> {
        is_hex(text).then(|| Self(text.to_owned()))
    }
}

fn is_hex(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl CommitId {
    /// Reads an id that lyx has stored. Returns `None` unless `text` is hexadecimal.
    pub fn from_hex(text: &str) -> Option<Self> {
        is_hex(text).then(|| Self(text.to_owned()))
    }

    pub fn short(&self) -> &str {
        sys::text::abbreviate(&self.0)
    }
}

impl Branch {
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    /// The full name, which no tag or option can be mistaken for.
    pub fn reference(&self) -> String {
        format!("refs/heads/{}", self.0)
    }

    /// The ref that says where it was last seen on `remote`.
    pub fn on_remote(&self, remote: &str) -> String {
        format!("refs/remotes/{remote}/{}", self.0)
    }

    pub(crate) fn from_reference(reference: &str) -> Option<Self> {
        reference.strip_prefix("refs/heads/").map(Self::new)
    }
}
