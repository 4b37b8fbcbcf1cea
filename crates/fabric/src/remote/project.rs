//! Connecting a hub to a weft's remote. That checks or writes `weft.json` on the board, which says which project the
//! weft is for.

use git::{CommitId, Git, RemoteUrl};
use serde::{Deserialize, Serialize};
use sys::fs::FilesByPath;
use sys::stored::{self, Stored};
use sys::{Error, ErrorCode, Result};

use super::{RemoteTiming, Remotes};
use crate::Hub;

const PATH: &str = "weft.json";

/// The content of `weft.json` on the board, which says which project a weft belongs to. It keeps a hub from being
/// connected to another project's weft.
#[derive(Serialize, Deserialize)]
pub(crate) struct ProjectIdentity {
    /// The URL of the project's repository, without credentials.
    pub warp: Option<String>,
    /// A root commit of the project, by which it is recognised under another URL.
    root: Option<CommitId>,
}

impl Stored for ProjectIdentity {
    const VERSION: u32 = 1;
}

impl ProjectIdentity {
    /// Fails if the repository `warp`, whose remote is at `url`, is another project than this one. A shallow clone
    /// passes, since it may lack the root commit. `weft` is only for the message.
    pub fn require_same(&self, warp: &Git, url: Option<&RemoteUrl>, weft: &RemoteUrl) -> Result<()> {
        let has_same_url = url.is_some_and(|url| Some(url.as_str()) == self.warp.as_deref());
        if has_same_url || self.root.as_ref().map_or(Ok(true), |root| warp.has(root))? || warp.is_shallow()? {
            return Ok(());
        }
        let which = self.warp.as_ref().map(|url| format!(", {url}")).unwrap_or_default();
        Err(Error::new(ErrorCode::BadInput, format!("the weft at {weft} is that of another project{which}"))
            .hint("each project needs a weft of its own: make a new, empty repository for it"))
    }
}

impl Hub {
    /// Returns a short hash that identifies the project, and is the same in every hub of one weft.
    pub fn project_id(&self) -> Result<String> {
        let project = self.board().snapshot()?.load::<ProjectIdentity>(PATH)?;
        let parts = project.into_iter().flat_map(|it| it.warp.into_iter().chain(it.root.map(|root| root.to_string())));
        Ok(sys::text::abbreviate(&sys::text::digest(parts)).to_owned())
    }

    /// Makes the hub push its weft to `url`, and its tasks' commits to the project's remote `warp`. Without `warp`, it
    /// uses the remote that it used before, or else the project's usual one.
    pub fn connect(&self, url: &RemoteUrl, warp: Option<&str>, timing: RemoteTiming) -> Result<()> {
        let git = self.warp();
        let usual = self.warp_remote()?.or(self.warp().usual_remote()?);
        if let Some(name) = warp.filter(|name| !git.remotes().is_ok_and(|known| known.iter().any(|it| it == name))) {
            let message = format!("the project has no remote named `{}`", git::without_secrets(name));
            return Err(Error::new(ErrorCode::BadInput, message).hint("git remote -v"));
        }
        let warp = warp.or(usual.as_deref());
        if let Err(error) = Remotes::at(self, url, warp, timing).join(&FilesByPath::new()) {
            return self.forget_tracked().and(Err(error));
        }
        if warp.is_none() {
            log::warn!(
                "the project has no remote, so tasks' commits stay here, and no other machine can go on with one"
            );
        }
        self.remember_remotes(Some(url), warp)
    }
}

impl Remotes {
    /// Fetches the board, and returns the project that the weft's remote is for. `None` if the remote is empty. Fails
    /// if it is neither empty nor a weft.
    pub(crate) fn project(&self) -> Result<Option<ProjectIdentity>> {
        let branches = self.weft.list(&["refs/heads/*"])?;
        let board = self.hub.board().branch.reference();
        self.fetch_matching(std::slice::from_ref(&board))?;
        let project = self
            .hub
            .open_weft_repo()?
            .snapshot(self.tracked(&board)?.as_ref(), self.url.as_str().as_ref())?
            .load(PATH)?;
        if project.is_none() && !branches.is_empty() {
            return Err(Error::new(ErrorCode::BadInput, format!("{} is neither empty nor a weft", self.url))
                .hint("the weft needs a repository of its own, without even a README; its URL comes first"));
        }
        Ok(project)
    }

    /// Merges the boards of the hub and of the remote, adds the `shipped_files` that are missing, and has both boards
    /// say which project they are for.
    pub(crate) fn join(&self, shipped_files: &FilesByPath) -> Result<()> {
        let warp = self.hub.warp();
        let board = self.hub.board();
        let known = self.project()?;
        let url = self.warp.as_ref().map(|remote| warp.url_of(remote.name())).transpose()?.flatten();
        known.as_ref().map(|project| project.require_same(&warp, url.as_ref(), &self.url)).transpose()?;
        self.fetch_all()?;
        self.pull_shared(&board)?;
        let mut opened = board.open()?;
        opened.add_missing_files(shipped_files)?;
        if known.is_none_or(|project| project.warp.is_none()) {
            let project = ProjectIdentity { warp: url.map(|url| url.to_string()), root: warp.root_of(&warp.head()?)? };
            opened.write(PATH, stored::encode(&project)?, "Name the project")?;
        }
        drop(opened);
        self.push_shared(&board).map(drop)
    }
}
