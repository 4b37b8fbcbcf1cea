//! The commits that are added to an open pull request.

use burler::Feedback;
use gateway::Gateway;
use git::{CommitId, Committed, Git};
use sys::Result;

use crate::state::Pull;
use crate::{Bench, Message, merge};

impl Pull {
    /// The parents and the message of the commit that brings `source` onto the branch's tip, with the parent's `old`.
    /// Where the task has both changed and merged, its change is committed first, so that reviewers can read it alone.
    pub(crate) fn next_commit<'a>(
        &self,
        bench: &Bench<'_>,
        (onto, old, source): (&CommitId, &'a CommitId, &CommitId),
        gateway: &Gateway,
    ) -> Result<((CommitId, Option<&'a CommitId>), Message)> {
        let merging = Message::new(&merge::message(gateway.terms.parent.as_str()), "");
        let merged = (!bench.git.is_ancestor(old, onto)?).then_some(old);
        if self.revision == gateway.record.journal.revision {
            return Ok(((onto.clone(), merged), merging));
        }
        let message = match Feedback::of(&gateway.record)?.response_since(&self.revision) {
            Some(response) => Message { details: response.to_owned(), ..Message::new("Address review feedback", "") },
            None => Message::new("Update the change", ""),
        };
        if merged.is_some()
            && let Some(changed) = change_before_merging(&bench.git, onto, old, source)?
            && let Committed::As(change) = bench.commit(&changed, (onto, None), &message, gateway)?
        {
            return Ok(((change, merged), merging));
        }
        Ok(((onto.clone(), merged), message))
    }
}

/// The task's last commit that has no more of the parent than `onto` has, if it builds on `onto` and differs from it.
fn change_before_merging(git: &Git, onto: &CommitId, old: &CommitId, source: &CommitId) -> Result<Option<CommitId>> {
    let (known, mut commit) = (git.merge_base(onto, old)?, source.clone());
    while git.merge_base(&commit, old)? != known {
        let Some(earlier) = git.resolve(&format!("{commit}^"))? else { return Ok(None) };
        commit = earlier;
    }
    Ok((git.is_ancestor(onto, &commit)? && git.tree_of(onto)? != git.tree_of(&commit)?).then_some(commit))
}
