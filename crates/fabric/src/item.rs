//! One line of what a verb did to a hub, or would do.

use std::fmt::Display;
use std::path::Path;

use serde::Serialize;
use sys::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// Says what would be done, and changes nothing.
    Dry,
    Real,
}

#[derive(Debug, Serialize)]
pub struct Item {
    /// A task's name, or a part of the hub.
    pub item: String,
    pub action: String,
    pub result: Outcome,
    /// The work that is saved before anything is deleted, in words.
    pub saves: Vec<String>,
    /// Paths and refs.
    pub deletes: Vec<String>,
    #[serde(flatten)]
    pub saved: Saved,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Error>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Planned,
    Done,
    /// It is left as it is, which is no fault.
    Kept,
    Refused,
    Failed,
}

#[derive(Debug, Default, Serialize)]
pub struct Saved {
    /// The rescue refs and folders that hold the work.
    pub rescued: Vec<String>,
    /// The ref in the weft's repository that holds a removed task's record.
    pub archived: Option<String>,
}

impl From<()> for Saved {
    fn from((): ()) -> Self {
        Self::default()
    }
}

impl From<Vec<String>> for Saved {
    fn from(rescued: Vec<String>) -> Self {
        Self { rescued, archived: None }
    }
}

impl Item {
    pub fn new(item: impl Display, action: impl Display) -> Self {
        let item = item.to_string();
        let action = action.to_string();
        Self {
            item,
            action,
            result: Outcome::Planned,
            saves: Default::default(),
            deletes: Default::default(),
            saved: Default::default(),
            cause: Default::default(),
        }
    }

    /// Lists those of `paths` that exist.
    #[must_use]
    pub fn deleting<P: AsRef<Path>>(mut self, paths: impl IntoIterator<Item = P>) -> Self {
        let found = paths.into_iter().filter(|path| sys::fs::occupied(path.as_ref()));
        self.deletes.extend(found.map(|path| path.as_ref().display().to_string()));
        self
    }

    #[must_use]
    pub fn ending(self, result: Outcome, cause: Error) -> Self {
        Self { result, cause: Some(cause), ..self }
    }

    /// Does the work of a planned item, unless the pass is dry.
    #[must_use]
    pub fn carry_out<T: Into<Saved>>(self, pass: Pass, work: impl FnOnce() -> Result<T>) -> Self {
        if pass == Pass::Dry || self.result != Outcome::Planned {
            return self;
        }
        match work() {
            Ok(saved) => Self { result: Outcome::Done, saved: saved.into(), ..self },
            Err(cause) => self.ending(Outcome::Failed, cause),
        }
    }

    /// Why it was refused or has failed.
    pub fn fault(&self) -> Option<&Error> {
        self.cause.as_ref().filter(|_| self.result != Outcome::Kept)
    }
}
