//! A person's word on a task's change. A broken config does not stand in its way.

use std::time::Duration;

use evidence::ApprovalDetails;
use fabric::Pair;
use gateway::WorkState;
use git::TreeId;
use recipe::ApprovalSubject;
use serde::{Deserialize, Serialize};
use settings::config::Config;
use status::{Status, TaskState, subject_at, wrong_state};
use sys::{Error, ErrorCode, Result};
use task::weft::require;
use task::{Content, Task, Verb};

use crate::operate::{journal_of, reach, submit, unfinished};

/// The code as a person has it before them.
struct Seen {
    work: WorkState,
    tree: TreeId,
    /// The change; or `row`, where that is about something else.
    revision: Content,
    by: String,
    /// At an `Approval` row, what that puts before them.
    row: Option<String>,
    /// As [`Sight::subject`].
    subject: String,
}

/// Approves the task's code as it stands, unless that is not the tree whose id starts with `tree`.
pub fn approve(pair: &Pair, tree: Option<&str>, lasts: Option<Duration>) -> Result<()> {
    approve_if(pair, lasts, |seen| {
        if tree.is_none_or(|tree| tree.len() >= 7 && seen.tree.as_str().starts_with(&tree.to_lowercase())) {
            return Ok(());
        }
        let message = format!("the task's tree is {}, which --tree does not name in 7 digits or more", seen.tree);
        Err(Error::new(ErrorCode::WrongState, message).hint(format!("lyx loom diff --task {}", pair.slug)))
    })
}

/// Approves the task as it stands, unless that is not what a view has shown.
pub fn approve_as_seen(pair: &Pair, sight: &Sight) -> Result<()> {
    approve_if(pair, None, |seen| {
        let git = git::Git::at(&pair.warp);
        let refuse = |why: &str, hint: String| {
            Err(Error::new(ErrorCode::WrongState, format!("nothing is approved: {why}")).hint(hint))
        };
        if seen.tree != sight.tree && git.tree_of(&git.head()?)? == sight.tree {
            let hint = format!("commit or undo them in {}, and read the change again", pair.warp.display());
            return refuse("the worktree has uncommitted edits, which were not shown", hint);
        }
        if (&seen.tree, &seen.subject) != (&sight.tree, &sight.subject) {
            return refuse("the task has changed since it was shown", "read it again as it is now".to_owned());
        }
        Ok(())
    })
}

fn approve_if(pair: &Pair, lasts: Option<Duration>, is_meant: impl FnOnce(&Seen) -> Result<()>) -> Result<()> {
    let status = reach(pair).and_then(|()| Status::read(pair))?;
    let status = if status.by_hand && !status.is_done() { status } else { unfinished(pair)? };
    if status.state == TaskState::Blocked {
        return Err(wrong_state(&status, "is blocked, and an approval cannot stand in for a check or a review"));
    }
    let seen = Seen::of(pair, &status)?;
    let git = git::Git::at(&pair.warp);
    is_meant(&seen)?;
    let task: Task = require(&pair.snapshot()?, Task::PATH, pair)?;
    let policy = &Config::load(Some(&pair.hub)).map_or(task.rules.gates.approval.clone(), |config| config.approval);
    let refuse = |why| Error::new(ErrorCode::NotAllowed, why).hint("see who may approve, and how: lyx config approval");
    policy.objection_to(&seen.by, task.owners()).map_or(Ok(()), |why| Err(refuse(why)))?;

    let head = git.head()?;
    let given = sys::clock::now();
    let authored = seen.work.authored().unwrap_or(&head).clone();
    let mut approval = ApprovalDetails {
        task: pair.id()?,
        commit: (git.tree_of(&head)? == seen.tree).then_some(authored),
        tree: seen.tree,
        given,
        expires: lasts.and_then(|span| given.checked_add(span).ok()),
        signature: None,
    };
    let content = seen.revision.to_string();
    approval.signature = policy.signed.then(|| git.sign(&approval.text_to_sign(&content, &seen.by))).transpose()?;
    if let Some(fault) = policy.fault_in_signature(&approval, &content, &seen.by, &git)? {
        return Err(refuse(fault).hint("git trusts the SSH keys in gpg.ssh.allowedSignersFile, and GnuPG's valid ones"));
    }
    submit(
        pair,
        Verb::Approve { revision: seen.revision, by: seen.by, approval: Some(Box::new(approval)), row: seen.row },
    )
}

/// Voids any approval, and has the next run send `why` to an agent.
pub fn reject(pair: &Pair, why: &str) -> Result<()> {
    let status = reach(pair).and_then(|()| unfinished(pair))?;
    let Seen { work, tree, revision, by, row, .. } = Seen::of(pair, &status)?;
    if row.is_none() && pair.hub.warp().tree_of(work.base())? == tree {
        let error = wrong_state(&status, "has changed no code yet");
        return Err(Error { hints: vec![format!("lyx loom amend \"WHAT TO ADD\" --task {}", pair.slug)], ..error });
    }
    submit(pair, Verb::Reject { revision, by, why: why.to_owned(), row })
}

impl Seen {
    fn of(pair: &Pair, status: &Status) -> Result<Self> {
        // What is approved must be what the person could read.
        if pair.is_behind_remote()? || !pair.has_worktree() {
            let error = wrong_state(status, "is not checked out here as it stands");
            let verb = if pair.is_here()? && !pair.is_behind_remote()? { "reconcile" } else { "pull" };
            return Err(Error { hints: vec![format!("lyx fabric {verb} --task {}", pair.slug)], ..error });
        }
        let worktree = pair.worktree()?;
        let journal = journal_of(pair)?;
        let mut work = journal.work().clone();
        work.follow_a_person(worktree.git(), &status.parent)?;
        let tree = worktree.tree_if_committed()?;
        let recipe = loom::recipe_of(pair)?;
        let asked = recipe.descriptor(&status.row).and_then(|row| row.approval.as_ref());
        let subject = subject_at(&status.row, &journal, &status.intent);
        let row = asked.map(|_| subject.clone());
        let of_a_document = row.clone().filter(|_| matches!(asked, Some(ApprovalSubject::Text(_))));
        Ok(Self {
            revision: match of_a_document {
                Some(hash) => Content::Documents(hash),
                None => Content::Code(work.revision_of(worktree.git(), &tree)?),
            },
            row,
            subject: format!("{}:{subject}", work.base()),
            by: worktree.git().committer()?,
            work,
            tree,
        })
    }
}

/// What a view has put before a person, and so all that their approval can be of.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sight {
    pub tree: TreeId,
    /// Names the base, the row, the intent and the documents.
    pub subject: String,
}
