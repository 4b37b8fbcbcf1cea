//! What the record knows of the world.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use git::{Branch, CommitId, Git, Shelf, TreeId};
use serde::{Deserialize, Serialize};
use shuttle::{Attempt, Document, Ending, Footing, Outcome, Tokens};
use sys::Result;
use sys::stored::Stored;
use task::{Revision, Step, StepId};

use crate::Strand;

/// `journal.json`. It is saved with every commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Journal {
    /// The number of the last step or attempt that was begun.
    pub sequence: u32,
    /// How often a person has renewed the budgets.
    pub epoch: u32,
    /// Since then.
    pub spent: Spent,
    /// What a person has answered, until the agent that asked is told.
    pub answer: Option<String>,
    /// How often the run has stopped as blocked.
    pub blocks: u32,
    /// Whether an agent's answer is recorded, and its row has yet to act on it.
    pub answer_unread: bool,
    /// Whether a check has failed since the last step began.
    pub check_failed: bool,
    /// Set while the worktree has yet to be taken to `head`, after a rewind or a join.
    pub is_rewinding: bool,
    /// The `sequence` to which the task was last rewound, or at which it was forked.
    pub restored_at: u32,
    /// The step whose intent is recorded and whose result is not.
    pub open: Option<StepId>,
    /// The task's commit. Anything beyond it is someone else's doing.
    pub head: CommitId,
    /// The parent's commit that the task has taken in.
    pub base: CommitId,
    /// The parent's commit that is being merged in.
    pub merging: Option<CommitId>,
    /// Every file that has been in conflict, and so must not land with conflict markers.
    pub conflicts: BTreeSet<PathBuf>,
    /// The task's change. Verdicts and approvals are about it, and a clean merge keeps it
    /// unless that alters the change.
    pub revision: Revision,
    /// The task's commit when someone last added one, even one that changed nothing.
    #[serde(default)]
    pub authored: Option<CommitId>,
    /// Who has rejected the change, until an agent has changed the code for them.
    #[serde(default)]
    pub rejected_by: Option<String>,
    /// Whether an agent's work is uncommitted because a hook refused it.
    pub has_refused_work: bool,
    /// A hash of each document as lyx last knew it.
    pub documents: BTreeMap<Document, String>,
    /// A hash of each text that the recipe's own rows have written.
    #[serde(default)]
    pub artifacts: BTreeMap<String, String>,
    /// Why a person has said no at an `Approval` row, until that row has acted on it.
    #[serde(default)]
    pub objection: Option<String>,
    /// Where the record has all that people have edited by hand, as a diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by_hand: Option<String>,
    #[serde(flatten)]
    pub footing: Footing,
    /// The batches that are done in lanes and not yet joined, by their first cards.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub strands: BTreeMap<u32, Strand>,
    /// Where an implementer has left out a file of its card on purpose. A judge must see that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub departures: Vec<String>,
    /// The inferred set-up commands that failed on a base whose tests passed without them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needless_set_up: Vec<String>,
    /// Set from a change of the verify command until the new one has been tried.
    #[serde(default)]
    pub has_untried_verify: bool,
    /// What a person should know afterwards, such as where a stray change was put.
    pub notes: Vec<String>,
}

/// What counts against a task's caps.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Spent {
    pub attempts: u32,
    pub seconds: f64,
    pub tokens: Tokens,
}

impl Spent {
    pub fn add(&mut self, outcome: &Outcome) {
        self.attempts += u32::from(!matches!(outcome.ending, Ending::Limited { .. }));
        self.seconds += outcome.seconds;
        self.tokens = [&self.tokens, &outcome.tokens].into_iter().sum();
    }
}

impl Stored for Journal {
    const VERSION: u32 = 1;
}

impl Journal {
    pub const PATH: &str = "journal.json";

    pub fn new(warp: &Git, base: &CommitId) -> Result<Self> {
        Ok(Self {
            sequence: 0,
            epoch: 0,
            spent: Spent::default(),
            answer: None,
            open: None,
            head: base.clone(),
            base: base.clone(),
            merging: None,
            conflicts: BTreeSet::new(),
            blocks: 0,
            answer_unread: false,
            check_failed: false,
            is_rewinding: false,
            restored_at: 0,
            revision: Revision { base: base.clone(), tree: warp.tree_of(base)? },
            authored: None,
            rejected_by: None,
            has_refused_work: false,
            documents: BTreeMap::new(),
            artifacts: BTreeMap::new(),
            objection: None,
            by_hand: None,
            footing: Footing { finished: Vec::new(), settled: base.clone() },
            strands: BTreeMap::new(),
            departures: Vec::new(),
            needless_set_up: Vec::new(),
            has_untried_verify: false,
            notes: Vec::new(),
        })
    }

