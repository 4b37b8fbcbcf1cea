//! A person's approval of a change, and the rules for who may give one.

use std::time::Duration;

use git::{CommitId, Git, TreeId};
use serde::{Deserialize, Serialize};
use sys::Result;
use sys::clock::Timestamp;

/// What is recorded of a person's approval of a change: the task and the code that they saw, when the approval expires,
/// and its signature. The approver and the revision are in the [`Evidence`](crate::Evidence) that holds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApprovalDetails {
    /// The id of the task, which no other task has.
    pub task: String,
    /// The git tree that was approved.
    pub tree: TreeId,
    /// The last commit that someone authored; `None` if the approver saw uncommitted work too.
    pub commit: Option<CommitId>,
    /// When the approval was given.
    pub given: Timestamp,
    /// When the approval expires, if the approver has set a limit.
    pub expires: Option<Timestamp>,
    /// A signed commit object whose message is [`ApprovalDetails::text_to_sign`].
    pub signature: Option<String>,
}

/// The rules for who may approve a change, and for how long an approval counts. They come from the `approval` config
/// module.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ApprovalPolicy {
    /// The e-mail addresses of those who may approve. If the list is empty, anyone may.
    pub approvers: Vec<String>,
    /// Whether the approver must be someone other than the task's owners.
    pub independent: bool,
    /// Whether an approval must be signed by the approver, with a key that git trusts.
    pub signed: bool,
    /// How long an approval counts after it is given. `None` for no limit.
    pub expires: Option<Duration>,
}

impl ApprovalDetails {
    /// Returns the text that the approver `by` signs in order to approve `revision`.
    pub fn text_to_sign(&self, revision: &str, by: &str) -> String {
        let Self { task, tree, commit, given, expires, .. } = self;
        let commit = commit.as_ref().map_or("none", CommitId::as_str);
        let expires = expires.map(|it| it.to_string());
        let expires = expires.as_deref().unwrap_or("never");
        format!(
            "Approve\n\ntask {task}\nrevision {revision}\ntree {tree}\ncommit {commit}\nby {by}\ngiven {given}\nexpires {expires}"
        )
    }

    /// Returns when the approval expires: at its own limit or at the policy's, whichever is earlier. `None` if neither
    /// has one.
    pub fn expires_at(&self, policy: &ApprovalPolicy) -> Option<Timestamp> {
        self.expires.into_iter().chain(policy.expires.and_then(|span| self.given.checked_add(span).ok())).min()
    }
}

impl ApprovalPolicy {
    /// Returns whether the policy asks for more than anyone's word: a listed approver, an independent one, or a
    /// signature.
    pub fn restricts_approvers(&self) -> bool {
        !self.approvers.is_empty() || self.independent || self.signed
    }

    /// Returns the reason why `by` may not approve a task that has these owners, or `None` if they may.
    pub fn objection_to<'a>(&self, by: &str, mut owners: impl Iterator<Item = &'a str>) -> Option<String> {
        let is_approver = |listed: &String| address(listed) == address(by);
        if !self.approvers.is_empty() && !self.approvers.iter().any(is_approver) {
            return Some(format!("{by} is not among the approvers ({})", sys::text::list_first_few(&self.approvers)));
        }
        (self.independent && owners.any(|owner| address(owner) == address(by)))
            .then(|| format!("{by} owns the task, and someone else must approve it"))
    }

    /// Returns what is wrong with the approval's signature, or `None` if it is valid or the policy requires none.
    pub fn fault_in_signature(
        &self,
        approval: &ApprovalDetails,
        revision: &str,
        by: &str,
        git: &Git,
    ) -> Result<Option<String>> {
        let Some(object) = approval.signature.as_ref().filter(|_| self.signed) else {
            return Ok(self.signed.then(|| "the approval is not signed".to_owned()));
        };
        Ok(match git.verify(object)? {
            None => Some("the approval's signature is by no key that git trusts here".to_owned()),
            Some(signed) if signed.text != approval.text_to_sign(revision, by) => {
                Some("the approval's signature is for something else".to_owned())
            }
            Some(signed) if address(&signed.signer) != address(by) => {
                Some(format!("the approval names {by}, and is signed by {}", signed.signer))
            }
            Some(_) => None,
        })
    }
}

/// Returns the e-mail address in `Name <address>`, or else the whole text, in lower case.
fn address(person: &str) -> String {
    person.rsplit('<').next().unwrap_or(person).trim().trim_end_matches('>').to_lowercase()
}
