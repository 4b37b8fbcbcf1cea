//! What a task's change owes, and which evidence meets it. A run and a view of it read this alike.

use audit::{Audit, Probe};
use burler::{CODE_RUBRIC, SECURITY_RUBRIC};
use confine::SandboxKind;
use evidence::{CheckLocation, Evidence, EvidenceKey, EvidenceKind, Obligation, RiskAssessment, TestingStatus};
use fabric::TaskOrigin;
use gateway::{Journal, WorkState};
use git::{CommitId, Git, ReadStore};
use serde::Serialize;
use shed::RowName;
use strum::VariantArray;
use sys::Result;
use sys::clock::Timestamp;
use sys::text::shorten;
use task::Task;
use webster::Regression;

pub struct Account<'a, S> {
    pub weft: &'a S,
    pub git: &'a Git,
    pub task: &'a Task,
    pub journal: &'a Journal,
    /// The task's code, which a reader may have brought up to a person's latest commit.
    pub work: &'a WorkState,
    pub origin: &'a TaskOrigin,
    /// The task's id. A replay has none, and takes a recorded approval as it is, since its clock and commits differ.
    pub id: Option<&'a str>,
}

/// How one obligation stands.
#[derive(Debug, Serialize)]
pub struct Standing {
    pub name: Obligation,
    pub state: Met,
    /// Why it is owed.
    pub because: String,
    /// Why the evidence that there is does not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lapsed: Option<String>,
    pub evidence: Vec<Proof>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Met {
    Open,
    Met,
}

#[derive(Debug, Serialize)]
pub struct Proof {
    /// Its file in the weft.
    pub file: String,
    pub says: String,
    pub subject: String,
    pub by: String,
    pub at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confinement: Option<SandboxKind>,
}

/// The evidence for an obligation; or that there is none, perhaps with the reason why some does not count.
type Found = Result<Vec<Evidence>, Option<String>>;

impl<S: ReadStore> Account<'_, S> {
    pub fn stakes(&self) -> Result<RiskAssessment> {
        self.stakes_at(self.work.head())
    }

    /// Where the commit is not here, it goes by the flags alone.
    pub fn stakes_at(&self, head: &CommitId) -> Result<RiskAssessment> {
        let stakes = self.audited(self.task.stakes())?;
        let rules = &self.task.rules.gates.paths;
        if rules.is_empty() || !self.git.has(head)? {
            return Ok(stakes);
        }
        Ok(stakes.raised_by_rules(rules, &self.git.diff_stats(self.work.base(), head)?))
    }

    pub fn audit(&self) -> Result<Option<Audit>> {
        Audit::current(self.weft, self.work, self.task.test_command())
    }

    /// `stakes`, raised by what lyx has found in the change.
    fn audited(&self, mut stakes: RiskAssessment) -> Result<RiskAssessment> {
        let audit = self.audit()?;
        if let Some(Probe::Void { cause, is_mendable: false }) = audit.as_ref().map(|audit| &audit.probe) {
            stakes.testing = TestingStatus::Ineffective(cause.clone());
        }
        stakes.doubt = audit.and_then(|audit| audit.doubt()).or(self.journal.departures().first().cloned());
        Ok(stakes)
    }

    /// Whether the verify command's pass has been seen to mean something, as far as that is asked for.
    fn has_passed_its_audit(&self) -> Result<bool> {
        let needs_one = self.task.rules.gates.is_audited && *self.work.head() != *self.work.base();
        Ok(!needs_one || self.audit()?.is_some_and(|audit| !matches!(audit.probe, Probe::Void { .. })))
    }

