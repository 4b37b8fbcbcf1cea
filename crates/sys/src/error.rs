//! The error type of all of lyx's crates.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The result of an operation that can fail, by default with lyx's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error type of all of lyx's crates: a stable code for scripts, a message, and hints on what to do next.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: ErrorCode,
    /// What went wrong, for a person to read.
    pub message: String,
    /// What to do or type next, the likeliest remedy first.
    pub hints: Vec<String>,
}

/// The machine-readable category of an [`Error`], which is the `code` field in a failed command's JSON output.
///
/// Scripts match on these names, so none may change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ErrorCode {
    /// The command was used wrongly.
    Usage,
    /// The folder is not in a git repository.
    NotARepository,
    /// The repository has no commit yet.
    NoCommits,
    /// No branch is checked out.
    DetachedHead,
    /// The repository is of a kind in which no task can start.
    UnsupportedRepository,
    /// No hub was found.
    NoHub,
    /// The task was not found.
    NoTask,
    /// The text is not a valid slug, which is a task's short name.
    BadSlug,
    /// The slug is in use already.
    SlugTaken,
    /// The branch or commit to start from, or to merge with, is missing or cannot be used.
    BadBase,
    /// A file or an argument is wrong.
    BadInput,
    BadRecipe,
    BadStencil,
    BadConfig,
    /// A validator has found faults.
    Invalid,
    /// A replay is not identical to the recorded run.
    Differs,
    /// `lyx record check` has found drift between the records and the code.
    Drift,
    /// `lyx okf lint` has found a critical fault.
    Critical,
    /// A program is not installed, or there is no sandbox.
    MissingProgram,
    /// The agent's client, the local model or tmux cannot work.
    Client,
    /// Another process is at work on the same thing.
    Busy,
    /// The action would lose or disturb work that is not saved.
    UnsavedWork,
    /// Two changes conflict.
    Conflict,
    /// The task is not in a state that allows the action.
    WrongState,
    /// This person, or an agent, may not do that.
    NotAllowed,
    /// Stored data is damaged.
    Damaged,
    /// Stored data was written by a newer lyx.
    NewerFormat,
    /// Git has failed.
    Git,
    /// A git remote has failed.
    Remote,
    /// There is no token or no repository on GitHub, or GitHub has refused a request.
    Github,
    /// The embedding server cannot be used.
    Embedding,
    /// There is no contract of that name.
    UnknownContract,
    /// Not all contracts have passed.
    Unverified,
    /// This lyx was built without the fleet, or Temporal cannot be used.
    Fleet,
    /// An operation of the system has failed.
    Io,
    /// A task of `lyx board run` has failed.
    Failed,
    /// The run was paused or interrupted.
    Paused,
    /// The run is waiting for a person.
    Waiting,
    /// The run is blocked, and needs a person.
    Blocked,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hints: Vec::new() }
    }

    /// Adds a hint on what to do or type next, after any earlier hints.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }
}

/// An extension of `Result` that turns an I/O error into an [`Error`] which names the failed action and its path.
pub trait IoContext<T> {
    /// Turns an error into `cannot ACTION PATH: CAUSE`, with a hint that suits the cause.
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
            Error::new(ErrorCode::Io, format!("cannot {action} {path}: {cause}")).hint(hint)
        })
    }
}