    pub fn artifact_path(name: &str) -> String {
        format!("artifacts/{name}.md")
    }

    /// The scratch folders of the agent attempts that are open, each with the number of its lane if it is in one.
    pub fn open_attempts(&self, weft: &impl Shelf, scratch: &Path) -> Result<Vec<(Option<u32>, Attempt)>> {
        let in_lanes = self.strands.values().map(|strand| (strand.lane, &strand.open));
        let mut attempts = Vec::new();
        for (lane, open) in [(None, &self.open)].into_iter().chain(in_lanes) {
            attempts.extend(Step::open_attempt(open.as_ref(), weft, scratch)?.map(|attempt| (lane, attempt)));
        }
        Ok(attempts)
    }

    /// The commits that strands need.
    pub fn unjoined(&self) -> Vec<CommitId> {
        let mut commits: Vec<CommitId> = Vec::new();
        for commit in self.strands.values().flat_map(|strand| [&strand.span.from, &strand.span.to]) {
            commits.extend((!commits.contains(commit)).then(|| commit.clone()));
        }
        commits
    }

    pub(crate) fn seen_from(&self, card: u32, git: &Git) -> Result<Self> {
        let Some(Strand { span, open, has_refused_work, .. }) = self.strands.get(&card).cloned() else {
            return Ok(self.clone());
        };
        Ok(Self {
            revision: self.revision_of(git, &git.tree_of(&span.to)?)?,
            footing: Footing { finished: Vec::new(), settled: span.from },
            head: span.to,
            open,
            has_refused_work,
            check_failed: false,
            ..self.clone()
        })
    }

    /// Takes in what has happened in the strand of `card`, whose journal is `view`.
    pub(crate) fn learn_from(&mut self, card: u32, view: &Self) -> &Self {
        self.sequence = view.sequence;
        self.spent = view.spent.clone();
        self.notes = view.notes.clone();
        self.conflicts = view.conflicts.clone();
        self.departures.clone_from(&view.departures);
        if let Some(strand) = self.strands.get_mut(&card) {
            strand.span.to = view.head.clone();
            strand.open = view.open.clone();
            strand.has_refused_work = view.has_refused_work;
        }
        self
    }

    pub fn renew_budgets(&mut self) {
        self.epoch = self.epoch + 1;
        self.spent = Spent::default();
    }

    /// Takes in the worktree's HEAD. `is_authored` is false for a clean merge, which is nobody's new work.
    pub fn follow(&mut self, worktree: &Git, is_authored: bool) -> Result<()> {
        let head = worktree.head()?;
        let old_base = self.base.clone();
        if !worktree.is_merging()?
            && let Some(parent) = self.merging.take()
            && worktree.is_ancestor(&parent, &head)?
        {
            self.base = parent;
        }
        let tree = worktree.tree_of(&head)?;
        let has_moved = self.base != old_base;
        let is_another = match is_authored {
            true => has_moved || tree != worktree.tree_of(&self.head)?,
            false => {
                has_moved && worktree.change_id(&old_base, &self.head)? != worktree.change_id(&self.base, &head)?
            }
        };
        if is_another {
            self.revision = Revision { base: self.base.clone(), tree };
        }
        if is_authored && head != self.head {
            self.authored = Some(head.clone());
        }
        self.head = head;
        Ok(())
    }

    /// Takes in what a person has committed. Their clean merge of the parent is as lyx's own.
    pub fn follow_a_person(&mut self, worktree: &Git, parent: &Branch) -> Result<()> {
        self.notice_merge(worktree, parent)?;
        let is_clean = |other: &CommitId| worktree.is_clean_merge(&worktree.head()?, (&self.head, other));
        self.follow(worktree, self.merging.as_ref().map(is_clean).transpose()? != Some(true))
    }

    /// Notes the parent's commits that someone other than lyx has merged in, for [`Journal::follow`].
    pub fn notice_merge(&mut self, worktree: &Git, parent: &Branch) -> Result<()> {
        let head = worktree.head()?;
        if head == self.head || self.merging.is_some() {
            return Ok(());
        }
        let Some(fork) = worktree.fork_point(parent, &head)?.filter(|fork| *fork != self.base) else { return Ok(()) };
        // If the task's own commits were once on the parent, they must not pass for the parent's.
        if worktree.merge_base(&fork, &self.head)?.as_ref() == Some(&self.base) {
            self.merging = Some(fork);
        }
        Ok(())
    }

    /// What `revision` will be once a worktree that holds `tree` is taken in.
    pub fn revision_of(&self, worktree: &Git, tree: &TreeId) -> Result<Revision> {
        Ok(if *tree == worktree.tree_of(&self.head)? {
            self.revision.clone()
        } else {
            Revision { base: self.base.clone(), tree: tree.clone() }
        })
    }
}
