//! Building a hub from URLs. The marker is the turning point: before it a repeat starts afresh, and after it goes on.

use std::path::{Path, PathBuf};

use git::{Git, Remote, Url};
use sys::fs::{self, Files, Owned};
use sys::{Code, Error, IoContext, Lock, Result};

use crate::hub::ORIGIN;
use crate::locate::Pointer;
use crate::{Hub, Remotes, Slug, Timing, links};

/// Holds the project's clone until it is whole.
const STAGING: &str = "_cloning";

pub struct Cloning<'a> {
    pub weft: &'a Url,
    pub warp: Option<&'a Url>,
    pub into: &'a Path,
    pub timing: Timing,
    /// Laid on the board where it is missing.
    pub furniture: &'a Files,
}

impl Cloning<'_> {
    pub fn carry_out(&self) -> Result<Hub> {
        Git::supported_version()?;
        let is_new = !fs::occupied(self.into);
        self.require_room()?;
        fs::make_folder(self.into)?;
        let root = self.into.canonicalize().cannot("open", self.into)?;
        let _lock = Lock::take(&Hub::new(&root, &root).lock_path("_clone"), "another lyx to finish cloning here")?;
        if let Some(hub) = Hub::at(&root)? {
            return self.finish(hub);
        }
        let built = self.fetch(&root).and_then(|hub| self.finish(hub));
        if built.is_err() {
            // The first error is the one to report.
            let _ = fs::entries(&root).and_then(|made| made.iter().try_for_each(|path| Owned(&root).delete(path)));
            let _ = is_new.then(|| std::fs::remove_dir(&root));
        }
        built
    }

    fn require_room(&self) -> Result<()> {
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
        Err(Error::new(Code::BadInput, format!("{} {problem}", self.into.display())).hint("give --into a new folder"))
    }

    fn fetch(&self, root: &Path) -> Result<Hub> {
        let unnamed = Hub::new(root, root);
        let staging = root.join(STAGING);
        [&unnamed.weft_repository(), &staging].into_iter().try_for_each(|left| Owned(root).delete(left))?;
        unnamed.make_weft()?;
        let project = Remotes::at(&unnamed, self.weft, None, self.timing).project()?;
        let remembered =
            project.as_ref().and_then(|it| it.warp.as_deref()).map(|url| Url::parse(url, root)).transpose()?;
        let warp = self.warp.cloned().or(remembered).ok_or_else(|| {
            Error::new(Code::BadInput, format!("the weft at {} does not say which project it is for", self.weft))
                .hint("give the project's URL too: lyx fabric clone WEFT_URL WARP_URL --into HUB")
        })?;

        log::info!("cloning {warp}");
        let clone = Remote::at(Git::at(root), &warp, self.timing.timeout.max(Timing::CLONE)).clone_to(&staging);
        let clone = clone.map_err(|error| match self.warp {
            Some(_) => error,
            None => error.hint("if the project has moved, give its URL after the weft's"),
        })?;
        settle_on_a_branch(&clone, &warp)?;
        project.map(|project| project.require_same(&clone, Some(&warp), self.weft)).transpose()?;
        links::require_free_names(&staging)?;
        crate::provide::require_lfs(&clone)?;

        let name = warp.name().parse().ok().or_else(|| Slug::candidates(warp.name()).next());
        let hub = Hub::new(root, &root.join(name.as_ref().map_or("project", Slug::as_str)));
        hub.remember_remotes(Some(self.weft), Some(ORIGIN))?;
        hub.save_marker().map(|()| hub)
    }

    fn finish(&self, hub: Hub) -> Result<Hub> {
        if !fs::occupied(&hub.prime) {
            fs::rename(&hub.root.join(STAGING), &hub.prime)?;
        }
        hub.save_marker()?;
        Pointer::save(&hub)?;
        hub.warp().clear_left_locks()?;
        hub.warp().update_submodules(&hub.root.join(STAGING), git::Changed::Kept)?;
        Remotes::at(&hub, self.weft, Some(ORIGIN), self.timing).join(self.furniture)?;
        hub.wire_prime().map(|()| hub)
    }
}

/// A remote's HEAD may name a branch that was never pushed.
fn settle_on_a_branch(clone: &Git, url: &Url) -> Result<()> {
    if clone.resolve("HEAD")?.is_some() {
        return Ok(());
    }
    let branches = clone.branches_on(ORIGIN)?;
    let usual = branches.iter().find(|branch| ["main", "master"].contains(&branch.as_str()));
    let branch = usual.or(branches.first()).ok_or_else(|| {
        Error::new(Code::NoCommits, format!("{url} has no commits yet, and a task needs one to start from"))
            .hint("push a first commit to it")
    })?;
    clone.switch_to_commit(&clone.track(ORIGIN, branch)?.map_or_else(|| clone.head(), Ok)?)?;
    clone.switch(branch)
}
