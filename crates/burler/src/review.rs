use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use audit::Audit;
use evidence::{EvidenceKey, EvidenceKind};
use formats::{ReviewFinding, ReviewSeverity};
use gateway::{Answer, Assignment, Gateway, Record, RecordWriter};
use knowledge::Knowledge;
use records::drift::Drift;
use shed::{Flow, Halt, Outcome, Stop};
use shuttle::{Brief, ReviewSubject, Role, TaskDocument};
use sys::Result;
use task::{Content, StepId, reports_in};

use crate::Feedback;
use crate::ledger::{CIRCLING, Ledger, Round};

/// The most reports that a judge is shown, the latest ones, and the most characters of each.
const REPORT_LIMIT: usize = 30;
const REPORT_LENGTH: usize = 4000;

/// One stay in a review segment.
#[derive(Debug, Clone)]
pub struct Review {
    pub segment: String,
    /// Which entry into the segment this is. Each starts at round 1.
    pub entry: u32,
    pub subject: ReviewSubject,
    /// The name of the rubric's stencil.
    pub rubric: String,
    /// Further files for the judge and the mender to read, by name.
    pub inputs: BTreeMap<String, PathBuf>,
}

impl Review {
    /// One that is held inside another row.
    pub fn of_code(segment: &str, rubric: &str) -> Self {
        Self {
            segment: segment.to_owned(),
            entry: 1,
            subject: ReviewSubject::Code,
            rubric: rubric.to_owned(),
            inputs: BTreeMap::new(),
        }
    }

    /// The Bouncer: done if the judge approves the content as it is now, and otherwise stuck with its findings.
    pub fn judge(&self, knowledge: &Knowledge, gateway: &mut Gateway) -> Flow<Outcome> {
        // No judge is paid to read code that fails its check.
        let failure = match self.subject {
            ReviewSubject::Code => {
                gateway.verify()?.map_or_else(|| audit::run(gateway), |failure| Ok(Some(failure)))?
            }
            ReviewSubject::Discussion | ReviewSubject::Plan => None,
        };

        self.judge_after_check(failure, knowledge, gateway)
    }

    /// As [`Review::judge`], for a caller that runs no check first, or whose own has had this `failure`.
    pub fn judge_after_check(
        &self,
        failure: Option<String>,
        knowledge: &Knowledge,
        gateway: &mut Gateway,
    ) -> Flow<Outcome> {
        let mut ledger = self.ledger(gateway.record())?;
        let subject = self.content(gateway);
        let round = loop {
            // Since an approval, the parent may have brought tests that now need a waiver.
            let lacks_a_waiver = failure.is_none() && self.lacks_a_waiver(gateway)?;
            let stands = |round: &&Round| {
                let is_about_this = round.subject == subject && round.response.is_none();
                is_about_this && round.judged == failure.is_none() && !(round.approves() && lacks_a_waiver)
            };
            if let Some(round) = ledger.of_entry(self.entry).next_back().filter(stands) {
                break round.clone();
            }
            let round = match &failure {
                Some(failure) => self.failed_check(gateway, &subject, failure),
                None => self.ask_judge(knowledge, gateway, &ledger, &subject)?,
            };
            ledger.rounds.push(round);
            gateway.save(&Ledger::path(&self.segment), &ledger)?;
        };
        if round.approves() {
            return Ok(Outcome::Done);
        }
        match ledger.circling(self.entry, gateway.journal().epoch()).as_slice() {
            [] if round.judged => {
                Ok(Outcome::Stuck(Stop::because(format!("the judge blocked the {}", self.subject)).with(round.lines())))
            }
            [] => Ok(Outcome::Stuck(Stop::because("the code fails its check").with(round.lines()))),
            keys => {
                let keys = sys::text::list_first_few(keys);
                let reason =
                    format!("the review of the {} is circling: {keys} has blocked {CIRCLING} rounds", self.subject);
                Err(Halt::Blocked(Stop::spent(reason).with(round.lines())))
            }
        }
    }

