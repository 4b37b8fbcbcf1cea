//! A task's weft, as its one writer sees it.

use evidence::{Approval, Claim, Evidence, Moment, Ran};
use fabric::{Unjoined, Worktree};
use git::{Git, Store};
use shed::RowName;
use shuttle::Document;
use sys::fs::Files;
use sys::stored::Stored;
use sys::{Code, Error, Result};
use task::{Action, Content, Step, StepId};

use crate::Journal;

pub struct Record {
    pub store: Store,
    /// Within a lane, as that sees it.
    pub journal: Journal,
    /// Within a lane: the card of its strand, and the task's own journal.
    home: Option<(u32, Journal)>,
    row: RowName,
    rows_done: usize,
}

impl Record {
    /// `row` and `rows_done` say where the run stands.
    pub fn open(store: Store, row: RowName, rows_done: usize) -> Result<Self> {
        Ok(Self { journal: require(&store, Journal::PATH)?, home: None, store, row, rows_done })
    }

    pub fn move_to(&mut self, row: RowName, rows_done: usize) {
        self.row = row;
        self.rows_done = rows_done;
    }

    pub fn row(&self) -> &RowName {
        &self.row
    }

    pub fn rows_done(&self) -> usize {
        self.rows_done
    }

    /// Makes everything that was written since the last commit durable, all or none.
    pub fn commit(&mut self, subject: &str) -> Result<()> {
        let journal = match &mut self.home {
            Some((card, home)) => home.learn_from(*card, &self.journal),
            None => &self.journal,
        };
        self.store.save(Journal::PATH, journal)?;
        match journal.unjoined() {
            commits if commits.is_empty() => self.store.remove(Unjoined::PATH)?,
            commits => self.store.save(Unjoined::PATH, &Unjoined { commits })?,
        }
        self.store.commit_for(subject, Some(&journal.head))
    }

    /// Until [`Record::leave_strand`], the journal tells of the strand of `card` as if that were the task.
    pub(crate) fn enter_strand(&mut self, card: u32, git: &Git) -> Result<()> {
        let view = self.journal.seen_from(card, git)?;
        self.home = Some((card, std::mem::replace(&mut self.journal, view)));
        Ok(())
    }

    pub(crate) fn leave_strand(&mut self) {
        if let Some((card, mut home)) = self.home.take() {
            home.learn_from(card, &self.journal);
            self.journal = home;
        }
    }

    /// Forgets what was written since the last commit, so that a fault leaves what a crash would.
    pub fn roll_back(&mut self) -> Result<()> {
        self.store.discard();
        self.journal = require(&self.store, Journal::PATH)?;
        Ok(())
    }

    /// Takes the worktree to the record's commit, if a rewind or a join has yet to.
    pub fn finish_rewind(&mut self, worktree: &Worktree) -> Result<()> {
        if !std::mem::take(&mut self.journal.is_rewinding) {
            return Ok(());
        }
        if let Some(reference) = worktree.keep_head_for(&self.journal.head)? {
            self.note(format!(
                "commits that were made in {} are set aside as {reference}",
                worktree.folder().display()
            ));
        }
        worktree.move_to(&self.journal.head)?;
        self.commit("Move the worktree")
    }

    pub fn note(&mut self, note: String) {
        log::warn!("{note}");
        self.journal.notes.push(note);
    }

    pub fn note_once(&mut self, note: String) {
        if !self.journal.notes.contains(&note) {
            self.note(note);
        }
    }

    /// Files evidence for or against `claim`.
    pub fn attest(&mut self, claim: Claim, passed: bool, by: &str, ran: Option<Ran>) -> Result<()> {
        let moment = self.moment();
        let by = by.to_owned();
        self.store.save(claim.path(), &Evidence { claim, passed, moment, by, ran, approval: None })
    }

    /// Files a person's approval of `revision`.
    pub fn approve(&mut self, content: &Content, by: &str, approval: Option<Approval>) -> Result<()> {
        let claim = Claim::approval_of(&content.to_string());
        let moment = self.moment();
        let by = by.to_owned();
        self.store.save(claim.path(), &Evidence { claim, passed: true, moment, by, ran: None, approval })
    }

    pub fn step(&self, id: &StepId) -> Result<Option<Step>> {
        self.store.load(&id.path())
    }

    pub fn open_step(&self) -> Result<Option<Step>> {
        self.journal.open.as_ref().map(|id| require(&self.store, &id.path())).transpose()
    }

    /// Adds a step that is no agent's, named `<kind>-<sequence>`.
    pub fn add_step(&mut self, action: Action) -> Result<StepId> {
        let began = self.next_moment();
        let id = StepId::numbered(action.name(), began.sequence);
        self.store.save(id.path(), &Step { id: id.clone(), row: self.row.clone(), began, action })?;
        Ok(id)
    }

    /// Durably records the intent to act. Until [`Record::end_effect`], a resumed run finds the step open.
    pub fn begin_effect(&mut self, action: Action) -> Result<()> {
        let id = self.add_step(action)?;
        self.journal.open = Some(id.clone());
        self.commit(&format!("Begin {id}"))
    }

    pub fn end_effect(&mut self, result: &str) -> Result<()> {
        let id = self.journal.open.take();
        self.commit(&format!("End {}: {result}", id.as_ref().map_or("a step", StepId::as_str)))
    }

    /// The document's files, by their paths in the weft. Empty if it has not been written.
    pub fn document(&self, document: Document) -> Result<Files> {
        self.store.read_all(document.path())
    }

    /// Replaces a document by those of `files` that are part of it.
    pub fn put_document(&mut self, document: Document, files: &Files) -> Result<()> {
        self.store.remove(document.path())?;
        for (path, content) in files.iter().filter(|(path, _)| document.holds(path)) {
            self.store.write(path, content.as_slice());
        }
        self.rehash(document).map(drop)
    }

    /// Notes the document's hash, and says whether it has changed.
    pub(crate) fn rehash(&mut self, document: Document) -> Result<bool> {
        let files = self.document(document)?;
        let digest = sys::text::digest(files.iter().flat_map(|(path, content)| [path.as_bytes(), content]));
        let known = &mut self.journal.documents;
        Ok(if files.is_empty() {
            known.remove(&document).is_some()
        } else {
            known.insert(document, digest.clone()) != Some(digest)
        })
    }

    pub(crate) fn next_moment(&mut self) -> Moment {
        self.journal.sequence += 1;
        Moment { check_failed: std::mem::take(&mut self.journal.check_failed), ..self.moment() }
    }

    pub fn moment(&self) -> Moment {
        let Journal { sequence, blocks, answer_unread, check_failed, .. } = self.journal;
        Moment { sequence, rows_done: self.rows_done, blocks, answer_unread, check_failed, at: sys::clock::now() }
    }
}

fn require<T: Stored>(store: &Store, path: &str) -> Result<T> {
    store.load(path)?.ok_or_else(|| {
        Error::new(Code::Damaged, format!("the last commit of {} has no {path}", store.folder().display()))
            .hint("see `git log` there, and revert the commit that removed it")
    })
}
