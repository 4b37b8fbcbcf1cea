//! The commits that are added to an open pull request.

use audit::AuditCheckout;
use burler::ChangeFeedback;
use gateway::Gateway;
use git::{CommitId, CommitOutcome, Git};
use shed::Flow;
use sys::Result;

use crate::state::PullRequestProgress;
use crate::{LandingMessage, commit, merge};

impl PullRequestProgress {
    /// Returns the parents and the message of the next commit on the pull request's branch, whose tip is `onto`. That
    /// commit is to have the files of the task's commit `source`, and to contain the parent's commit `old`.
    ///
    /// Where the task has both changed and merged the parent, and `may_split` allows it, the change is committed here
    /// first, so that reviewers can read it alone.
    pub(crate) fn next_commit<'a>(
        &self,
        checkout: &AuditCheckout,
        (onto, old, source): (&CommitId, &'a CommitId, &CommitId),
        may_split: bool,
        gateway: &mut Gateway,
    ) -> Flow<((CommitId, Option<&'a CommitId>), LandingMessage)> {
        let merging = LandingMessage::new(&merge::message(gateway.settings().parent.as_str()), "");
        let merged = (!checkout.git().is_ancestor(old, onto)?).then_some(old);
        if self.revision == *gateway.work().revision() {
            return Ok(((onto.clone(), merged), merging));
        }
        let message = match ChangeFeedback::of(gateway.weft())?.response_about(&self.revision) {
            Some(response) => {
                LandingMessage { details: response.to_owned(), ..LandingMessage::new("Address review feedback", "") }
            }
            None => LandingMessage::new("Update the change", ""),
        };
        if may_split
            && merged.is_some()
            && let Some(changed) = change_before_merging(checkout.git(), onto, old, source)?
            && let CommitOutcome::Created(change) = commit::commit(checkout, &changed, (onto, None), &message, gateway)?
        {
            return Ok(((change, merged), merging));
        }
        Ok(((onto.clone(), merged), message))
    }
}

/// Returns the commit into which `source` has cleanly merged `old`, if that commit changes `onto` and brings nothing
/// else of the parent. No earlier commit is considered: it may hold what a review or a check has rejected since, and
/// must not be pushed.
fn change_before_merging(git: &Git, onto: &CommitId, old: &CommitId, source: &CommitId) -> Result<Option<CommitId>> {
    let Some(changed) = git.resolve(&format!("{source}^"))? else { return Ok(None) };
    let is_separable = git.is_clean_merge(source, (&changed, old))?
        && git.is_ancestor(onto, &changed)?
        && git.merge_base(&changed, old)? == git.merge_base(onto, old)?
        && git.tree_of(onto)? != git.tree_of(&changed)?;
    Ok(is_separable.then_some(changed))
}