    /// The Burler: answers the last round, and always hands back to the judge.
    pub fn mend(&self, gateway: &mut Gateway) -> Flow<Outcome> {
        self.answer_last_round(gateway).map(|_| Outcome::Stuck(Stop::because("handed back to the judge")))
    }

    /// Says whether that has changed what is under review.
    pub(crate) fn answer_last_round(&self, gateway: &mut Gateway) -> Flow<bool> {
        let mut ledger = self.ledger(gateway.record())?;
        let id = self.step_id(ledger.rounds.len(), Role::Round);
        let number = self.judged_rounds(&ledger).max(1);
        let unanswered =
            |round: &&mut Round| round.entry == self.entry && round.response.is_none() && !round.approves();
        let Some(round) = ledger.rounds.last_mut().filter(unanswered) else { return Ok(false) };
        let mut assignment = self.assignment(id, Role::Round, number);
        assignment.brief.findings = round.lines();
        assignment.brief.reasoning = round.reasoning.clone();
        assignment.subject = self.content(gateway).to_string();
        match self.subject {
            ReviewSubject::Discussion => assignment.overlay = Some(TaskDocument::Discussion),
            ReviewSubject::Plan => {
                assignment.overlay = Some(TaskDocument::Plan);
                assignment.is_validated_later = true;
            }
            ReviewSubject::Code => assignment.message = Some("Address review findings".to_owned()),
        }
        let answer = gateway.insist(&assignment)?;
        round.response = Some(answer.report()?.prose);
        gateway.save(&Ledger::path(&self.segment), &ledger)?;
        Ok(Content::from(answer.subject) != self.content(gateway))
    }

    /// The outputs of the last round's judge or mender, whichever `role` names, if that has answered.
    pub fn last_answer(&self, role: Role, gateway: &Gateway) -> Result<Option<Answer>> {
        gateway.answer_to(&self.step_id(self.ledger(gateway.record())?.rounds.len(), role))
    }

    /// Whether a judge with this rubric has approved the content as it is now.
    pub fn is_approved(&self, gateway: &Gateway) -> Result<bool> {
        Ok(self.claim(&self.content(gateway)).is_proven(gateway.weft())? && !self.lacks_a_waiver(gateway)?)
    }

    /// The audit of the code, if this review is one that answers for the tests.
    fn audit(&self, gateway: &Gateway) -> Result<Option<Audit>> {
        let is_about_the_tests = self.subject == ReviewSubject::Code && self.rubric != crate::SECURITY_RUBRIC;
        if is_about_the_tests { Audit::in_run(gateway) } else { Ok(None) }
    }

    fn lacks_a_waiver(&self, gateway: &Gateway) -> Result<bool> {
        Ok(self.audit(gateway)?.is_some_and(|audit| !audit.unwaived().is_empty()))
    }

    /// Adds what the code's authors have said of it, and what lyx has seen.
    fn tell_of_the_code(&self, brief: &mut Brief, gateway: &Gateway) -> Result<()> {
        let reports = reports_in(gateway.weft().last_commit())?;
        let latest = reports.iter().skip(reports.len().saturating_sub(REPORT_LIMIT));
        let told = latest.filter(|(_, report)| !report.prose.is_empty());
        brief.reports = told
            .map(|(step, report)| format!("{step}: {}", sys::text::shorten_keeping_end(&report.prose, REPORT_LENGTH)))
            .collect();
        brief.notes = gateway.journal().notes().to_vec();
        if let Some(audit) = self.audit(gateway)? {
            brief.probe = audit.remarks();
            brief.to_waive = audit.unwaived().into_iter().map(Path::to_owned).collect();
            brief.base_tests = audit.base_tests.map(|failed| failed.failure).unwrap_or_default();
        }
        Ok(())
    }

