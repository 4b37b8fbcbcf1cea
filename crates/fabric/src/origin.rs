//! `pair.json`: which task a weft branch is, where it started, and where it lands.

use std::path::{Path, PathBuf};

use git::{Branch, CommitId, Store, StoreSnapshot};
use serde::{Deserialize, Serialize};
use sys::stored::Stored;
use sys::{Result, fs};

/// Where a task starts and where it lands: its parent branch, its base commit, and the folder of the project in which
/// it works.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskOrigin {
    /// The branch on which the task lands.
    pub parent: Branch,
    /// The commit from which the task starts.
    pub base: CommitId,
    /// The task's working folder, relative to the top of its worktree. Empty for the top itself.
    pub folder: PathBuf,
}

/// The content of `pair.json` in a task's weft: the task's unique id, and its [`TaskOrigin`].
#[derive(Serialize, Deserialize)]
pub struct TaskIdentity {
    /// Tells a task from another of the same name, such as one made on another machine.
    pub id: String,
    #[serde(flatten)]
    pub origin: TaskOrigin,
}

impl Stored for TaskIdentity {
    const VERSION: u32 = 1;
}

impl TaskIdentity {
    pub(crate) fn new(origin: &TaskOrigin) -> Self {
        Self { id: sys::process::unique_name(), origin: origin.clone() }
    }

    /// Reads the identity from a commit of a task's weft. `None` if the commit has no `pair.json`.
    pub(crate) fn of(weft: &StoreSnapshot) -> Result<Option<Self>> {
        weft.load(TaskOrigin::PATH)
    }
}

impl TaskOrigin {
    /// The file in a task's weft that holds its [`TaskIdentity`].
    pub const PATH: &str = "pair.json";

    /// Changes the origin of the task of `store`, with the store's next commit.
    pub fn update(store: &mut Store, change: impl FnOnce(&mut Self)) -> Result<()> {
        let Some(mut identity) = store.load::<TaskIdentity>(Self::PATH)? else { return Ok(()) };
        change(&mut identity.origin);
        store.save(Self::PATH, &identity)
    }

    /// Returns the task's working folder in `checkout`. The folder is created if it is missing, as when the task has
    /// emptied it.
    pub fn folder_in(&self, checkout: &Path) -> Result<PathBuf> {
        let folder: PathBuf = checkout.components().chain(self.folder.components()).collect();
        fs::make_folder(&folder).map(|()| folder)
    }

    /// Returns a shell command that, started in the task's working folder, runs `command` at the top of the checkout.
    pub fn command_from_top(&self, command: &str) -> String {
        command_from_ancestor(self.folder.components().count(), command)
    }
}

/// Returns a shell command that runs `command` in the folder `depth` levels above the one in which it is started.
pub fn command_from_ancestor(depth: usize, command: &str) -> String {
    match depth {
        0 => command.to_owned(),
        _ => format!("cd {} && {command}", vec![".."; depth].join("/")),
    }
}
