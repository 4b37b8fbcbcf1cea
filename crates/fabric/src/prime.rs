//! The user's own checkout: its weft, which has a branch for each of its branches, and its links.

use std::path::PathBuf;

use git::{Branch, Git};
use sys::{Code, Error, Result};

use crate::{Hub, Shared, links};

const README: &str = "The weft of your own checkout. Each task has one of its own, beside this folder.\n";

impl Hub {
    /// The prime's weft, on the branch that it is on.
    pub fn prime_side(&self) -> Result<Shared> {
        match self.depot()?.last_checkout(&self.prime_weft())? {
            Some((branch, _)) => Ok(self.prime_side_on(branch)),
            None => self.wanted_prime_side(),
        }
    }

    /// The prime's weft, on the branch that goes with the prime's. With a detached HEAD, it stays where it is.
    pub(crate) fn wanted_prime_side(&self) -> Result<Shared> {
        // One level of names, so that `a` and `a/b` can both have been branches.
        let named = |name: &str| Branch::new(format!("branch/{}", name.replace('%', "%25").replace('/', "%2F")));
        let last = self.depot()?.last_checkout(&self.prime_weft())?.map(|(branch, _)| branch);
        let branch = self.warp().current_branch()?.map(|branch| named(branch.as_str()));
        Ok(self.prime_side_on(branch.or(last).unwrap_or_else(|| named("detached"))))
    }

    fn prime_side_on(&self, branch: Branch) -> Shared {
        Shared { hub: self.clone(), name: "prime", branch, folder: self.prime_weft() }
    }

    pub(crate) fn prime_scratch(&self) -> PathBuf {
        self.scratch_of("_prime")
    }

    pub fn is_prime_wired(&self) -> Result<bool> {
        let has_links = links::is_wired(&self.prime, &self.prime_weft(), &self.prime_scratch())?;
        Ok(has_links && self.wanted_prime_side()?.is_checked_out()?)
    }

    /// Brings the prime's weft to the prime's branch, and makes or mends the links.
    pub(crate) fn wire_prime(&self) -> Result<()> {
        let _lock = self.lock()?;
        let old = self.prime_side()?;
        let new = self.wanted_prime_side()?;
        let head = self.warp().resolve("HEAD")?;
        if old.branch != new.branch {
            old.commit("Keep edits made by hand", head.as_ref())?;
        }
        let store = &mut new.open_as_it_is()?.store;
        if store.last_commit().commit().is_none() {
            store.write("README.md", README);
            store.commit_for("Start the prime's weft", head.as_ref())?;
        }
        links::wire(&self.prime, &self.prime_weft(), &self.prime_scratch())
    }

    /// Takes the prime and its weft to `branch`, or neither.
    pub fn check_out(&self, branch: &Branch) -> Result<()> {
        let warp = self.warp();
        warp.clear_left_locks()?;
        self.wire_prime()?;
        let before = warp.current_branch()?;
        let head = warp.head()?;
        let is_made = warp.tip(branch)?.is_none();
        if is_made && warp.usual_remote()?.map(|remote| warp.track(&remote, branch)).transpose()?.flatten().is_none() {
            return Err(Error::new(Code::BadBase, format!("there is no branch `{branch}`")).hint("git branch --all"));
        }
        let switched = self.switch_prime(&warp, branch);
        if switched.is_err() {
            // Git has switched even where its post-checkout hook fails.
            if warp.current_branch()? != before {
                let _ = before.as_ref().map_or_else(|| warp.switch_to_commit(&head), |before| warp.switch(before));
                self.wire_prime()?;
            }
            if is_made && warp.current_branch()? == before {
                warp.delete_branch(branch)?;
            }
        }
        switched
    }

    fn switch_prime(&self, warp: &Git, branch: &Branch) -> Result<()> {
        let links = links::LINKS.map(std::path::Path::new);
        if let Some(taken) =
            warp.tip(branch)?.map(|tip| warp.found_in(&tip, &links)).transpose()?.and_then(|mut it| it.pop())
        {
            let message = format!("{branch} tracks {}, and lyx needs that name for a link", taken.display());
            return Err(Error::new(Code::UnsupportedRepository, message).hint("rename it on that branch"));
        }
        warp.switch(branch)?;
        self.wire_prime()
    }
}
