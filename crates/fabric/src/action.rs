//! The report of a maintenance command: each action that it took on a hub, or would take in a dry run.

use std::fmt::Display;
use std::path::Path;

use serde::Serialize;
use sys::{Error, Result};

/// Whether a command makes its changes, or only reports what it would change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ApplyMode {
    /// Reports what would be done, and changes nothing.
    DryRun,
    /// Makes the changes.
    Apply,
}

/// One action that a command such as `lyx fabric remove` takes on a hub, or plans in a dry run, together with its
/// result. It is one line of the command's report.
#[derive(Debug, Serialize)]
pub struct HubAction {
    /// What the action is applied to: a task's name, or a part of the hub.
    pub item: String,
    /// What is done, in words.
    pub action: String,
    pub result: HubActionResult,
    /// The work that is saved before anything is deleted, in words.
    pub saves: Vec<String>,
    /// The paths and refs that the action deletes.
    pub deletes: Vec<String>,
    /// Where the work was saved, once the action is done.
    #[serde(flatten)]
    pub saved: SavedWork,
    /// Why the action was skipped, was refused or has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Error>,
}

/// What has become of a [`HubAction`]: whether it is only planned, is done, or was not done.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum HubActionResult {
    /// The action has not been carried out, as in a dry run.
    Planned,
    Done,
    /// The action was skipped and its subject is left as it is, which is not an error.
    Kept,
    /// lyx would not take the action, for example because work would be lost.
    Refused,
    /// The action was tried, and ended in an error.
    Failed,
}

/// The refs and folders in which a [`HubAction`] has saved work before deleting or replacing it.
#[derive(Debug, Default, Serialize)]
pub struct SavedWork {
    /// The rescue refs and folders that hold the work.
    pub rescued: Vec<String>,
    /// The ref in the weft's repository that holds a removed task's weft.
    pub archived: Option<String>,
}

impl From<()> for SavedWork {
    fn from((): ()) -> Self {
        Self::default()
    }
}

impl From<Vec<String>> for SavedWork {
    fn from(rescued: Vec<String>) -> Self {
        Self { rescued, archived: None }
    }
}

impl HubAction {
    /// Returns a planned `action` on the task or the part of the hub that `item` names.
    pub fn new(item: impl Display, action: impl Display) -> Self {
        let item = item.to_string();
        let action = action.to_string();
        Self {
            item,
            action,
            result: HubActionResult::Planned,
            saves: Default::default(),
            deletes: Default::default(),
            saved: Default::default(),
            cause: Default::default(),
        }
    }

    /// Adds those of `paths` that exist to the list of what the action deletes. Deletes nothing itself.
    #[must_use]
    pub fn deleting<P: AsRef<Path>>(mut self, paths: impl IntoIterator<Item = P>) -> Self {
        let found = paths.into_iter().filter(|path| sys::fs::occupied(path.as_ref()));
        self.deletes.extend(found.map(|path| path.as_ref().display().to_string()));
        self
    }

    /// Returns the action with this result, and with the error that explains it.
    #[must_use]
    pub fn with_result(self, result: HubActionResult, cause: Error) -> Self {
        Self { result, cause: Some(cause), ..self }
    }

    /// Runs `work` and records its result. Does nothing in a dry run, or if the action already has a result.
    #[must_use]
    pub fn carry_out<T: Into<SavedWork>>(self, mode: ApplyMode, work: impl FnOnce() -> Result<T>) -> Self {
        if mode == ApplyMode::DryRun || self.result != HubActionResult::Planned {
            return self;
        }
        match work() {
            Ok(saved) => Self { result: HubActionResult::Done, saved: saved.into(), ..self },
            Err(cause) => self.with_result(HubActionResult::Failed, cause),
        }
    }

    /// Returns the error for which the action was refused or has failed. One that was only skipped has none.
    pub fn failure(&self) -> Option<&Error> {
        self.cause.as_ref().filter(|_| self.result != HubActionResult::Kept)
    }
}