    /// Why the change owes this, if it does.
    pub fn reason_for(&self, obligation: Obligation, stakes: &RiskAssessment) -> Result<Option<String>> {
        let reason = stakes.reason_for(obligation);
        let is_by_hand = self.task.by_hand.is_some();
        Ok(match obligation {
            // A person who lands a change is its review, and its approval unless the config wants another's.
            Obligation::RedFirst | Obligation::Review | Obligation::SecurityReview if is_by_hand => None,
            Obligation::Approval => {
                let rejection = self.journal.rejected_by();
                let by_row =
                    self.task.rules.gates.approval_row.as_ref().map(|row| format!("its recipe has the row {row}"));
                let reason =
                    reason.or(by_row).filter(|_| !is_by_hand || self.task.rules.gates.approval.restricts_approvers());
                reason.or(rejection.map(|by| format!("{by} has rejected it, and no agent has mended that")))
            }
            _ => reason,
        })
    }

    pub fn standings(&self, stakes: &RiskAssessment) -> Result<Vec<Standing>> {
        let mut standings = Vec::new();
        let proof = |evidence| Proof::of(evidence, *self.work.head() == *self.work.base());
        for &name in Obligation::VARIANTS {
            let Some(because) = self.reason_for(name, stakes)? else { continue };
            let (state, lapsed, evidence) = match self.evidence_for(name)? {
                Ok(evidence) => (Met::Met, None, evidence.into_iter().map(proof).collect()),
                Err(lapsed) => (Met::Open, lapsed, Vec::new()),
            };
            standings.push(Standing { name, state, because, lapsed, evidence });
        }
        Ok(standings)
    }

    /// Those of the recipe's own rows that must pass on what lands.
    pub fn gate_commands(&self) -> impl Iterator<Item = String> {
        self.task.rules.gates.checks.iter().map(|command| self.origin.command_from_top(command))
    }

    pub fn release_command(&self) -> Option<String> {
        self.task.rules.gates.release.as_ref().map(|command| self.origin.command_from_top(command))
    }

    pub fn evidence_for(&self, obligation: Obligation) -> Result<Found> {
        let verdict = |rubric: &str| {
            EvidenceKey {
                kind: EvidenceKind::Verdict { rubric: rubric.to_owned() },
                subject: self.work.revision().to_string(),
            }
            .passing_evidence(self.weft)
        };
        let all: Vec<Option<Evidence>> = match obligation {
            Obligation::Approval => return self.approval_of(&self.work.revision().to_string()),
            Obligation::Tests if !self.has_passed_its_audit()? => return Ok(Err(None)),
            Obligation::Tests => {
                let commands = [self.task.verify.clone()].into_iter().chain(self.gate_commands().map(Some));
                commands.map(|command| self.pass(command.as_deref())).collect::<Result<_>>()?
            }
            Obligation::Release => vec![self.pass(self.release_command().as_deref())?],
            Obligation::SecurityReview => vec![verdict(SECURITY_RUBRIC)?],
            Obligation::Review => match self.task.rules.gates.rubrics.as_slice() {
                [] => vec![verdict(CODE_RUBRIC)?],
                rubrics => rubrics.iter().map(|rubric| verdict(rubric)).collect::<Result<_>>()?,
            },
            Obligation::RedFirst => {
                let Some(test) = Regression::of(self.weft)? else { return Ok(Err(None)) };
                let red = test
                    .commands
                    .iter()
                    .map(|command| Regression::claim(command, &test.tree).passing_evidence(self.weft));
                let green = test.gates(self.task.test_command()).into_iter().map(|it| self.pass(Some(&it)));
                red.chain(green).collect::<Result<_>>()?
            }
        };
        Ok(all.into_iter().collect::<Option<_>>().ok_or(None))
    }

    /// The command's pass on the task's tree. Where it has run at the landing, only that counts.
    fn pass(&self, command: Option<&str>) -> Result<Option<Evidence>> {
        let (Some(command), head) = (command, self.work.head()) else { return Ok(None) };
        let subject = match self.git.has(head)? {
            true => self.git.tree_of(head)?.to_string(),
            false => self.work.revision().tree.to_string(),
        };
        let at = |site| EvidenceKey {
            kind: EvidenceKind::Check { command: command.to_owned(), site },
            subject: subject.clone(),
        };
        let evidence = at(CheckLocation::Landing)
            .evidence(self.weft)?
            .map_or_else(|| at(CheckLocation::Task).evidence(self.weft), |it| Ok(Some(it)));
        Ok(evidence?.filter(|evidence| evidence.passed))
    }

