//! The gateway itself: what it is made of, and its ways of reading and writing the record.

use evidence::{Checker, CommandResult, Evidence, EvidenceKey, RunPosition};
use fabric::{Pair, Worktree};
use git::{CommitId, Git, Store};
use shed::Flow;
use shuttle::TaskDocument;
use sys::fs::FilesByPath;
use sys::stored::Stored;
use sys::{Error, ErrorCode, Result};
use task::{Action, StepId};

use crate::lane_state::{LaneContext, Lanes};
use crate::{Journal, Record, RecordWriter, Services, StepScene, Terms, WorkState};

/// All that one driver has open for its run: the record, the task's worktree, and the lanes that are at work.
pub struct RunState {
    terms: Terms,
    services: Services,
    record: Record,
    worktree: Worktree,
    checker: Checker,
    lanes: Lanes,
}

/// A row's only way to act: it asks agents, runs checks and writes the record, so that no effect happens twice.
///
/// It works in one worktree. That is the task's own, unless the gateway is one that [`Gateway::in_lane`] has lent.
pub struct Gateway<'run> {
    pub(crate) terms: &'run Terms,
    pub(crate) services: &'run mut Services,
    pub(crate) record: &'run mut Record,
    pub(crate) worktree: &'run mut Worktree,
    pub(crate) checker: &'run mut Checker,
    /// The run's lanes, without the one that this gateway works in.
    pub(crate) lanes: &'run mut Lanes,
    /// The lane that it works in, if any.
    pub(crate) lane: Option<&'run mut LaneContext>,
}

impl RunState {
    /// `checker` runs the commands in `worktree`, which is the task's own.
    pub fn new(terms: Terms, services: Services, record: Record, worktree: Worktree, checker: Checker) -> Self {
        Self { terms, services, record, worktree, checker, lanes: Lanes::default() }
    }

    /// A gateway that works in the task's own worktree.
    pub fn gateway(&mut self) -> Gateway<'_> {
        let Self { terms, services, record, worktree, checker, lanes } = self;
        Gateway { terms, services, record, worktree, checker, lanes, lane: None }
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    /// For the driver, which saves the run's place in its recipe between rows.
    pub fn record_mut(&mut self) -> &mut Record {
        &mut self.record
    }

    /// Copies the user's untracked files into the worktree again.
    pub fn renew_copies(&mut self) -> Result<()> {
        self.worktree.renew_copies()
    }
}

/// Reading.
impl Gateway<'_> {
    pub fn terms(&self) -> &Terms {
        self.terms
    }

    pub fn record(&self) -> &Record {
        self.record
    }

    /// The files of the task's weft, with what has been written since the last commit.
    pub fn weft(&self) -> &Store {
        self.record.store()
    }

    pub fn journal(&self) -> &Journal {
        self.record.journal()
    }

    /// How far the work in this gateway's worktree has come.
    pub fn work(&self) -> &WorkState {
        self.lane.as_ref().map_or(self.journal().work(), |lane| &lane.work)
    }

    pub fn worktree(&self) -> &Worktree {
        self.worktree
    }

    /// Git, run in this gateway's worktree.
    pub fn git(&self) -> &Git {
        self.worktree.git()
    }

    pub fn checker(&self) -> &Checker {
        self.checker
    }

    /// The task's pair. Fails where there is no hub.
    pub fn pair(&self) -> Result<&Pair> {
        self.services
            .pair
            .as_ref()
            .ok_or_else(|| Error::new(ErrorCode::WrongState, "only a task has lanes").hint("lyx run"))
    }

    /// Where this gateway's steps take place.
    pub fn scene(&self) -> StepScene<'_> {
        StepScene { record: self.record, git: self.git(), base: self.work().base() }
    }

    /// The command that runs `words` on this task from any folder of its repository, for hints.
    pub fn command(&self, words: &str) -> String {
        format!("lyx {words} --task {}", self.terms.task)
    }
}

/// Talking to the driver.
impl Gateway<'_> {
    /// Call before beginning anything. It stops the row here if a pause is wanted, or a person's action waits.
    pub fn boundary(&mut self) -> Flow<()> {
        self.services.control.boundary(self.record)
    }

    /// Says what the run is doing now.
    pub fn announce(&self, activity: &str) {
        let lane = self.lane.as_ref().map(|lane| format!("lane {}: ", lane.number)).unwrap_or_default();
        self.services.control.announce(&format!("{lane}{activity}"));
    }
}

