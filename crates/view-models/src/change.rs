//! The diff of a task's committed work.

use std::sync::Arc;

use fabric::Pair;
use git::{CommitId, FileDiff, TreeId};
use serde::Serialize;
use status::{approval_subject_at, history};
use steering::approval::ShownChange;
use sys::Result;

use crate::run_history::RunHistory;

/// The diff of a task's committed work, against the last commit of the parent branch that the task includes.
#[derive(Debug, Serialize)]
pub struct TaskChange {
    /// The commit of the parent branch that the diff starts from.
    pub base: CommitId,
    /// The task's latest commit.
    pub head: CommitId,
    /// The tree of `head`.
    pub tree: TreeId,
    /// The number of added lines in all files.
    pub added: usize,
    /// The number of removed lines in all files.
    pub removed: usize,
    /// Whether the diff of some file is incomplete, because the file is binary or the diff is too long.
    pub is_cut: bool,
    pub files: Vec<FileDiff>,
}

impl TaskChange {
    /// The most bytes of diff that are read, which is about 200,000 lines.
    const BYTE_LIMIT: usize = 16_000_000;

    /// Reads the task's change. `cached` is a change that was read earlier, and is returned if its base and head are
    /// still the task's.
    pub fn read(pair: &Pair, cached: Option<&Arc<Self>>) -> Result<Arc<Self>> {
        let git = pair.hub.warp();
        let (base, head) = history::base_and_head(pair)?;
        if let Some(cached) = cached.filter(|cached| (&cached.base, &cached.head) == (&base, &head)) {
            return Ok(cached.clone());
        }
        let files = git.file_diffs(&base, &head, Self::BYTE_LIMIT)?;
        let sum = |count: fn(&FileDiff) -> usize| files.iter().map(count).sum();
        let added = sum(|it| it.added);
        let removed = sum(|it| it.removed);
        let is_cut = files.iter().any(|it| !it.is_whole);
        Ok(Self { tree: git.tree_of(&head)?, base, head, added, removed, is_cut, files }.into())
    }
}

impl RunHistory {
    /// Returns what a person approves when a view shows them this run with `change`: the tree, and an id made of the
    /// base, the current row, the intent and the documents.
    pub(super) fn sight(&self, change: &TaskChange) -> ShownChange {
        ShownChange {
            tree: change.tree.clone(),
            subject: format!(
                "{}:{}",
                change.base,
                approval_subject_at(&self.walk.row, &self.journal, &self.task.amended_intent())
            ),
        }
    }
}