    pub fn approval_of(&self, subject: &str) -> Result<Found> {
        let Some(evidence) = EvidenceKey::approval_of(subject).passing_evidence(self.weft)? else {
            return Ok(Err(None));
        };
        let lapse = self.id.map(|id| self.lapse_of(&evidence, id)).transpose()?.flatten();
        Ok(if lapse.is_some() { Err(lapse) } else { Ok(vec![evidence]) })
    }

    fn lapse_of(&self, evidence: &Evidence, id: &str) -> Result<Option<String>> {
        let policy = &self.task.rules.gates.approval;
        let by = &evidence.by;
        let journal = self.journal;
        if evidence.moment.sequence <= journal.restored_at()
            || evidence.approval.as_ref().is_some_and(|it| it.task != id)
        {
            return Ok(Some(format!("the approval by {by} was for another run of this change, and serves only once")));
        }
        if let Some(objection) = policy.objection_to(by, self.task.owners()) {
            return Ok(Some(objection));
        }
        let Some(approval) = &evidence.approval else {
            return Ok((*policy != evidence::ApprovalPolicy::default())
                .then(|| "the approval is older than the policy".to_owned()));
        };
        if approval.commit.as_ref().zip(self.work.authored()).is_some_and(|(approved, last)| approved != last) {
            return Ok(Some(format!("a commit was made after the approval by {by}")));
        }
        // One that was used in time stays what the change landed on.
        let is_used =
            self.weft.load::<landing::State>(landing::State::PATH)?.is_some_and(|it| it.has_delivered(self.work));
        if let Some(end) = approval.expires_at(policy).filter(|end| *end <= sys::clock::now() && !is_used) {
            return Ok(Some(format!("the approval by {by} expired at {end:.0}")));
        }
        policy.fault_in_signature(approval, &evidence.claim.subject, by, self.git)
    }
}

impl Proof {
    fn of(evidence: Evidence, is_of_the_base: bool) -> Self {
        let Evidence { claim, by, moment, ran, approval, .. } = evidence;
        let name = |command: &str| shorten(&git::without_secrets(command).replace('\n', " "), 200);
        let confinement = ran.as_ref().map(|ran| ran.confinement);
        let confined = if confinement.is_some_and(|level| level != SandboxKind::None) { ", confined" } else { "" };
        let flaky = if ran.is_some_and(|ran| ran.flaky.is_some()) { ", only when it was run again" } else { "" };
        let signed = if approval.is_some_and(|approval| approval.signature.is_some()) { " and signed" } else { "" };
        let when = if is_of_the_base { ", before any change" } else { "" };
        let says = match &claim.kind {
            EvidenceKind::Check { command, .. } => format!("`{}` passed{confined}{flaky}{when}", name(command)),
            EvidenceKind::Red { command } => format!("`{}` failed before the fix", name(command)),
            EvidenceKind::Probe { command } => format!("`{}` failed with the change broken on purpose", name(command)),
            EvidenceKind::BaseTests { command } => format!("`{}` passed with the base's tests", name(command)),
            EvidenceKind::Verdict { rubric } => {
                format!("a model's {} review found nothing that blocks", rubric.trim_start_matches("rubric-"))
            }
            EvidenceKind::Approval => format!("approved{signed} by {by}"),
        };
        Self { file: claim.path(), says, subject: claim.subject, by, at: moment.at, confinement }
    }
}

/// Names all but the code that stands before a person at `row`. The code has an approval of its own.
pub fn subject_at(row: &RowName, journal: &Journal, intent: &str) -> String {
    let hashes = journal.documents().values().chain(journal.artifacts().values()).map(String::as_str);
    format!("{row}:{}", sys::text::digest(hashes.chain([intent])))
}
