use std::sync::Arc;

use fabric::Pair;
use git::{CommitId, FileDiff, TreeId};
use serde::Serialize;
use status::{history, subject_at};
use steering::approval::Sight;
use sys::Result;

use crate::past::Past;

/// A task's committed change against the parent's commit that it last took in.
#[derive(Debug, Serialize)]
pub struct Change {
    pub base: CommitId,
    pub head: CommitId,
    pub tree: TreeId,
    pub added: usize,
    pub removed: usize,
    /// Whether some file is not there whole.
    pub is_cut: bool,
    pub files: Vec<FileDiff>,
}

impl Change {
    /// About 200,000 lines.
    const BYTE_LIMIT: usize = 16_000_000;

    /// `known` was read earlier, and is used again if it is still the task's change.
    pub fn read(pair: &Pair, known: Option<&Arc<Self>>) -> Result<Arc<Self>> {
        let git = pair.hub.warp();
        let (base, head) = history::ends_of_change(pair)?;
        if let Some(known) = known.filter(|known| (&known.base, &known.head) == (&base, &head)) {
            return Ok(known.clone());
        }
        let files = git.file_diffs(&base, &head, Self::BYTE_LIMIT)?;
        let sum = |count: fn(&FileDiff) -> usize| files.iter().map(count).sum();
        let added = sum(|it| it.added);
        let removed = sum(|it| it.removed);
        let is_cut = files.iter().any(|it| !it.is_whole);
        Ok(Self { tree: git.tree_of(&head)?, base, head, added, removed, is_cut, files }.into())
    }
}

impl Past {
    pub(super) fn sight(&self, change: &Change) -> Sight {
        Sight {
            tree: change.tree.clone(),
            subject: format!(
                "{}:{}",
                change.base,
                subject_at(&self.walk.row, &self.journal, &self.task.whole_intent())
            ),
        }
    }
}
