//! A task's weft, as its one writer sees it.

use evidence::{ApprovalDetails, Evidence, EvidenceKey, RunPosition};
use fabric::{TaskOrigin, UnjoinedCommits, Worktree};
use git::{Branch, CommitId, Store};
use shed::RowName;
use shuttle::TaskDocument;
use sys::fs::FilesByPath;
use sys::stored::Stored;
use sys::{Error, ErrorCode, Result};
use task::{Action, Content, Step, StepId};

use crate::{Journal, WorkState};

/// A task's weft, opened for writing, with its journal. Writes gather in memory, where reads see them, and become
/// durable together at [`Record::commit`].
pub struct Record {
    store: Store,
    journal: Journal,
    row: RowName,
    rows_done: usize,
}

/// Saves files in a task's record. Code that takes one serves both a row, through its gateway, and a person's action.
pub trait RecordWriter {
    fn record(&self) -> &Record;

    fn save(&mut self, path: &str, value: &impl Stored) -> Result<()>;
}

impl RecordWriter for Record {
    fn record(&self) -> &Record {
        self
    }

    fn save(&mut self, path: &str, value: &impl Stored) -> Result<()> {
        self.store.save(path, value)
    }
}

/// Reading it.
impl Record {
    /// `row` and `rows_done` say where the run stands.
    pub fn open(store: Store, row: RowName, rows_done: usize) -> Result<Self> {
        Ok(Self { journal: require(&store, Journal::PATH)?, store, row, rows_done })
    }

    /// The weft's files, with what has been written since the last commit.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// The row that the run is at.
    pub fn row(&self) -> &RowName {
        &self.row
    }

    /// How many entries the run's history has.
    pub fn rows_done(&self) -> usize {
        self.rows_done
    }

    pub fn step(&self, id: &StepId) -> Result<Option<Step>> {
        self.store.load(&id.path())
    }

    /// The step that is open in the task's own worktree.
    pub fn open_step(&self) -> Result<Option<Step>> {
        self.open_step_of(self.journal.work())
    }

    pub(crate) fn open_step_of(&self, work: &WorkState) -> Result<Option<Step>> {
        work.open_step().map(|id| require(&self.store, &id.path())).transpose()
    }

    /// The document's files, by their paths in the weft. Empty if it has not been written.
    pub fn document(&self, document: TaskDocument) -> Result<FilesByPath> {
        self.store.read_all(document.path())
    }

    /// The present place in the run, as seen from `work`.
    pub(crate) fn moment(&self, work: &WorkState) -> RunPosition {
        RunPosition {
            sequence: self.journal.sequence(),
            rows_done: self.rows_done,
            blocks: self.journal.blocks(),
            answer_unread: work.answer_unread(),
            check_failed: work.check_failed(),
            at: sys::clock::now(),
        }
    }
}

/// Changing it.
impl Record {
    pub fn journal_mut(&mut self) -> &mut Journal {
        &mut self.journal
    }

    pub(crate) fn store_mut(&mut self) -> &mut Store {
        &mut self.store
    }

    /// Says where the run stands now.
    pub fn move_to(&mut self, row: RowName, rows_done: usize) {
        self.row = row;
        self.rows_done = rows_done;
    }

    pub fn write(&mut self, path: impl Into<String>, bytes: impl Into<Vec<u8>>) {
        self.store.write(path, bytes);
    }

    /// Removes a file, or a folder with all in it.
    pub fn remove(&mut self, path: &str) -> Result<()> {
        self.store.remove(path)
    }

    /// Replaces a document by those of `files` that are part of it.
    pub fn put_document(&mut self, document: TaskDocument, files: &FilesByPath) -> Result<()> {
        self.store.remove(document.path())?;
        for (path, content) in files.iter().filter(|(path, _)| document.holds(path)) {
            self.store.write(path, content.as_slice());
        }
        self.rehash(document).map(drop)
    }

