//! `weft.json` on the board: which project a weft is for. Joining a hub to a remote checks it, or writes it.

use git::{CommitId, Git, Url};
use serde::{Deserialize, Serialize};
use sys::fs::Files;
use sys::stored::{self, Stored};
use sys::{Code, Error, Result};

use super::{Remotes, Timing};
use crate::Hub;

const PATH: &str = "weft.json";

#[derive(Serialize, Deserialize)]
pub(crate) struct Project {
    /// Its URL, without credentials.
    pub warp: Option<String>,
    /// An early commit, by which it is known under another URL.
    root: Option<CommitId>,
}

impl Stored for Project {
    const VERSION: u32 = 1;
}

impl Project {
    pub fn require_same(&self, warp: &Git, url: Option<&Url>, weft: &Url) -> Result<()> {
        let has_same_url = url.is_some_and(|url| Some(url.as_str()) == self.warp.as_deref());
        if has_same_url || self.root.as_ref().map_or(Ok(true), |root| warp.has(root))? || warp.is_shallow()? {
            return Ok(());
        }
        let which = self.warp.as_ref().map(|url| format!(", {url}")).unwrap_or_default();
        Err(Error::new(Code::BadInput, format!("the weft at {weft} is that of another project{which}"))
            .hint("each project needs a weft of its own: make a new, empty repository for it"))
    }
}

impl Hub {
    /// The same in every hub of one weft.
    pub fn project_id(&self) -> Result<String> {
        let project = self.board().snapshot()?.load::<Project>(PATH)?;
        let parts = project.into_iter().flat_map(|it| it.warp.into_iter().chain(it.root.map(|root| root.to_string())));
        Ok(sys::text::abbreviate(&sys::text::digest(parts)).to_owned())
    }

    /// Makes the hub one that pushes: its weft to `url`, and its tasks' commits to the project's remote `warp`.
    pub fn connect(&self, url: &Url, warp: Option<&str>, timing: Timing) -> Result<()> {
        let git = self.warp();
        let usual = self.warp_remote()?.or(self.warp().usual_remote()?);
        if let Some(name) = warp.filter(|name| !git.remotes().is_ok_and(|known| known.iter().any(|it| it == name))) {
            let message = format!("the project has no remote named `{}`", git::without_secrets(name));
            return Err(Error::new(Code::BadInput, message).hint("git remote -v"));
        }
        let warp = warp.or(usual.as_deref());
        if let Err(error) = Remotes::at(self, url, warp, timing).join(&Files::new()) {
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
    /// What the remote says of its project. An empty one says nothing, and any other repository is refused.
    pub(crate) fn project(&self) -> Result<Option<Project>> {
        let branches = self.weft.list(&["refs/heads/*"])?;
        let board = self.hub.board().branch.reference();
        self.look_for(std::slice::from_ref(&board))?;
        let project =
            self.hub.depot()?.snapshot(self.tracked(&board)?.as_ref(), self.url.as_str().as_ref())?.load(PATH)?;
        if project.is_none() && !branches.is_empty() {
            return Err(Error::new(Code::BadInput, format!("{} is neither empty nor a weft", self.url))
                .hint("the weft needs a repository of its own, without even a README; its URL comes first"));
        }
        Ok(project)
    }

    /// Merges the boards of the hub and of the remote, and has both say which project they are for.
    pub(crate) fn join(&self, furniture: &Files) -> Result<()> {
        let warp = self.hub.warp();
        let board = self.hub.board();
        let known = self.project()?;
        let url = self.warp.as_ref().map(|remote| warp.url_of(remote.name())).transpose()?.flatten();
        known.as_ref().map(|project| project.require_same(&warp, url.as_ref(), &self.url)).transpose()?;
        self.look()?;
        self.pull_shared(&board)?;
        let mut opened = board.open()?;
        opened.furnish(furniture)?;
        if known.is_none_or(|project| project.warp.is_none()) {
            let project = Project { warp: url.map(|url| url.to_string()), root: warp.root_of(&warp.head()?)? };
            opened.write(PATH, stored::encode(&project)?, "Name the project")?;
        }
        drop(opened);
        self.push_shared(&board).map(drop)
    }
}