    /// Judges and mends inside another row, until approval or until `mendings` rounds are spent.
    pub fn hold(&self, knowledge: &Knowledge, gateway: &mut Gateway, mendings: u32) -> Flow<()> {
        loop {
            let ledger = self.ledger(gateway.record())?;
            let epoch = gateway.journal().epoch();
            // A mending that a crash interrupted is taken up before its work is judged.
            if gateway.record().step(&self.step_id(ledger.rounds.len(), Role::Round))?.is_some() {
                self.mend(gateway)?;
            }
            let Outcome::Stuck(stop) = self.judge(knowledge, gateway)? else { return Ok(()) };
            let ledger = self.ledger(gateway.record())?;
            if ledger.of_entry(self.entry).filter(|round| round.epoch == epoch && round.response.is_some()).count()
                >= mendings as usize
            {
                return Err(Halt::Blocked(
                    Stop::spent(format!("{}, and no round is left", stop.reason)).with(stop.findings),
                ));
            }
            self.mend(gateway)?;
        }
    }

    fn ask_judge(
        &self,
        knowledge: &Knowledge,
        gateway: &mut Gateway,
        ledger: &Ledger,
        subject: &Content,
    ) -> Flow<Round> {
        let id = self.step_id(ledger.rounds.len() + 1, Role::Judge);
        let mut assignment = self.assignment(id.clone(), Role::Judge, self.judged_rounds(ledger) + 1);
        assignment.subject = subject.to_string();
        let earlier = ledger.of_entry(self.entry).filter(|round| round.judged).zip(1..);
        let lines = earlier
            .flat_map(|(round, number)| round.lines().into_iter().map(move |line| format!("round {number}: {line}")));
        assignment.brief.earlier = Feedback::of(gateway.record())?.lines().chain(lines).collect();
        let last = ledger.of_entry(self.entry).next_back();
        assignment.brief.response = last.and_then(|round| round.response.clone()).unwrap_or_default();
        if let Some(change) = self.change_since_verdict(gateway, ledger)?.filter(|change| !change.is_empty()) {
            let path = format!("{}/since-verdict.diff", id.folder());
            assignment.brief.inputs.insert("since_verdict".to_owned(), gateway.weft().folder().join(&path));
            gateway.write(path, change);
        }

        if self.subject == ReviewSubject::Code {
            self.tell_of_the_code(&mut assignment.brief, gateway)?;
        }
        assignment.is_validated_later = !assignment.brief.to_waive.is_empty();

        let answer = gateway.insist(&assignment)?;
        let mut verdict = answer.verdict()?;
        let judged = Content::from(answer.subject);
        if let Some(mut audit) = self.audit(gateway)?.filter(|_| judged == *subject && verdict.approves()) {
            audit.waive(&verdict.waives, gateway)?;
            verdict.findings.extend(finding_of_unwaived(&audit));
        }
        gateway.attest_verdict(self.claim(&judged), verdict.approves(), &id)?;
        if self.subject == ReviewSubject::Code && self.rubric != crate::SECURITY_RUBRIC {
            verdict.findings.extend(
                knowledge.drift(&gateway.scene())?.chunk_by(|one, other| one.id == other.id).filter_map(finding_of),
            );
        }
        Ok(Round {
            entry: if judged == *subject { self.entry } else { 0 },
            epoch: gateway.journal().epoch(),
            subject: judged,
            judged: true,
            findings: verdict.findings,
            reasoning: verdict.reasoning,
            response: None,
            seen: gateway.weft().last_commit().commit().filter(|_| self.subject != ReviewSubject::Code),
        })
    }

