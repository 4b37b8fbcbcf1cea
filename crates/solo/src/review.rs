//! One round: a judge's review, and if that blocks, a mender's fix.

use std::path::PathBuf;

use burler::Review;
use evidence::{CheckJob, CheckJobKind, CheckLocation};
use formats::{AgentReport, ReportStatus, ReviewFinding, Verdict};
use gateway::{Answer, Custody, Terms};
use git::{Git, TreeId};
use knowledge::Knowledge;
use serde::Serialize;
use shed::Halt;
use shuttle::{AgentOutput, Role};
use sys::{Error, ErrorCode, Result, fs};
use task::Flags;

use crate::session::Session;
use crate::{Bill, Profile, Solo, error_of, require_writable};

/// The name of the stencil that holds a profile's own rubric.
const RUBRIC: &str = "rubric-profile";

#[derive(Debug, Serialize)]
pub struct Reviewed {
    /// Of the work as it was found. Nobody has judged the fix.
    pub verdict: &'static str,
    #[serde(skip)]
    is_blocked: bool,
    pub findings: Vec<ReviewFinding>,
    pub reasoning: String,
    /// Whether a mender has reported its work done.
    pub fixed: bool,
    pub report: Option<String>,
    /// How the profile's check failed after the round, if it did.
    pub failure: Option<String>,
    #[serde(flatten)]
    pub bill: Bill,
}

impl Reviewed {
    pub fn error(&self) -> Option<Error> {
        let why = match &self.failure {
            Some(_) => "the check fails",
            None if self.is_blocked && !self.fixed => "the review blocks, and nothing is fixed",
            None => return None,
        };
        Some(Error::new(ErrorCode::Invalid, why).hint("mend it, or run the round again"))
    }
}

impl Solo {
    /// The fix stays uncommitted.
    pub fn run_review(&self, profile: &Profile) -> Result<Reviewed> {
        let mut session = self.one_off_session()?;
        let crew = session.crew(&self.flags_over(profile))?;
        profile.review.iter().chain(&profile.report).try_for_each(|path| require_writable(path))?;
        let review = session.review_for(profile);
        let worktree = session.users_checkout()?;
        let terms =
            Terms { verify: profile.verify.clone(), ..session.terms(&worktree, intent_of(profile), Custody::Person) };
        let mut run = session.one_off_run(crew, worktree, terms, "")?;
        let gateway = &mut run.gateway();

        let before = contents(&self.place.git())?;
        session.watching_head(|| review.judge_after_check(None, &Knowledge::default(), gateway))?;
        let is_touched = contents(&self.place.git())? != before;
        let verdict =
            keep(review.last_answer(Role::Judge, gateway)?, AgentOutput::Verdict, &profile.review, Verdict::parse)?;
        if is_touched {
            return Err(Error::new(
                ErrorCode::Invalid,
                "the checkout changed while it was judged, so the verdict does not hold",
            )
            .hint("see `git status`; nothing is undone"));
        }

        let mut report = None;
        if profile.fixes && !verdict.approves() {
            session.watching_head(|| review.mend(gateway))?;
            report = Some(keep(
                review.last_answer(Role::Round, gateway)?,
                AgentOutput::Report,
                &profile.report,
                AgentReport::parse,
            )?);
        }
        Ok(Reviewed {
            verdict: if verdict.approves() { "APPROVED" } else { "BLOCKING" },
            is_blocked: !verdict.approves(),
            findings: verdict.findings,
            reasoning: verdict.reasoning,
            fixed: report.as_ref().is_some_and(|report| report.status == ReportStatus::Done),
            report: report.map(|report| report.prose),
            failure: profile.verify.as_deref().map(|command| session.check(command)).transpose()?.flatten(),
            bill: session.finish(run)?,
        })
    }

    /// The profile's models hold unless the command line names an agent.
    fn flags_over(&self, profile: &Profile) -> Flags {
        let named = [(Role::Judge, &profile.judge), (Role::Round, &profile.mender)].into_iter();
        let is_open = self.flags.agent_cmd.is_none() && !self.flags.models.contains_key(Flags::ALL_ROLES);
        let models = named.filter_map(|(role, model)| Some((role.to_string(), model.clone().filter(|_| is_open)?)));
        Flags { models: models.chain(self.flags.models.clone()).collect(), ..self.flags.clone() }
    }
}

impl Session<'_> {
    /// The review that `profile` describes. A rubric of its own becomes one of the session's stencils.
    fn review_for(&mut self, profile: &Profile) -> Review {
        self.stencils
            .added
            .extend(profile.rubric.iter().map(|text| (RUBRIC.to_owned(), format!("## Rubric\n\n{text}\n"))));
        let keys =
            profile.answer_key.iter().zip(1..).map(|(path, number)| (format!("answer key {number}"), path.clone()));
        let rubric = if profile.rubric.is_some() { RUBRIC } else { burler::CODE_RUBRIC };
        Review { inputs: keys.collect(), ..Review::of_code("review", rubric) }
    }

    /// Gives the failure, if any.
    fn check(&self, command: &str) -> Result<Option<String>> {
        let Solo { place, interrupt, .. } = self.solo;
        let checker = self.checker()?;
        let slot =
            checker.wait_for_slot(|| if interrupt.wants_pause() { Err(error_of(Halt::Paused)) } else { Ok(()) })?;
        let checkout = &place.git();
        let folder = &place.checkout.join(&place.subfolder);
        let job = CheckJob { command, checkout, folder, site: CheckLocation::Task, kind: CheckJobKind::Check };
        let ran = checker.run(job, self.config.evidence.reruns, &slot, interrupt)?;
        let ran = ran.ok_or_else(|| error_of(Halt::Paused))?;
        Ok((!ran.passed()).then(|| ran.describe(command)))
    }
}

/// Reads an output, and puts it at `path` if there is one.
fn keep<T>(
    answer: Option<Answer>,
    output: AgentOutput,
    path: &Option<PathBuf>,
    parse: fn(&str, &[u8]) -> Result<T, formats::FileFaults>,
) -> Result<T> {
    let bytes = &answer.and_then(|mut answer| answer.files.remove(output.path())).unwrap_or_default();
    path.iter().try_for_each(|path| fs::write(path, bytes))?;
    parse(output.path(), bytes).map_err(|faults| faults.into_error(ErrorCode::Invalid))
}

/// All files that git does not ignore, committed or not.
fn contents(checkout: &Git) -> Result<TreeId> {
    checkout.with_temporary_objects(|git| {
        let changes = git.changes()?;
        let new = changes.iter().filter(|change| change.kind == git::UncommittedChangeKind::Untracked);
        git.tree_if_staged(&Vec::from_iter(new.map(|change| change.path.as_path())), &[])
    })
}

/// What the judge and the mender are told that the work is.
fn intent_of(profile: &Profile) -> String {
    let targets: String = profile.target.iter().map(|path| format!("\n- {}", path.display())).collect();
    format!("{}\n\nThe work under review is this, as it now stands:\n{targets}", profile.intent.trim())
}
