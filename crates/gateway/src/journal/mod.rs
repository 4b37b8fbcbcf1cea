//! `journal.json`: what the record knows of the task's code, budgets and documents.

mod spent;
mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use git::{CommitId, CommitRange, Git, ReadStore};
use serde::{Deserialize, Serialize};
use shuttle::{Attempt, AttemptOutcome, TaskDocument};
use sys::Result;
use sys::stored::Stored;
use task::{Step, StepId};

pub use self::spent::Spent;
pub use self::work::WorkState;

/// The state that a run carries from step to step, other than its place in the recipe. It is saved with every commit
/// of the record, and changes only through the methods here.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Journal {
    sequence: u32,
    epoch: u32,
    spent: Spent,
    answer: Option<String>,
    blocks: u32,
    /// Set while the worktree has yet to be taken to the work's commit, after a rewind or a join.
    is_rewinding: bool,
    restored_at: u32,
    #[serde(flatten)]
    work: WorkState,
    conflicts: BTreeSet<PathBuf>,
    #[serde(default)]
    rejected_by: Option<String>,
    documents: BTreeMap<TaskDocument, String>,
    #[serde(default)]
    artifacts: BTreeMap<String, String>,
    /// Why a person has said no at an `Approval` row, until that row has acted on it.
    #[serde(default)]
    objection: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    by_hand: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    strands: BTreeMap<u32, Strand>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    departures: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    needless_set_up: Vec<String>,
    #[serde(default)]
    has_untried_verify: bool,
    notes: Vec<String>,
}

impl Stored for Journal {
    const VERSION: u32 = 1;
}

/// The commits that one batch has made in a lane, until they are joined to the task's branch or dropped.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Strand {
    /// From the commit at which it started, to its last.
    #[serde(flatten)]
    pub span: CommitRange,
    /// `None` once it only waits to be joined.
    pub lane: Option<u32>,
    pub open: Option<StepId>,
    pub has_refused_work: bool,
}

/// Reading it.
impl Journal {
    pub const PATH: &str = "journal.json";

    /// How far the work in the task's own worktree has come.
    pub fn work(&self) -> &WorkState {
        &self.work
    }

    /// The number of the last step or attempt that was begun.
    pub fn sequence(&self) -> u32 {
        self.sequence
    }

    /// How often a person has renewed the budgets with `loom retry`.
    pub fn epoch(&self) -> u32 {
        self.epoch
    }

    /// The attempts, time and tokens used since the last `loom retry`.
    pub fn spent(&self) -> &Spent {
        &self.spent
    }

    /// What a person has answered, until the agent that asked is told.
    pub fn answer(&self) -> Option<&str> {
        self.answer.as_deref()
    }

    /// How often the run has stopped as blocked.
    pub fn blocks(&self) -> u32 {
        self.blocks
    }

    /// The sequence number to which the task was last rewound, or at which it was forked.
    pub fn restored_at(&self) -> u32 {
        self.restored_at
    }

    /// Every file that has been in conflict, and so must not land with conflict markers.
    pub fn conflicts(&self) -> &BTreeSet<PathBuf> {
        &self.conflicts
    }

    /// Who has rejected the change, until an agent has changed the code for them.
    pub fn rejected_by(&self) -> Option<&str> {
        self.rejected_by.as_deref()
    }

    /// A hash of each document as lyx last knew it.
    pub fn documents(&self) -> &BTreeMap<TaskDocument, String> {
        &self.documents
    }

    /// A hash of each text that the recipe's own rows have written, by its name.
    pub fn artifacts(&self) -> &BTreeMap<String, String> {
        &self.artifacts
    }

    /// The path in the weft of one diff of all that people have edited by hand.
    pub fn by_hand(&self) -> Option<&str> {
        self.by_hand.as_deref()
    }

    /// The batches that have been given a lane and are not joined yet, by their first cards.
    pub fn strands(&self) -> &BTreeMap<u32, Strand> {
        &self.strands
    }

    /// A sentence for each file of a card that its implementer has left out on purpose. A judge must see those.
    pub fn departures(&self) -> &[String] {
        &self.departures
    }

    /// The inferred set-up commands that failed on a base whose tests passed without them.
    pub fn needless_set_up(&self) -> &[String] {
        &self.needless_set_up
    }

    /// Whether the verify command has changed, and the new one has not been tried yet.
    pub fn has_untried_verify(&self) -> bool {
        self.has_untried_verify
    }

