use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure as its reader needs it: a stable code, the cause, and what to type next.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub hints: Vec<String>,
}

/// The `code` field of a failed command. Scripts match on these names, so none may change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    Usage,
    NotARepository,
    NoCommits,
    DetachedHead,
    UnsupportedRepository,
    NoHub,
    NoTask,
    BadSlug,
    SlugTaken,
    BadBase,
    BadInput,
    BadRecipe,
    BadStencil,
    BadConfig,
    Invalid,
    Differs,
    Drift,
    Critical,
    MissingProgram,
    Client,
    Busy,
    UnsavedWork,
    Conflict,
    WrongState,
    NotAllowed,
    Damaged,
    NewerFormat,
    Git,
    Remote,
    Github,
    Embedding,
    UnknownContract,
    Unverified,
    Fleet,
    Io,
    Failed,
    Paused,
    Waiting,
    Blocked,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hints: Vec::new() }
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }
}

/// Names the action and the path that an I/O error is about.
pub trait IoContext<T> {
    fn cannot(self, action: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn cannot(self, action: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| {
            let cause = cause.into();
            let path = path.as_ref().display();
            let hint = match cause.kind() {
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some disk space".to_owned(),
                io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                    format!("check the owner and permissions of {path} and its folder")
                }
                _ => format!("check {path}"),
            };
            Error::new(Code::Io, format!("cannot {action} {path}: {cause}")).hint(hint)
        })
    }
}
