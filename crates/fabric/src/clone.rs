//! Building a hub by cloning the weft and the project from their URLs.
//!
//! If a clone is interrupted before `_hub.json` is written, the next one starts afresh. After that, the next one goes
//! on from where it stopped.

use std::path::{Path, PathBuf};

use git::{Git, GitRemote, RemoteUrl};
use sys::fs::{self, FilesByPath, OwnedFolder};
use sys::{Error, ErrorCode, IoContext, Lock, Result};

use crate::hub::ORIGIN;
use crate::locate::HubPointer;
use crate::{Hub, RemoteTiming, Remotes, Slug, links};

/// The folder in the hub that holds the project's clone until it is complete.
const STAGING: &str = "_cloning";

/// A request to create a hub by cloning a weft and its project, as `lyx fabric clone` does.
pub struct HubCloneRequest<'a> {
    /// The URL of the weft's repository.
    pub weft: &'a RemoteUrl,
    /// The URL of the project's repository. With `None`, the URL that the weft has recorded is used.
    pub warp: Option<&'a RemoteUrl>,
    /// The folder that becomes the hub.
    pub into: &'a Path,
    pub timing: RemoteTiming,
    /// The files that lyx ships, such as stencils and recipes. Each is added to the board if it is missing there.
    pub shipped_files: &'a FilesByPath,
}

impl HubCloneRequest<'_> {
    /// Creates the hub, or finishes an interrupted clone. If a new clone fails, what it has made is deleted.
    pub fn carry_out(&self) -> Result<Hub> {
        Git::supported_version()?;
        let is_new = !fs::occupied(self.into);
        self.require_usable_folder()?;
        fs::make_folder(self.into)?;
        let root = self.into.canonicalize().cannot("open", self.into)?;
        let _lock = Lock::take(&Hub::new(&root, &root).lock_path("_clone"), "another lyx to finish cloning here")?;
        if let Some(hub) = Hub::at(&root)? {
            return self.finish(hub);
        }
        let built = self.fetch(&root).and_then(|hub| self.finish(hub));
        if built.is_err() {
            // The first error is the one to report.
            let _ =
                fs::entries(&root).and_then(|made| made.iter().try_for_each(|path| OwnedFolder(&root).delete(path)));
            let _ = is_new.then(|| std::fs::remove_dir(&root));
        }
        built
    }

    /// Fails unless `into` is missing, is empty, holds an unfinished clone, or is already a hub of the same weft.
    fn require_usable_folder(&self) -> Result<()> {
        let unfinished = ["_locks", "_weft.git", STAGING];
        let is_ours = |path: &PathBuf| fs::is_temporary(path) || unfinished.contains(&fs::name_of(path).as_str());
        let problem = match Hub::at(self.into)? {
            _ if self.into.to_str().is_none() => "is not a UTF-8 path",
            Some(hub) if hub.weft_url()?.is_some_and(|url| url.as_str() == self.weft.as_str()) => return Ok(()),
            Some(_) => "is the hub of another weft",
            None if self.into.is_file() || !fs::entries(self.into)?.iter().all(is_ours) => "exists, and is not empty",
            None if self.into.join("_weft.git").exists() && !self.into.join("_locks/_clone.lock").exists() => {
                "holds the weft of a damaged hub"
            }
            None => return Ok(()),
        };
        Err(Error::new(ErrorCode::BadInput, format!("{} {problem}", self.into.display()))
            .hint("give --into a new folder"))
    }

    /// Makes the weft's repository, clones the project into the staging folder, and writes `_hub.json`.
    fn fetch(&self, root: &Path) -> Result<Hub> {
        let unnamed = Hub::new(root, root);
        let staging = root.join(STAGING);
        [&unnamed.weft_repository(), &staging].into_iter().try_for_each(|left| OwnedFolder(root).delete(left))?;
        unnamed.make_weft()?;
        let project = Remotes::at(&unnamed, self.weft, None, self.timing).project()?;
        let remembered =
            project.as_ref().and_then(|it| it.warp.as_deref()).map(|url| RemoteUrl::parse(url, root)).transpose()?;
        let warp = self.warp.cloned().or(remembered).ok_or_else(|| {
            Error::new(ErrorCode::BadInput, format!("the weft at {} does not say which project it is for", self.weft))
                .hint("give the project's URL too: lyx fabric clone WEFT_URL WARP_URL --into HUB")
        })?;

        log::info!("cloning {warp}");
        let clone =
            GitRemote::at(Git::at(root), &warp, self.timing.timeout.max(RemoteTiming::CLONE)).clone_to(&staging);
        let clone = clone.map_err(|error| match self.warp {
            Some(_) => error,
            None => error.hint("if the project has moved, give its URL after the weft's"),
        })?;
        ensure_branch_checked_out(&clone, &warp)?;
        project.map(|project| project.require_same(&clone, Some(&warp), self.weft)).transpose()?;
        links::require_free_names(&staging)?;
        crate::provision::require_lfs(&clone)?;

        let name = warp.name().parse().ok().or_else(|| Slug::candidates(warp.name()).next());
        let hub = Hub::new(root, &root.join(name.as_ref().map_or("project", Slug::as_str)));
        hub.remember_remotes(Some(self.weft), Some(ORIGIN))?;
        hub.save_marker().map(|()| hub)
    }

    /// Moves the project's clone into place, fetches the weft, and links the prime to it. It can be repeated.
    fn finish(&self, hub: Hub) -> Result<Hub> {
        if !fs::occupied(&hub.prime) {
            fs::rename(&hub.root.join(STAGING), &hub.prime)?;
        }
        hub.save_marker()?;
        HubPointer::save(&hub)?;
        hub.warp().clear_abandoned_locks()?;
        hub.warp().update_submodules(&hub.root.join(STAGING), git::ChangedSubmodulePolicy::Keep)?;
        Remotes::at(&hub, self.weft, Some(ORIGIN), self.timing).join(self.shipped_files)?;
        hub.wire_prime().map(|()| hub)
    }
}

/// Checks out `main`, `master` or the first branch if the clone has no HEAD commit. A remote's HEAD may name a branch
/// that was never pushed.
fn ensure_branch_checked_out(clone: &Git, url: &RemoteUrl) -> Result<()> {
    if clone.resolve("HEAD")?.is_some() {
        return Ok(());
    }
    let branches = clone.branches_on(ORIGIN)?;
    let usual = branches.iter().find(|branch| ["main", "master"].contains(&branch.as_str()));
    let branch = usual.or(branches.first()).ok_or_else(|| {
        Error::new(ErrorCode::NoCommits, format!("{url} has no commits yet, and a task needs one to start from"))
            .hint("push a first commit to it")
    })?;
    clone.switch_to_commit(&clone.track(ORIGIN, branch)?.map_or_else(|| clone.head(), Ok)?)?;
    clone.switch(branch)
}
