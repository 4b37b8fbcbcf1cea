//! The pushes of the process that writes a task. Each is a compare-and-swap against what this process last pushed or
//! saw.
//!
//! The weft's branch moves only together with the claim, so a hub that has lost the claim cannot write it. The task's
//! code travels on the *transfer ref*, `refs/lyx/task/<slug>` on the project's remote. The parent branch moves only
//! together with that ref, which each new holder of the claim moves first, so the old holder cannot land either.

use std::time::Duration;

use git::{Branch, CommitId, Git, GitRemote, RefUpdate};
use sys::{Error, ErrorCode, Result};

use super::Remotes;
use super::pacing::RENEWALS_PER_CLAIM;
use crate::{Pair, UnjoinedCommits};

/// The pusher of one task's claim, weft branch and code. It remembers what it last pushed or saw on the remotes, so
/// that each push is a compare-and-swap that fails if another hub has taken the task.
pub(super) struct TaskPusher {
    remotes: Remotes,
    pair: Pair,
    /// The commit of the claim on the remote, as last pushed or seen.
    claim: Option<CommitId>,
    /// The tip of the task's weft branch on the remote, as last pushed or seen.
    branch: Option<CommitId>,
    /// The last push of the task's code. `None` until this process has moved the transfer ref.
    pushed_code: Option<PushedCode>,
    /// Whether a push has failed, so that the remote must be fetched before the next.
    is_stale: bool,
    /// For how long the claim that was last pushed holds.
    claim_duration: Duration,
}

/// The last push of a task's code to the project's remote: which commits were pushed, and in which commit of the
/// transfer ref.
#[derive(Clone)]
struct PushedCode {
    commits: TaskCommits,
    /// The tip of the transfer ref after the push. It has all of `commits` among its parents.
    transfer_commit: CommitId,
}

/// The commits of the project that a task's weft needs, and that another hub must be able to fetch in order to go on
/// with the task.
#[derive(Clone, PartialEq)]
struct TaskCommits {
    /// The project's commit that the weft's last commit belongs to.
    head: CommitId,
    /// The commits that the weft needs, and that the task's branch does not have.
    unjoined: Vec<CommitId>,
}

/// Why a push of a task has failed: the task was lost to another hub, or something else went wrong.
pub(super) enum PushError {
    /// Another hub has taken the task over, gone on with it or ended it, so this process must push no more.
    TaskLost(Error),
    /// Any other failure, such as a remote that cannot be reached. A later push may succeed.
    Other(Error),
}

impl From<Error> for PushError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl TaskPusher {
    /// Takes the task's claim. Fails if another hub's claim is live, unless `takes_over`. A remote that cannot be used
    /// is no reason to stop, so its error is returned beside the pusher.
    pub fn begin(remotes: &Remotes, pair: &Pair, takes_over: bool) -> Result<(Self, Option<Error>)> {
        let mut last_try = None;
        loop {
            let unreachable = remotes.fetch_task(pair).err();
            let claim = remotes.tracked(&pair.claim_ref())?;
            pair.require_can_continue()?;
            if let Some(foreign) = pair.foreign_claim_at(claim.as_ref())?.filter(|_| !takes_over) {
                return Err(pair.claimed_error(&foreign));
            }
            let branch = remotes.tracked(&pair.weft_branch().reference())?;
            let remotes = remotes.clone();
            let pair = pair.clone();
            let claim_duration = remotes.timing.claim_duration;
            let mut pusher =
                Self { remotes, pair, claim: claim.clone(), branch, pushed_code: None, is_stale: true, claim_duration };
            // A push that failed with the claim where it was did not lose a race, and would fail again.
            let refusal = last_try.take().filter(|(tried, _)| *tried == claim).map(|(_, error)| error);
            if let Some(error) = unreachable.or(refusal) {
                return Ok((pusher, Some(error)));
            }
            match pusher.push_weft(None, true) {
                Ok(()) => return Ok((pusher, None)),
                Err(error) => last_try = Some((claim, error)),
            }
        }
    }

    /// Returns how long after a push the claim is to be renewed.
    pub fn renewal_interval(&self) -> Duration {
        self.claim_duration / RENEWALS_PER_CLAIM
    }

    /// Pushes the task's commits and its weft. Renews the claim if `is_held`, and otherwise releases it.
    pub fn push(&mut self, is_held: bool) -> Result<(), PushError> {
        if !self.is_stale && self.try_push(is_held).is_ok() {
            return Ok(());
        }
        self.is_stale = true;
        self.refresh_after_failure()?;
        Ok(self.try_push(is_held)?)
    }

    /// Moves `parent` on the project's remote. The push is made from `checkout`, where its hooks run.
    pub fn land(&mut self, checkout: &Git, parent: &Branch, from: &CommitId, to: &CommitId) -> Result<(), PushError> {
        self.push(true)?;
        let (Some(remote), Some(pushed_code)) = (self.remotes.warp.clone(), self.pushed_code.take()) else {
            return Err(Error::new(ErrorCode::Remote, "the task's commits are not pushed")
                .hint("lyx fabric push")
                .into());
        };
        let update = RefUpdate { reference: parent.reference(), from: Some(from.clone()), to: Some(to.clone()) };
        let pushed = self.push_transfer_commit(
            &remote.from_checkout(checkout.folder()),
            pushed_code.commits,
            Some(pushed_code.transfer_commit),
            Some(update),
        );
        self.is_stale = pushed.is_err();
        Ok(pushed?)
    }

