//! The prime, which is the user's own checkout: its links, and its weft, which has a branch for each branch of the
//! project that the prime has been on.

use std::path::PathBuf;

use git::{Branch, Git};
use sys::{Error, ErrorCode, Result};

use crate::{Hub, SharedBranch, links};

const README: &str = "The weft of your own checkout. Each task has one of its own, beside this folder.\n";

impl Hub {
    /// Returns the branch that the prime's weft is on, or the one that it should be on if it has never been checked
    /// out.
    pub fn prime_weft_branch(&self) -> Result<SharedBranch> {
        match self.open_weft_repo()?.last_checkout(&self.prime_weft())? {
            Some((branch, _)) => Ok(self.prime_weft_on(branch)),
            None => self.wanted_prime_weft_branch(),
        }
    }

    /// Returns the branch of the prime's weft that goes with the prime's current branch. With a detached HEAD, that is
    /// the one that the weft is already on.
    pub(crate) fn wanted_prime_weft_branch(&self) -> Result<SharedBranch> {
        // Slashes are escaped, since the project may have had both `a` and `a/b` as branches, and git cannot hold both
        // at once.
        let named = |name: &str| Branch::new(format!("branch/{}", name.replace('%', "%25").replace('/', "%2F")));
        let last = self.open_weft_repo()?.last_checkout(&self.prime_weft())?.map(|(branch, _)| branch);
        let branch = self.warp().current_branch()?.map(|branch| named(branch.as_str()));
        Ok(self.prime_weft_on(branch.or(last).unwrap_or_else(|| named("detached"))))
    }

    fn prime_weft_on(&self, branch: Branch) -> SharedBranch {
        SharedBranch { hub: self.clone(), name: "prime", branch, folder: self.prime_weft() }
    }

    pub(crate) fn prime_scratch(&self) -> PathBuf {
        self.scratch_of("_prime")
    }

    /// Whether the prime has its links, and its weft is checked out on the branch that goes with the prime's.
    pub fn is_prime_wired(&self) -> Result<bool> {
        let has_links = links::is_wired(&self.prime, &self.prime_weft(), &self.prime_scratch())?;
        Ok(has_links && self.wanted_prime_weft_branch()?.is_checked_out()?)
    }

    /// Switches the prime's weft to the branch that goes with the prime's, and makes or repairs the links.
    pub(crate) fn wire_prime(&self) -> Result<()> {
        let _lock = self.lock()?;
        let old = self.prime_weft_branch()?;
        let new = self.wanted_prime_weft_branch()?;
        let head = self.warp().resolve("HEAD")?;
        if old.branch != new.branch {
            old.commit("Keep edits made by hand", head.as_ref())?;
        }
        let store = &mut new.open_without_committing_edits()?.store;
        if store.last_commit().commit().is_none() {
            store.write("README.md", README);
            store.commit_for("Start the prime's weft", head.as_ref())?;
        }
        links::wire(&self.prime, &self.prime_weft(), &self.prime_scratch())
    }

    /// Switches both the prime and its weft to `branch`, or neither.
    pub fn check_out(&self, branch: &Branch) -> Result<()> {
        let warp = self.warp();
        warp.clear_abandoned_locks()?;
        self.wire_prime()?;
        let before = warp.current_branch()?;
        let head = warp.head()?;
        let is_made = warp.tip(branch)?.is_none();
        if is_made && warp.usual_remote()?.map(|remote| warp.track(&remote, branch)).transpose()?.flatten().is_none() {
            return Err(
                Error::new(ErrorCode::BadBase, format!("there is no branch `{branch}`")).hint("git branch --all")
            );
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
            warp.tip(branch)?.map(|tip| warp.paths_existing_in(&tip, &links)).transpose()?.and_then(|mut it| it.pop())
        {
            let message = format!("{branch} tracks {}, and lyx needs that name for a link", taken.display());
            return Err(Error::new(ErrorCode::UnsupportedRepository, message).hint("rename it on that branch"));
        }
        warp.switch(branch)?;
        self.wire_prime()
    }
}
