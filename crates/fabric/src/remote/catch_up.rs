//! Bringing a pair to where another hub has left its task. The remote wins, and what this hub had is rescued.

use git::{Branch, CommitId};
use sys::{Code, Error, Lock, Result, fs};

use super::Remotes;
use crate::{Pair, Unjoined};

impl Remotes {
    /// Goes by what was last seen, and gives what was rescued. No agent of the task may be at work here.
    pub fn catch_up(&self, pair: &Pair, lock: &Lock) -> Result<Vec<String>> {
        let ours = pair.ours()?;
        let theirs = pair.theirs()?;
        let origin = pair.origin()?;
        let Some(tip) = theirs.commit().filter(|_| pair.lags().unwrap_or(false)) else { return Ok(Vec::new()) };
        let head = theirs.warp_commit().unwrap_or(origin.base);
        Unjoined::of(&theirs)?.iter().chain([&head]).try_for_each(|commit| self.fetch_code(pair, commit))?;
        self.fetch_parent(&origin.parent)?;

        let depot = self.hub.depot()?;
        let mut rescued = Vec::new();
        match ours.commit() {
            None => pair.make_room()?,
            Some(last) => {
                rescued = pair.mend(lock)?;
                if ours.warp_commit().as_ref() != Some(&head) {
                    rescued.extend(pair.move_code(&head)?);
                }
                if !depot.contains(&tip, &last) {
                    rescued.extend(pair.store(lock)?.keep_head()?);
                }
                // The other hub's steps have the same names as this one's.
                let steps = pair.scratch.join("steps");
                if steps.exists() {
                    fs::rename(&steps, &steps.with_extension(sys::process::unique_name()))?;
                }
            }
        }
        if !rescued.is_empty() {
            log::warn!(
                "another hub has gone on with `{}`; what was done here is kept as {}",
                pair.slug,
                rescued.join(" and ")
            );
        }
        depot.set_ref(&pair.weft_branch().reference(), Some(&tip))?;
        pair.mend(lock).map(|_| rescued)
    }

    fn fetch_code(&self, pair: &Pair, head: &CommitId) -> Result<()> {
        let warp = self.hub.warp();
        if let Some(remote) = self.warp.as_ref().filter(|_| !warp.has(head).unwrap_or(false)) {
            remote.fetch_ref(&pair.carrier(), &pair.carrier())?;
        }
        if warp.has(head)? {
            return Ok(());
        }
        let message = format!("the commit {} of the task `{}` is not on the project's remote", head.short(), pair.slug);
        Err(Error::new(Code::Remote, message)
            .hint("both hubs must push to the same one: see `lyx fabric remote` in each"))
    }

    /// A fresh clone has only its default branch.
    fn fetch_parent(&self, parent: &Branch) -> Result<()> {
        let warp = self.hub.warp();
        if let (None, Some(remote)) = (warp.tip(parent)?, &self.warp)
            && let Some(commit) = remote.fetch_branch(parent)?
            && warp.track(remote.name(), parent).is_err()
        {
            // In a clone of a single branch, no other can follow the remote's.
            warp.set_ref(&parent.reference(), &commit)?;
        }
        Ok(())
    }
}

impl Pair {
    /// Whether this hub has commits of the task, on either side, that the remote was last seen without.
    pub fn has_unpushed(&self) -> Result<bool> {
        let ours = self.ours()?;
        let depot = self.hub.depot()?;
        let Some(last) = ours.commit() else { return Ok(false) };
        let is_pushed = self.theirs()?.commit().is_some_and(|theirs| depot.contains(&theirs, &last));
        Ok(!is_pushed || self.hub.warp().tip(&self.branch())?.is_some_and(|tip| Some(tip) != ours.warp_commit()))
    }

    /// What of this hub's a catch-up would have to set aside, if anything.
    pub fn work_in_the_way(&self) -> Result<Option<&'static str>> {
        let ours = self.ours()?;
        let theirs = self.theirs()?;
        let Some((last, tip)) = ours.commit().zip(theirs.commit()) else { return Ok(None) };
        if !self.hub.depot()?.contains(&tip, &last) {
            return Ok(Some("steps that were never pushed"));
        }
        if ours.warp_commit() == theirs.warp_commit() || !self.has_worktree() {
            return Ok(None);
        }
        let is_edited =
            !self.worktree()?.changes()?.is_empty() || self.hub.warp().tip(&self.branch())? != ours.warp_commit();
        Ok(is_edited.then_some("changes to the code"))
    }

    fn make_room(&self) -> Result<()> {
        let _hub = self.hub.lock()?;
        if let Some(obstacle) = self.obstacle_here()? {
            let message = format!("the task `{}` cannot be brought here: {obstacle}", self.slug);
            return Err(Error::new(Code::SlugTaken, message).hint("move or rename that"));
        }
        self.clear_remains()?;
        self.hub.mark_disposable(&self.warp)
    }

    /// Takes the task's branch to `head`, and gives the refs that hold what that leaves behind.
    fn move_code(&self, head: &CommitId) -> Result<Vec<String>> {
        let warp = self.hub.warp();
        let worktree = self.worktree()?;
        let mut rescued = Vec::new();
        if let Some(tip) = warp.tip(&self.branch())?
            && !warp.is_ancestor(&tip, head)?
        {
            rescued.push(self.keep(&tip)?);
        }
        match worktree.is_on_its_branch()? {
            true if worktree.changes()?.is_empty() => worktree.move_to(head)?,
            true => rescued.push(worktree.set_aside(head)?),
            false => warp.set_ref(&self.branch().reference(), head)?,
        }
        Ok(rescued)
    }
}