    fn try_push(&mut self, is_held: bool) -> Result<()> {
        let ours = self.pair.local_snapshot()?;
        let weft_repo = self.pair.hub.open_weft_repo()?;
        // Until this hub has caught up, it has nothing to push.
        let tip = ours.commit().filter(|tip| self.branch.as_ref().is_none_or(|theirs| weft_repo.contains(tip, theirs)));
        let push_code = |head| self.push_code(TaskCommits { head, unjoined: UnjoinedCommits::of(&ours)? });
        let code_result = tip.as_ref().and(ours.warp_commit()).map_or(Ok(()), push_code);
        // The weft must name no commit that another hub cannot get, and the claim must be renewed regardless.
        self.push_weft(tip.filter(|_| code_result.is_ok()), is_held).and(code_result)
    }

    /// Pushes `commits` to the project's remote, unless they were the last to be pushed or there is no such remote.
    fn push_code(&mut self, commits: TaskCommits) -> Result<()> {
        let Some(remote) = self.remotes.warp.clone() else { return Ok(()) };
        if self.pushed_code.as_ref().is_some_and(|pushed_code| pushed_code.commits == commits) {
            return Ok(());
        }
        let from = match self.pushed_code.take() {
            Some(pushed_code) => Some(pushed_code.transfer_commit),
            None => remote.fetch_ref(&self.pair.transfer_ref(), &self.pair.transfer_ref())?,
        };
        let remote = if self.pair.has_worktree() { remote.from_checkout(&self.pair.warp) } else { remote };
        self.push_transfer_commit(&remote, commits, from, None)
    }

    /// Pushes a new commit to the transfer ref, atomically with the update `with`. Its parents are `commits` and the
    /// ref's old tip `from`. The ref only grows, so no commit that a pushed step names is ever dropped from the remote.
    fn push_transfer_commit(
        &mut self,
        remote: &GitRemote,
        commits: TaskCommits,
        from: Option<CommitId>,
        with: Option<RefUpdate>,
    ) -> Result<()> {
        let warp = self.pair.hub.warp();
        let reference = self.pair.transfer_ref();
        let message = format!("Carry {}\n\n{}", self.pair.slug, sys::process::unique_name());
        let parents = Vec::from_iter([&commits.head].into_iter().chain(&from).chain(&commits.unjoined));
        let transfer_commit = warp.commit_object(&warp.tree_of(&commits.head)?, &parents, &message)?;
        let update = RefUpdate { reference: reference.clone(), from, to: Some(transfer_commit.clone()) };
        remote.push(&Vec::from_iter(with.into_iter().chain([update])))?;
        warp.set_ref(&reference, &transfer_commit)?;
        self.pushed_code = Some(PushedCode { commits, transfer_commit });
        Ok(())
    }

    /// Pushes a renewed or released claim, atomically with the weft's branch. With no `tip`, the branch stays where it
    /// is.
    fn push_weft(&mut self, tip: Option<CommitId>, is_held: bool) -> Result<()> {
        let duration = self.remotes.claim_duration()?;
        let claim = self.remotes.claim_update(&self.pair, self.claim.clone(), is_held.then_some(duration))?;
        let to = tip.or(self.branch.clone());
        let branch = RefUpdate { reference: self.pair.weft_branch().reference(), from: self.branch.clone(), to };
        self.remotes.push(&[claim.clone(), branch.clone()])?;
        self.claim = claim.to;
        self.claim_duration = duration;
        self.branch = branch.to;
        self.is_stale = false;
        Ok(())
    }

    /// Fetches the task after a failed push, and fails with [`PushError::TaskLost`] if it is no longer this hub's. A
    /// push whose answer went missing is no loss, and neither is a claim that lapsed and that nobody used.
    fn refresh_after_failure(&mut self) -> Result<(), PushError> {
        let remotes = &self.remotes;
        let pair = &self.pair;
        remotes.fetch_task(pair)?;
        let claim = remotes.tracked(&pair.claim_ref())?;
        let branch = remotes.tracked(&pair.weft_branch().reference())?;
        pair.require_can_continue().map_err(PushError::TaskLost)?;
        let lost = |message| {
            PushError::TaskLost(Error::new(ErrorCode::Busy, message).hint("to see how it stands: lyx fabric pull"))
        };
        if let Some(foreign) = pair.foreign_claim_at(claim.as_ref())?.filter(|_| claim != self.claim) {
            return Err(lost(format!("{} has taken the task over", foreign.holder())));
        }
        if branch != self.branch && pair.is_behind_remote()? {
            return Err(lost("another hub has gone on with the task".to_owned()));
        }
        self.claim = claim;
        self.branch = branch;
        Ok(())
    }
}
