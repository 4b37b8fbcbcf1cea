//! `pair.json`: which task a weft branch is, where it started, and where it lands.

use std::path::{Path, PathBuf};

use git::{Branch, CommitId, Git, Store, StoreSnapshot};
use serde::{Deserialize, Serialize};
use sys::stored::Stored;
use sys::{Error, ErrorCode, Result, fs};

use crate::{FolderContext, Hub};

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

    /// Returns the origin for a new task that is started in `context`. `base` names a branch, or an earlier commit of
    /// the current one.
    pub fn choose(context: &FolderContext, base: Option<&str>) -> Result<Self> {
        let git = context.hub.as_ref().filter(|_| context.task.is_some()).map_or_else(|| context.git(), Hub::warp);
        let (parent, base) = parent_and_base(&git, context, base)?;
        Self { parent, base, folder: PathBuf::new() }.working_in(context)
    }

    /// Takes the subfolder of `context` as the working folder, if the base commit has that folder.
    pub fn working_in(self, context: &FolderContext) -> Result<Self> {
        let folder = context.subfolder.as_path();
        if folder.as_os_str().is_empty() {
            return Ok(self);
        }
        if folder.to_str().is_none() || context.git().paths_existing_in(&self.base, &[folder])?.is_empty() {
            log::warn!("{} is not in the commit that the task starts from, so it works at the top", folder.display());
            return Ok(self);
        }
        Ok(Self { folder: folder.to_owned(), ..self })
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

fn parent_and_base(git: &Git, context: &FolderContext, base: Option<&str>) -> Result<(Branch, CommitId)> {
    if let Some(parent) = base.map(|name| Branch::new(name.strip_prefix("refs/heads/").unwrap_or(name)))
        && let Some(base) = git.tip(&parent)?
    {
        return Ok((parent, base));
    }
    let parent = match (&context.hub, &context.task) {
        // A task's own branch is no place to land, so a task made inside another lands where that one does.
        (Some(hub), Some(slug)) => hub.pair(slug).origin()?.parent,
        _ => require_commit(git).and_then(|()| git.current_branch())?.ok_or_else(|| {
            Error::new(ErrorCode::DetachedHead, "HEAD is detached, so the task would have no branch to land on")
                .hint("git switch BRANCH, or name one with --base BRANCH")
        })?,
    };
    let refuse = |message: String| Error::new(ErrorCode::BadBase, message);
    let tip =
        git.tip(&parent)?.ok_or_else(|| refuse(format!("the branch {parent} is gone")).hint("use --base BRANCH"))?;
    let Some(name) = base else { return Ok((parent, tip)) };
    match git.resolve(name)? {
        Some(base) if git.is_ancestor(&base, &tip)? => Ok((parent, base)),
        Some(_) => Err(refuse(format!("`{name}` is neither a local branch nor in the history of {parent}"))
            .hint("make a local branch at it for the task to land on, and give that as --base")),
        None => Err(refuse(format!("`{name}` names no branch or commit")).hint("git branch --all")),
    }
}

pub(crate) fn require_commit(git: &Git) -> Result<()> {
    if git.resolve("HEAD")?.is_some() {
        return Ok(());
    }
    let message = format!("{} has no commits yet, and a task needs one to start from", git.folder().display());
    Err(Error::new(ErrorCode::NoCommits, message).hint("git add --all && git commit -m \"First commit\""))
}
