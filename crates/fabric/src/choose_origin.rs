//! Choosing where a new task starts and where it lands, from the folder in which it is started.

use std::path::PathBuf;

use git::{Branch, CommitId, Git};
use sys::{Error, ErrorCode, Result};

use crate::{FolderContext, Hub, TaskOrigin};

impl TaskOrigin {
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