    /// As a diff. There is none once the code's base has moved, as that would show the parent's work too.
    fn change_since_verdict(&self, gateway: &Gateway, ledger: &Ledger) -> Result<Option<Vec<u8>>> {
        let Some(last) = ledger.of_entry(self.entry).rfind(|round| round.judged) else { return Ok(None) };
        if let Some(seen) = &last.seen {
            return gateway.weft().last_commit().diff_since(seen, &TaskDocument::ALL.map(TaskDocument::path));
        }
        let git = gateway.git();
        match &last.subject {
            Content::Code(judged) if judged.base == *gateway.work().base() => {
                git.diff_from_tree(judged.tree.as_str(), gateway.work().head())
            }
            _ => Ok(None),
        }
    }

    fn failed_check(&self, gateway: &Gateway, subject: &Content, failure: &str) -> Round {
        let finding = ReviewFinding {
            key: "check-fails".to_owned(),
            severity: ReviewSeverity::Blocking,
            location: None,
            summary: failure.to_owned(),
        };
        Round {
            entry: self.entry,
            epoch: gateway.journal().epoch(),
            subject: subject.to_owned(),
            judged: false,
            findings: vec![finding],
            reasoning: String::new(),
            response: None,
            seen: None,
        }
    }

    fn assignment(&self, id: StepId, role: Role, round: u32) -> Assignment {
        let mut assignment = Assignment::new(id, role, round);
        assignment.brief.subject = self.subject.to_string();
        assignment.brief.rubric = self.rubric.clone();
        assignment.brief.inputs = self.inputs.clone();
        assignment
    }

    /// Names what is under review. A document's name covers its answer key too.
    fn content(&self, gateway: &Gateway) -> Content {
        let documents = match self.subject {
            ReviewSubject::Discussion => &[TaskDocument::Discussion][..],
            ReviewSubject::Plan => &TaskDocument::ALL,
            ReviewSubject::Code => return Content::Code(gateway.work().revision().clone()),
        };
        let hashes = documents.iter().filter_map(|document| gateway.journal().documents().get(document));
        Content::Documents(sys::text::digest(hashes.chain([&gateway.terms().intent])))
    }

    fn claim(&self, content: &Content) -> EvidenceKey {
        EvidenceKey { kind: EvidenceKind::Verdict { rubric: self.rubric.clone() }, subject: content.to_string() }
    }

    fn step_id(&self, round: usize, role: Role) -> StepId {
        StepId::new(format!("{}-{round}-{role}", self.segment))
    }

    fn judged_rounds(&self, ledger: &Ledger) -> u32 {
        ledger.of_entry(self.entry).map(|round| u32::from(round.judged)).sum()
    }

    fn ledger(&self, record: &Record) -> Result<Ledger> {
        Ok(record.store().load(&Ledger::path(&self.segment))?.unwrap_or_default())
    }
}

/// Of one record's drift. It does not block: whether the record still holds is the judge's to say.
fn finding_of(drift: &[Drift]) -> Option<ReviewFinding> {
    let Drift { id, title, code, .. } = drift.first()?;
    let all = drift.iter().map(|drift| &drift.message);
    let summary = format!(
        "{}, and {id} is tied to that (\"{title}\"). If it still holds, the code needs no mending; once it has landed: \
         lyx record confirm {id}",
        sys::text::list_first_few(all)
    );
    let key = format!("drift-{id}").to_lowercase();
    Some(ReviewFinding {
        key,
        severity: ReviewSeverity::Medium,
        location: code.first().map(|at| at.path.clone()),
        summary,
    })
}

/// Blocks a change that a judge has approved without waiving all the files whose old checks fail.
fn finding_of_unwaived(audit: &Audit) -> Option<ReviewFinding> {
    let files = Vec::from_iter(audit.unwaived().into_iter().map(|file| file.to_string_lossy()));
    let summary = format!(
        "The change edits {}, and no judge has waived that. Put the old checks back and make the code pass them. With \
         the base's versions, {}",
        sys::text::list_first_few(&files),
        audit.base_tests.as_ref()?.failure
    );
    let location = Some(files.first()?.to_string());
    Some(ReviewFinding { key: "old-tests-fail".to_owned(), severity: ReviewSeverity::Blocking, location, summary })
}
