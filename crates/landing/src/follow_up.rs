//! The commits that are added to an open pull request.

use audit::Bench;
use burler::Feedback;
use gateway::Gateway;
use git::{CommitId, CommitOutcome, Git};
use shed::Flow;
use sys::Result;

use crate::state::Pull;
use crate::{Message, commit, merge};

impl Pull {
    /// The parents and the message of the commit that brings `source` onto the branch's tip, with the parent's `old`.
    /// Where the task has both changed and merged, its change is committed first, so that reviewers can read it alone.
    pub(crate) fn next_commit<'a>(
        &self,
        bench: &Bench,
        (onto, old, source): (&CommitId, &'a CommitId, &CommitId),
        may_split: bool,
        gateway: &mut Gateway,
    ) -> Flow<((CommitId, Option<&'a CommitId>), Message)> {
        let merging = Message::new(&merge::message(gateway.terms().parent.as_str()), "");
        let merged = (!bench.git().is_ancestor(old, onto)?).then_some(old);
        if self.revision == *gateway.work().revision() {
            return Ok(((onto.clone(), merged), merging));
        }
        let message = match Feedback::of(gateway.record())?.response_since(&self.revision) {
            Some(response) => Message { details: response.to_owned(), ..Message::new("Address review feedback", "") },
            None => Message::new("Update the change", ""),
        };
        if may_split
            && merged.is_some()
            && let Some(changed) = change_before_merging(bench.git(), onto, old, source)?
            && let CommitOutcome::Created(change) = commit::commit(bench, &changed, (onto, None), &message, gateway)?
        {
            return Ok(((change, merged), merging));
        }
        Ok(((onto.clone(), merged), message))
    }
}

/// What `source` has cleanly merged `old` into, if that builds on `onto` and brings nothing else of the parent.
/// Anything earlier may hold what a review or a check has rejected since, and must not be pushed.
fn change_before_merging(git: &Git, onto: &CommitId, old: &CommitId, source: &CommitId) -> Result<Option<CommitId>> {
    let Some(changed) = git.resolve(&format!("{source}^"))? else { return Ok(None) };
    let is_apart = git.is_clean_merge(source, (&changed, old))?
        && git.is_ancestor(onto, &changed)?
        && git.merge_base(&changed, old)? == git.merge_base(onto, old)?
        && git.tree_of(onto)? != git.tree_of(&changed)?;
    Ok(is_apart.then_some(changed))
}
