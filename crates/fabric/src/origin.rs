//! `pair.json`: which task a weft branch is, where it started, and where it lands.

use std::path::{Path, PathBuf};

use git::{Branch, CommitId, Git, Snapshot, Store};
use serde::{Deserialize, Serialize};
use sys::stored::Stored;
use sys::{Code, Error, Result, fs};

use crate::{Hub, Place};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Origin {
    pub parent: Branch,
    pub base: CommitId,
    /// The task's place of work, from the top of its worktree.
    pub folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Identity {
    /// Tells a task from another of the same name, such as one made on another machine.
    pub id: String,
    #[serde(flatten)]
    pub origin: Origin,
}

impl Stored for Identity {
    const VERSION: u32 = 1;
}

impl Identity {
    pub(crate) fn new(origin: &Origin) -> Self {
        Self { id: sys::process::unique_name(), origin: origin.clone() }
    }

    pub(crate) fn of(weft: &Snapshot) -> Result<Option<Self>> {
        weft.load(Origin::PATH)
    }
}

impl Origin {
    pub const PATH: &str = "pair.json";

    /// Changes the origin of the task of `store`, with the store's next commit.
    pub fn update(store: &mut Store, change: impl FnOnce(&mut Self)) -> Result<()> {
        let Some(mut identity) = store.load::<Identity>(Self::PATH)? else { return Ok(()) };
        change(&mut identity.origin);
        store.save(Self::PATH, &identity)
    }

    /// For a new task made at `place`. `base` is a branch, or an earlier commit of the current one.
    pub fn choose(place: &Place, base: Option<&str>) -> Result<Self> {
        let git = place.hub.as_ref().filter(|_| place.task.is_some()).map_or_else(|| place.git(), Hub::warp);
        let (parent, base) = parent_and_base(&git, place, base)?;
        Self { parent, base, folder: PathBuf::new() }.working_in(place)
    }

    /// Takes the subfolder of `place` as the place of work, if it is one of the project's.
    pub fn working_in(self, place: &Place) -> Result<Self> {
        let folder = place.subfolder.as_path();
        if folder.as_os_str().is_empty() {
            return Ok(self);
        }
        if folder.to_str().is_none() || place.git().found_in(&self.base, &[folder])?.is_empty() {
            log::warn!("{} is not in the commit that the task starts from, so it works at the top", folder.display());
            return Ok(self);
        }
        Ok(Self { folder: folder.to_owned(), ..self })
    }

    /// The place of work in `checkout`. It is made if the task has emptied it.
    pub fn folder_in(&self, checkout: &Path) -> Result<PathBuf> {
        let folder: PathBuf = checkout.components().chain(self.folder.components()).collect();
        fs::make_folder(&folder).map(|()| folder)
    }

    /// `command`, which is meant for the top of a checkout, as it is run from the place of work.
    pub fn at_the_top(&self, command: &str) -> String {
        from_above(self.folder.components().count(), command)
    }
}

/// `command`, which is meant for the folder `depth` levels above the one in which it is run.
pub fn from_above(depth: usize, command: &str) -> String {
    match depth {
        0 => command.to_owned(),
        _ => format!("cd {} && {command}", vec![".."; depth].join("/")),
    }
}

fn parent_and_base(git: &Git, place: &Place, base: Option<&str>) -> Result<(Branch, CommitId)> {
    if let Some(parent) = base.map(|name| Branch::new(name.strip_prefix("refs/heads/").unwrap_or(name)))
        && let Some(base) = git.tip(&parent)?
    {
        return Ok((parent, base));
    }
    let parent = match (&place.hub, &place.task) {
        // A task's own branch goes nowhere, so a task made inside another lands where that one does.
        (Some(hub), Some(slug)) => hub.pair(slug).origin()?.parent,
        _ => require_commit(git).and_then(|()| git.current_branch())?.ok_or_else(|| {
            Error::new(Code::DetachedHead, "HEAD is detached, so the task would have no branch to land on")
                .hint("git switch BRANCH, or name one with --base BRANCH")
        })?,
    };
    let refuse = |message: String| Error::new(Code::BadBase, message);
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
    Err(Error::new(Code::NoCommits, message).hint("git add --all && git commit -m \"First commit\""))
}