    /// What a person should know afterwards, such as where a stray change was put.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    pub fn artifact_path(name: &str) -> String {
        format!("artifacts/{name}.md")
    }

    /// The scratch folders of the agent attempts that are open, each with the number of its lane if it is in one.
    pub fn open_attempts(&self, weft: &impl ReadStore, scratch: &Path) -> Result<Vec<(Option<u32>, Attempt)>> {
        let in_lanes = self.strands.values().map(|strand| (strand.lane, &strand.open));
        let mut attempts = Vec::new();
        for (lane, open) in [(None, &self.work.open)].into_iter().chain(in_lanes) {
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
}

/// The changes that rows and people's actions make.
impl Journal {
    /// The journal of a task that starts from the parent's commit `base`.
    pub fn new(warp: &Git, base: &CommitId) -> Result<Self> {
        Ok(Self {
            sequence: 0,
            epoch: 0,
            spent: Spent::default(),
            answer: None,
            blocks: 0,
            is_rewinding: false,
            restored_at: 0,
            work: WorkState::at(base, warp)?,
            conflicts: BTreeSet::new(),
            rejected_by: None,
            documents: BTreeMap::new(),
            artifacts: BTreeMap::new(),
            objection: None,
            by_hand: None,
            strands: BTreeMap::new(),
            departures: Vec::new(),
            needless_set_up: Vec::new(),
            has_untried_verify: false,
            notes: Vec::new(),
        })
    }

    pub fn renew_budgets(&mut self) {
        self.epoch += 1;
        self.spent = Spent::default();
    }

    pub fn count_block(&mut self) {
        self.blocks += 1;
    }

    /// Keeps a person's answer for the agent that has asked.
    pub fn give_answer(&mut self, text: String) {
        self.answer = Some(text);
    }

    /// Notes that `person` has rejected the code, which then owes an approval until an agent has changed it.
    pub fn reject_code(&mut self, person: String) {
        self.rejected_by = Some(person);
    }

    pub fn mark_rejection_mended(&mut self) {
        self.rejected_by = None;
    }

    /// Keeps why a person has said no at an `Approval` row.
    pub fn raise_objection(&mut self, why: String) {
        self.objection = Some(why);
    }

    /// Removes that objection, and returns it.
    pub fn take_objection(&mut self) -> Option<String> {
        self.objection.take()
    }

    pub fn mark_verify_changed(&mut self) {
        self.has_untried_verify = true;
    }

    pub fn mark_verify_tried(&mut self) {
        self.has_untried_verify = false;
    }

    /// Says which inferred set-up commands the task does without.
    pub fn set_needless_set_up(&mut self, commands: Vec<String>) {
        self.needless_set_up = commands;
    }

    /// Records that a planned file was left out on purpose, and tells the user once.
    pub fn add_departure(&mut self, departure: String) {
        if !self.departures.contains(&departure) {
            self.note(departure.clone());
            self.departures.push(departure);
        }
    }

    /// Tells the user now, and keeps the note for the status, the summary and the judge.
    pub fn note(&mut self, note: String) {
        log::warn!("{note}");
        self.notes.push(note);
    }

    /// As [`Journal::note`], unless the same note has been made before.
    pub fn note_once(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.note(note);
        }
    }

    /// Readies an earlier journal to be a task's present, after a rewind or a fork. Nothing is in flight in it then.
    /// Returns the step that was open in the task's own worktree, and those that were open in lanes.
    pub fn restore(&mut self) -> (Option<StepId>, Vec<StepId>) {
        let mut open_in_lanes = Vec::new();
        for strand in self.strands.values_mut() {
            strand.has_refused_work = false;
            open_in_lanes.extend(strand.open.take());
        }
        self.is_rewinding = true;
        self.restored_at = self.sequence;
        self.work.forget_merge();
        (self.work.end_step(), open_in_lanes)
    }
}

/// The changes that only the gateway makes.
impl Journal {
    pub(crate) fn work_mut(&mut self) -> &mut WorkState {
        &mut self.work
    }

    pub(crate) fn count_step(&mut self) {
        self.sequence += 1;
    }

    pub(crate) fn spend(&mut self, outcome: &AttemptOutcome) {
        self.spent.add(outcome);
    }

    pub(crate) fn forget_answer(&mut self) {
        self.answer = None;
    }

    /// Makes `commit` the task's. The worktree follows once that is durable.
    pub(crate) fn move_on_to(&mut self, commit: CommitId, git: &Git) -> Result<()> {
        self.is_rewinding = true;
        self.work.move_to(commit, git)
    }

    /// Returns whether the worktree has yet to follow the task's commit, and counts that as done.
    pub(crate) fn take_pending_move(&mut self) -> bool {
        std::mem::take(&mut self.is_rewinding)
    }

    pub(crate) fn add_conflict(&mut self, path: PathBuf) {
        self.conflicts.insert(path);
    }

    /// `None` says that there is no such document. Returns whether that differs from what was known.
    pub(crate) fn set_document_hash(&mut self, document: TaskDocument, hash: Option<String>) -> bool {
        let known = match hash.clone() {
            Some(hash) => self.documents.insert(document, hash),
            None => self.documents.remove(&document),
        };
        known != hash
    }

    pub(crate) fn set_artifact_hash(&mut self, name: String, hash: String) {
        self.artifacts.insert(name, hash);
    }

    /// Returns the path that the diff of people's edits had until now.
    pub(crate) fn move_edits_by_hand(&mut self, path: String) -> Option<String> {
        self.by_hand.replace(path)
    }

    /// Gives the batch that begins with `card` the first free lane, and returns the lane's number.
    pub(crate) fn begin_strand(&mut self, card: u32, start: CommitId) -> u32 {
        let is_free = |number: &u32| self.strands.values().all(|strand| strand.lane != Some(*number));
        let lane = (1..).find(is_free).unwrap_or(1);
        let span = CommitRange { from: start.clone(), to: start };
        self.strands.insert(card, Strand { span, lane: Some(lane), open: None, has_refused_work: false });
        lane
    }

    /// Takes in how far the lane of `card` has come.
    pub(crate) fn update_strand(&mut self, card: u32, work: &WorkState) {
        if let Some(strand) = self.strands.get_mut(&card) {
            strand.span.to = work.head().clone();
            strand.open = work.open_step().cloned();
            strand.has_refused_work = work.has_refused_work();
        }
    }

    /// For a strand whose lane has lost its uncommitted files.
    pub(crate) fn forget_refused_work_of(&mut self, card: u32) {
        self.strands.entry(card).and_modify(|strand| strand.has_refused_work = false);
    }

    pub(crate) fn free_lane_of(&mut self, card: u32) {
        self.strands.entry(card).and_modify(|strand| strand.lane = None);
    }

    pub(crate) fn remove_strand(&mut self, card: u32) -> Option<Strand> {
        self.strands.remove(&card)
    }
}