impl RecordWriter for Gateway<'_> {
    fn record(&self) -> &Record {
        self.record
    }

    fn save(&mut self, path: &str, value: &impl Stored) -> Result<()> {
        self.record.save(path, value)
    }
}

/// Writing. Nothing is durable before the next commit.
impl Gateway<'_> {
    pub fn journal_mut(&mut self) -> &mut Journal {
        self.record.journal_mut()
    }

    pub fn work_mut(&mut self) -> &mut WorkState {
        match &mut self.lane {
            Some(lane) => &mut lane.work,
            None => self.record.journal_mut().work_mut(),
        }
    }

    pub fn write(&mut self, path: impl Into<String>, bytes: impl Into<Vec<u8>>) {
        self.record.write(path, bytes);
    }

    /// Replaces a document by those of `files` that are part of it.
    pub fn put_document(&mut self, document: TaskDocument, files: &FilesByPath) -> Result<()> {
        self.record.put_document(document, files)
    }

    /// Files what a command that this row has run shows for or against `claim`.
    pub fn attest(&mut self, claim: EvidenceKey, passed: bool, ran: Option<CommandResult>) -> Result<()> {
        self.file_evidence(claim, passed, self.record.row().to_string(), ran)
    }

    /// Files the verdict that the judge of the step `judge` has given.
    pub fn attest_verdict(&mut self, claim: EvidenceKey, approves: bool, judge: &StepId) -> Result<()> {
        self.file_evidence(claim, approves, judge.to_string(), None)
    }

    fn file_evidence(
        &mut self,
        claim: EvidenceKey,
        passed: bool,
        by: String,
        ran: Option<CommandResult>,
    ) -> Result<()> {
        let moment = self.record.moment(self.work());
        self.record.save(&claim.path(), &Evidence { claim, passed, moment, by, ran, approval: None })
    }

    /// Adds a step that is no agent's, and that is over at once.
    pub fn add_step(&mut self, action: Action) -> Result<()> {
        self.record.add_step(action).map(drop)
    }

    /// Durably records the intent to act. Until [`Gateway::end_effect`], a resumed run finds the step open.
    pub fn begin_effect(&mut self, action: Action) -> Result<()> {
        let id = self.record.add_step(action)?;
        self.work_mut().begin_step(id.clone());
        self.commit(&format!("Begin {id}"))
    }

    /// Durably records that the open step is over. `result` is a word for the commit's subject.
    pub fn end_effect(&mut self, result: &str) -> Result<()> {
        let id = self.work_mut().end_step();
        self.commit(&format!("End {}: {result}", id.as_ref().map_or("a step", StepId::as_str)))
    }

    /// Makes everything that was written since the last commit durable, all or none.
    pub fn commit(&mut self, subject: &str) -> Result<()> {
        if let Some(lane) = &self.lane {
            self.record.journal_mut().update_strand(lane.card, &lane.work);
        }
        self.record.commit(subject)
    }

    /// Takes in the worktree's HEAD. `is_authored` is false for a clean merge, which is nobody's new work.
    pub fn follow_worktree(&mut self, is_authored: bool) -> Result<()> {
        let git = self.git().clone();
        self.work_mut().follow(&git, is_authored)
    }

    /// Clears the worktree of litter that stands where `commit` has a file.
    pub fn make_way_for(&mut self, commit: &CommitId) -> Result<()> {
        self.worktree.clear_files_blocking_merge(commit)
    }

    /// Says which paths the cards in hand name, so that none of them is taken for litter.
    pub fn expect_work_in<'a>(&mut self, paths: impl Iterator<Item = &'a str>) -> Result<()> {
        self.worktree.expect_work_in(paths)
    }

    /// Numbers a new attempt, and returns its place in the run.
    pub(crate) fn next_moment(&mut self) -> RunPosition {
        self.journal_mut().count_step();
        let moment = self.record.moment(self.work());
        self.work_mut().take_check_failed();
        moment
    }
}
