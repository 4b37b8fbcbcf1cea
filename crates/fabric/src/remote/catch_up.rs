//! Bringing a pair to where another hub has left its task. The remote wins, and what this hub had is rescued.

use git::{Branch, CommitId};
use sys::{Error, ErrorCode, Lock, Result, fs};

use super::Remotes;
use crate::{Pair, UnjoinedCommits};

impl Remotes {
    /// Brings the pair to the state in which its task was last seen on the remote. Returns the rescue refs and paths of
    /// the local work that this displaces. No agent of the task may be at work in this hub.
    pub fn catch_up(&self, pair: &Pair, lock: &Lock) -> Result<Vec<String>> {
        let ours = pair.local_snapshot()?;
        let theirs = pair.remote_snapshot()?;
        let origin = pair.origin()?;
        let Some(tip) = theirs.commit().filter(|_| pair.is_behind_remote().unwrap_or(false)) else {
            return Ok(Vec::new());
        };
        let head = theirs.warp_commit().unwrap_or(origin.base);
        UnjoinedCommits::of(&theirs)?.iter().chain([&head]).try_for_each(|commit| self.fetch_code(pair, commit))?;
        self.fetch_parent(&origin.parent)?;

        let weft_repo = self.hub.open_weft_repo()?;
        let mut rescued = Vec::new();
        match ours.commit() {
            None => pair.make_room()?,
            Some(last) => {
                rescued = pair.repair(lock)?;
                if ours.warp_commit().as_ref() != Some(&head) {
                    rescued.extend(pair.move_code(&head)?);
                }
                if !weft_repo.contains(&tip, &last) {
                    rescued.extend(pair.store(lock)?.rescue_head()?);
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
        weft_repo.set_ref(&pair.weft_branch().reference(), Some(&tip))?;
        pair.repair(lock).map(|_| rescued)
    }

    /// Fetches the task's transfer ref if the repository lacks the commit `head`. Fails if it still lacks it then.
    fn fetch_code(&self, pair: &Pair, head: &CommitId) -> Result<()> {
        let warp = self.hub.warp();
        if let Some(remote) = self.warp.as_ref().filter(|_| !warp.has(head).unwrap_or(false)) {
            remote.fetch_ref(&pair.transfer_ref(), &pair.transfer_ref())?;
        }
        if warp.has(head)? {
            return Ok(());
        }
        let message = format!("the commit {} of the task `{}` is not on the project's remote", head.short(), pair.slug);
        Err(Error::new(ErrorCode::Remote, message)
            .hint("both hubs must push to the same one: see `lyx fabric remote` in each"))
    }

    /// Fetches and creates the branch `parent` if it is missing here. A fresh clone has only its default branch.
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
    /// Whether this hub has commits of the task, in the warp or the weft, that the remote was last seen without.
    pub fn has_unpushed(&self) -> Result<bool> {
        let ours = self.local_snapshot()?;
        let weft_repo = self.hub.open_weft_repo()?;
        let Some(last) = ours.commit() else { return Ok(false) };
        let is_pushed = self.remote_snapshot()?.commit().is_some_and(|theirs| weft_repo.contains(&theirs, &last));
        Ok(!is_pushed || self.hub.warp().tip(&self.branch())?.is_some_and(|tip| Some(tip) != ours.warp_commit()))
    }

    /// Returns a phrase for the local work that [`Remotes::catch_up`] would have to set aside, if there is any.
    pub fn work_in_the_way(&self) -> Result<Option<&'static str>> {
        let ours = self.local_snapshot()?;
        let theirs = self.remote_snapshot()?;
        let Some((last, tip)) = ours.commit().zip(theirs.commit()) else { return Ok(None) };
        if !self.hub.open_weft_repo()?.contains(&tip, &last) {
            return Ok(Some("steps that were never pushed"));
        }
        if ours.warp_commit() == theirs.warp_commit() || !self.has_worktree() {
            return Ok(None);
        }
        let is_edited =
            !self.worktree()?.changes()?.is_empty() || self.hub.warp().tip(&self.branch())? != ours.warp_commit();
        Ok(is_edited.then_some("changes to the code"))
    }

    /// Prepares for checking out a task that is new to this hub. Fails if something else has its name.
    fn make_room(&self) -> Result<()> {
        let _hub = self.hub.lock()?;
        if let Some(obstacle) = self.obstacle_here()? {
            let message = format!("the task `{}` cannot be brought here: {obstacle}", self.slug);
            return Err(Error::new(ErrorCode::SlugTaken, message).hint("move or rename that"));
        }
        self.clear_leftovers()?;
        self.hub.mark_disposable(&self.warp)
    }

    /// Moves the task's branch to `head`, and returns the rescue refs of the work that this leaves behind.
    fn move_code(&self, head: &CommitId) -> Result<Vec<String>> {
        let warp = self.hub.warp();
        let worktree = self.worktree()?;
        let mut rescued = Vec::new();
        if let Some(tip) = warp.tip(&self.branch())?
            && !warp.is_ancestor(&tip, head)?
        {
            rescued.push(self.keep_under_rescue_ref(&tip)?);
        }
        match worktree.is_on_its_branch()? {
            true if worktree.changes()?.is_empty() => worktree.move_to(head)?,
            true => rescued.push(worktree.set_aside(head)?),
            false => warp.set_ref(&self.branch().reference(), head)?,
        }
        Ok(rescued)
    }
}
