//! What people, and the checks of a pull request, have against a change. It is mended as a judge's findings are.

use forge::Remark;
use formats::{ReviewFinding, ReviewSeverity};
use gateway::{Record, RecordWriter};
use git::StoreSnapshot;
use sys::Result;
use task::{Content, Revision};

use crate::{Ledger, Round};

/// No recipe can name a segment with a dot.
pub(crate) const SEGMENT: &str = "landing.feedback";

pub struct Feedback(Ledger);

impl Feedback {
    pub fn of(record: &Record) -> Result<Self> {
        Ok(Self(record.store().load(&Ledger::path(SEGMENT))?.unwrap_or_default()))
    }

    pub fn in_snapshot(weft: &StoreSnapshot) -> Result<Self> {
        Ok(Self(weft.load(&Ledger::path(SEGMENT))?.unwrap_or_default()))
    }

    /// Of all rounds, oldest first.
    pub fn findings(&self) -> impl Iterator<Item = &ReviewFinding> {
        self.0.rounds.iter().flat_map(|round| &round.findings)
    }

    /// Adds a round, which takes over the findings of one that is not answered yet.
    pub fn add(writer: &mut impl RecordWriter, findings: Vec<ReviewFinding>) -> Result<()> {
        let record = writer.record();
        let Self(mut ledger) = Self::of(record)?;
        let open = ledger.rounds.last_mut().filter(|round| round.response.is_none());
        let findings = [open.map(|round| std::mem::take(&mut round.findings)).unwrap_or_default(), findings].concat();
        let epoch = record.journal().epoch();
        let subject = Content::Code(record.journal().work().revision().clone());
        ledger.rounds.push(Round {
            entry: 1,
            epoch,
            subject,
            judged: false,
            findings,
            reasoning: String::new(),
            response: None,
            seen: None,
        });
        writer.save(&Ledger::path(SEGMENT), &ledger)
    }

    pub fn is_open(&self) -> bool {
        self.0.rounds.last().is_some_and(|round| round.response.is_none())
    }

    /// How many of the last rounds in `epoch` were about the finding `key`.
    pub fn streak(&self, key: &str, epoch: u32) -> usize {
        let is_about_it = |round: &&Round| round.epoch == epoch && round.findings.iter().any(|it| it.key == key);
        self.0.rounds.iter().rev().take_while(is_about_it).count()
    }

    /// The mender's report on the last round.
    pub fn response(&self) -> Option<&str> {
        self.0.rounds.last()?.response.as_deref()
    }

    /// That report, if the round was about `revision`.
    pub fn response_since(&self, revision: &Revision) -> Option<&str> {
        self.response().filter(|_| self.0.rounds.last().is_some_and(|round| round.subject.is(revision)))
    }

    /// For a judge, to whom what was asked for here would otherwise seem beyond the task.
    pub(crate) fn lines(&self) -> impl Iterator<Item = String> {
        self.0.rounds.iter().flat_map(Round::lines).map(|line| format!("asked for since, and part of the task: {line}"))
    }
}

const REJECTED: &str = "rejected";

pub fn rejection(summary: String) -> ReviewFinding {
    ReviewFinding { key: REJECTED.to_owned(), severity: ReviewSeverity::Blocking, location: None, summary }
}

/// What people have said against the finished change. The discussion and the plan do not show it, and may be overruled.
pub fn objections(feedback: &Feedback) -> Vec<String> {
    let is_a_persons = |finding: &&ReviewFinding| finding.key == REJECTED || Remark::is_a_comment(&finding.key);
    feedback.findings().filter(is_a_persons).map(|finding| finding.summary.clone()).collect()
}