    /// Notes the document's hash. Returns whether that has changed.
    pub(crate) fn rehash(&mut self, document: TaskDocument) -> Result<bool> {
        let files = self.document(document)?;
        let hash = sys::text::digest(files.iter().flat_map(|(path, content)| [path.as_bytes(), content]));
        Ok(self.journal.set_document_hash(document, (!files.is_empty()).then_some(hash)))
    }

    /// Names the branch on which the task is to land.
    pub fn set_parent(&mut self, parent: &Branch) -> Result<()> {
        TaskOrigin::update(&mut self.store, |origin| origin.parent.clone_from(parent))
    }

    /// Files a person's approval of `content`.
    pub fn approve(&mut self, content: &Content, person: &str, approval: Option<ApprovalDetails>) -> Result<()> {
        self.file_decision(content, true, person, approval)
    }

    /// Files a person's rejection of `content`, which voids any approval of it.
    pub fn reject(&mut self, content: &Content, person: &str) -> Result<()> {
        self.file_decision(content, false, person, None)
    }

    fn file_decision(
        &mut self,
        content: &Content,
        passed: bool,
        by: &str,
        approval: Option<ApprovalDetails>,
    ) -> Result<()> {
        let claim = EvidenceKey::approval_of(&content.to_string());
        let moment = self.moment(self.journal.work());
        self.store.save(claim.path(), &Evidence { claim, passed, moment, by: by.to_owned(), ran: None, approval })
    }

    /// Adds a step that is no agent's, and that is over at once.
    pub fn add_step(&mut self, action: Action) -> Result<StepId> {
        self.journal.count_step();
        let began = self.moment(self.journal.work());
        self.journal.work_mut().take_check_failed();
        let id = StepId::numbered(action.name(), began.sequence);
        self.store.save(id.path(), &Step { id: id.clone(), row: self.row.clone(), began, action })?;
        Ok(id)
    }

    /// Makes everything that was written since the last commit durable, all or none.
    pub fn commit(&mut self, subject: &str) -> Result<()> {
        self.store.save(Journal::PATH, &self.journal)?;
        match self.journal.unjoined() {
            commits if commits.is_empty() => self.store.remove(UnjoinedCommits::PATH)?,
            commits => self.store.save(UnjoinedCommits::PATH, &UnjoinedCommits { commits })?,
        }
        self.store.commit_for(subject, Some(self.journal.work().head()))
    }

    /// Commits a point to go back to, at which the task's branch is at `code`, whatever the journal knows.
    pub fn mark_point(&mut self, subject: &str, code: &CommitId) -> Result<()> {
        self.store.commit_for(subject, Some(code))
    }

    /// Commits what people have edited in the weft's checkout. Returns a rescue ref of the record as it then is.
    pub fn rescue(&mut self) -> Result<Option<String>> {
        self.store.commit_edits("Keep edits made by hand")?;
        self.store.rescue_head()
    }

    /// Forgets what was written since the last commit, so that a fault leaves what a crash would.
    pub fn roll_back(&mut self) -> Result<()> {
        self.store.discard();
        self.journal = require(&self.store, Journal::PATH)?;
        Ok(())
    }

    /// Takes the worktree to the record's commit, if a rewind or a join has yet to.
    pub fn finish_rewind(&mut self, worktree: &Worktree) -> Result<()> {
        if !self.journal.take_pending_move() {
            return Ok(());
        }
        let head = self.journal.work().head().clone();
        if let Some(reference) = worktree.rescue_head_before_move(&head)? {
            let folder = worktree.folder().display();
            self.journal.note(format!("commits that were made in {folder} are set aside as {reference}"));
        }
        worktree.move_to(&head)?;
        self.commit("Move the worktree")
    }
}

fn require<T: Stored>(store: &Store, path: &str) -> Result<T> {
    store.load(path)?.ok_or_else(|| {
        Error::new(ErrorCode::Damaged, format!("the last commit of {} has no {path}", store.folder().display()))
            .hint("see `git log` there, and revert the commit that removed it")
    })
}
