//! The place where a task's pull request goes, and fetching and pushing its branches.

use std::time::Duration;

use forge::Forge;
use git::{Branch, CommitId, Git, GitRemote, RefUpdate};
use shed::{Flow, Halt, Stop};
use sys::{Error, ErrorCode, Result};

use crate::upstream::wait_after_error;

/// The place where a task's pull request goes: a repository on a git host and a branch there, with the limits on
/// answering and watching the pull request.
pub struct PullRequestTarget {
    /// The client for the repository on the git host.
    pub forge: Box<dyn Forge>,
    /// The git remote to which the branch is pushed.
    pub remote: GitRemote,
    /// The pull request's branch. No other task has had its name, so all that comes from it is this task's.
    pub branch: Branch,
    /// How many rounds of remarks are answered.
    pub rounds: u32,
    /// How long a run keeps looking at its pull request.
    pub watch: Duration,
}

impl PullRequestTarget {
    /// Fails if the credentials would not do for pushing a change to `paths`. The token's own rights count only where
    /// git uses it, which is over HTTP.
    pub fn require_right_to_change(&self, paths: &[&str]) -> Result<()> {
        if self.remote.is_pushed_over_http()? { self.forge.require_right_to_change(paths) } else { Ok(()) }
    }

    /// Fetches `branch` from the remote, and returns its tip. Makes the run wait if the remote has no such branch.
    pub fn tip_of(&self, branch: &Branch) -> Flow<CommitId> {
        self.remote.fetch_branch(branch).map_err(halt_for_remote_error)?.ok_or_else(|| {
            let stop =
                Stop::because(format!("{} has no branch {branch} for a pull request to go to", self.remote.name()));
            Halt::Waiting(stop.hint(format!("git push {} {branch}", self.remote.name())))
        })
    }

    /// Fetches the pull request's branch, and returns its tip, or `None` if it has not been pushed.
    pub(crate) fn own_tip(&self) -> Flow<Option<CommitId>> {
        self.remote.fetch_branch(&self.branch).map_err(halt_for_remote_error)
    }

    /// Pushes `to` to the pull request's branch. Returns false, having moved nothing, if that is no longer at `from`.
    pub(crate) fn push(&self, checkout: &Git, from: Option<CommitId>, to: &CommitId) -> Flow<bool> {
        let update = RefUpdate { reference: self.branch.reference(), from: from.clone(), to: Some(to.clone()) };
        let Err(mut error) = self.remote.from_checkout(checkout.folder()).push(&[update]) else { return Ok(true) };
        if self.own_tip()? != from {
            return Ok(false);
        }
        error.hints = vec!["mend what the remote reports".to_owned()];
        let base = from.map_or_else(|| checkout.resolve(&format!("{to}^")), |from| Ok(Some(from)))?;
        let changed = base.map(|base| checkout.paths_changed(&base, to)).transpose()?.unwrap_or_default();
        if let Err(cause) = self.require_right_to_change(&Vec::from_iter(changed.iter().filter_map(|it| it.to_str()))) {
            error.hints = cause.hints;
        }
        Err(wait_after_error("the remote did not take the pull request's branch", error))
    }
}

/// Returns the halt for an error of the git host or the remote. An outage passes by itself, so it makes the run wait;
/// any other error fails the run.
pub(crate) fn halt_for_remote_error(error: Error) -> Halt {
    if error.code == ErrorCode::Remote {
        wait_after_error("the pull request needs GitHub", error)
    } else {
        Halt::Failed(error)
    }
}

/// Fails if `remote` would refuse the push of any pull request's branch.
pub fn require_write_access(remote: &GitRemote) -> Result<()> {
    remote.require_write_access().map_err(|error| {
        error.hint("if that is a refusal, give a token or a key that may write its contents, or use --land handoff")
    })
}
