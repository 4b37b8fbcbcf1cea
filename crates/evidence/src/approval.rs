//! A person's approval, and who may give one.

use std::time::Duration;

use git::{CommitId, Git, TreeId};
use serde::{Deserialize, Serialize};
use sys::Result;
use sys::clock::Timestamp;

/// What an approval says beside its approver and its revision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    /// The id of the task, which no other task has.
    pub task: String,
    pub tree: TreeId,
    /// The last commit that someone authored; `None` if the approver saw uncommitted work too.
    pub commit: Option<CommitId>,
    pub given: Timestamp,
    pub expires: Option<Timestamp>,
    /// A signed commit object whose message is the [`Approval::statement`].
    pub signature: Option<String>,
}

/// The `approval` config module.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Policy {
    /// Addresses; empty for anyone.
    pub approvers: Vec<String>,
    pub independent: bool,
    pub signed: bool,
    pub expires: Option<Duration>,
}

impl Approval {
    pub fn statement(&self, revision: &str, by: &str) -> String {
        let Self { task, tree, commit, given, expires, .. } = self;
        let commit = commit.as_ref().map_or("none", CommitId::as_str);
        let expires = expires.map(|it| it.to_string());
        let expires = expires.as_deref().unwrap_or("never");
        format!(
            "Approve\n\ntask {task}\nrevision {revision}\ntree {tree}\ncommit {commit}\nby {by}\ngiven {given}\nexpires {expires}"
        )
    }

    /// The earlier of its own end and the policy's.
    pub fn end(&self, policy: &Policy) -> Option<Timestamp> {
        self.expires.into_iter().chain(policy.expires.and_then(|span| self.given.checked_add(span).ok())).min()
    }
}

impl Policy {
    /// Whether it takes more than one person's word.
    pub fn restricts(&self) -> bool {
        !self.approvers.is_empty() || self.independent || self.signed
    }

    /// Why `by` may not approve a task of these owners, if so.
    pub fn objection_to<'a>(&self, by: &str, mut owners: impl Iterator<Item = &'a str>) -> Option<String> {
        let is_approver = |listed: &String| address(listed) == address(by);
        if !self.approvers.is_empty() && !self.approvers.iter().any(is_approver) {
            return Some(format!("{by} is not among the approvers ({})", sys::text::some_of(&self.approvers)));
        }
        (self.independent && owners.any(|owner| address(owner) == address(by)))
            .then(|| format!("{by} owns the task, and someone else must approve it"))
    }

    /// What is wrong with the signature, if one is required.
    pub fn fault_in_signature(
        &self,
        approval: &Approval,
        revision: &str,
        by: &str,
        git: &Git,
    ) -> Result<Option<String>> {
        let Some(object) = approval.signature.as_ref().filter(|_| self.signed) else {
            return Ok(self.signed.then(|| "the approval is not signed".to_owned()));
        };
        Ok(match git.verify(object)? {
            None => Some("the approval's signature is by no key that git trusts here".to_owned()),
            Some(signed) if signed.text != approval.statement(revision, by) => {
                Some("the approval's signature is for something else".to_owned())
            }
            Some(signed) if address(&signed.signer) != address(by) => {
                Some(format!("the approval names {by}, and is signed by {}", signed.signer))
            }
            Some(_) => None,
        })
    }
}

/// The address in `Name <address>`, or the text itself.
fn address(person: &str) -> String {
    person.rsplit('<').next().unwrap_or(person).trim().trim_end_matches('>').to_lowercase()
}
