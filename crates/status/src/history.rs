//! Reads what a task's run has done: its log, the files of one step, and its change to the code. Nothing here writes.

use evidence::{Evidence, EvidenceKind, RunPosition};
use fabric::Pair;
use formats::{AgentReport, ReportStatus, Verdict};
use gateway::Journal;
use git::{CommitId, Git, StoreSnapshot};
use serde::Serialize;
use shed::{RowName, RowOutcomeKind, Walk};
use shuttle::{AgentOutput, TokenUsage, TokensByModel};
use strum::VariantNames;
use sys::clock::{Timestamp, seconds_between};
use sys::fs::{self, FilesByPath};
use sys::text::decode_for_view;
use sys::{Error, ErrorCode, Result};
use task::weft::{STATUS, evidence, no_run_error, require, steps};
use task::{
    AgentStep, LaneEvent, OperatorAction, PullRequestEvent, Step, StepAction, StepId, StoredAttempt, TaskDefinition,
};

/// The history of a task's run as `lyx loom log` shows it: each row that the run has visited, with totals.
#[derive(Debug, Serialize)]
pub struct RunLog {
    /// The visits to rows, oldest first.
    pub rows: Vec<LoggedRow>,
    /// The number of agent steps.
    pub agent_steps: usize,
    /// The total time of all agent steps.
    pub agent_seconds: f64,
    /// The total time of all checks.
    pub check_seconds: f64,
    /// The tokens that all agent steps have used.
    pub usage: TokenUsage,
}

/// One visit of a run to a row of its recipe, with the events that happened during the visit.
#[derive(Debug, Serialize)]
pub struct LoggedRow {
    pub row: RowName,
    /// How the visit ended. `None` for the row that the run is at, and for one that a person has led it away from.
    pub outcome: Option<RowOutcomeKind>,
    /// Why the visit ended as it did, or why the run has stopped here.
    pub reason: Option<String>,
    /// The length of the visit by the wall clock, so including any time that the run was stopped. `None` if `outcome`
    /// is.
    pub seconds: Option<f64>,
    /// The events of the visit, oldest first.
    pub events: Vec<RunEvent>,
}

/// One entry in a run's log: a step, such as an agent's work or a person's action, or a check that was run.
#[derive(Debug, Serialize)]
pub struct RunEvent {
    pub kind: RunEventKind,
    /// The step's id, or the check's command.
    pub name: String,
    /// What came of the event, in words.
    pub result: String,
    /// The findings of an agent's verdict, or the description of a command that failed.
    pub findings: Vec<String>,
    /// When the step began, or when the check's result was recorded.
    pub at: Timestamp,
    /// How long the agent or the check took. `None` for other events, and until an agent's first attempt has ended.
    pub seconds: Option<f64>,
    /// The tokens that an agent step has used, if any.
    pub usage: Option<TokenUsage>,
    /// Whether the event is bad news: a failed check, an attempt that was not accepted, a blocking verdict, a report of
    /// unfinished work, or a collision between lanes.
    #[serde(skip)]
    pub is_adverse: bool,
    /// The event's position in the run, which orders it and assigns it to a visit of a row.
    #[serde(skip)]
    pub moment: RunPosition,
    /// For an agent step: its row, and the position at which its last attempt began.
    #[serde(skip)]
    agent: Option<(RowName, RunPosition)>,
}

/// The kind of a [`RunEvent`], which is an entry in a run's log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RunEventKind {
    /// An agent step.
    Agent,
    /// A run of a command, such as the project's tests.
    Check,
    /// A batch of cards started in a lane, was joined to the task's branch, or collided with other work.
    Lane,
    /// The parent branch was merged into the task.
    Merge,
    /// The task's change was put on the parent branch.
    Landing,
    /// A person edited the code or the documents by hand.
    Edit,
    /// An operator's action, such as an approval or an amendment, or news of the task's pull request.
    Verb,
}

/// One recorded step of a run together with the files of its attempts, as `lyx loom show` prints it.
#[derive(Debug, Serialize)]
pub struct StepDetails {
    pub step: Step,
    /// The attempts that have files in the weft, oldest first.
    pub attempts: Vec<AttemptDetails>,
}

/// The recorded texts of one attempt at a step: what the agent was asked, what it wrote, and what was wrong with that.
#[derive(Debug, Serialize)]
pub struct AttemptDetails {
    pub prompt: Option<String>,
    /// The text of each output file, by the file's name.
    pub outputs: std::collections::BTreeMap<String, String>,
    /// The attempt's change to the code, as a patch.
    pub change: Option<String>,
    /// What lyx found wrong with the attempt, including what it sent back into the agent's live session.
    pub complaints: Vec<String>,
}

/// Which of the texts in an [`AttemptDetails`] one is. It is displayed as that text's heading.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum AttemptTextKind<'a> {
    Prompt,
    /// The output file of this name.
    #[strum(to_string = "{0}")]
    Output(&'a str),
    Change,
    Complaints,
}

/// Returns an event for each check in the task's weft.
pub fn check_events(weft: &StoreSnapshot) -> Result<Vec<RunEvent>> {
    Ok(evidence(weft)?.into_iter().filter_map(RunEvent::of_check).collect())
}

/// Returns how long an attempt took, or `None` while it is in flight.
pub fn seconds_of(attempt: &StoredAttempt) -> Option<f64> {
    let outcome = &attempt.result.as_ref()?.outcome;
    Some(if outcome.by_person { seconds_between(attempt.began.at, outcome.ended) } else { outcome.seconds })
}

impl RunLog {
    /// Reads the log of the task's run, from its archive if the task has been removed.
    pub fn read(pair: &Pair) -> Result<Self> {
        let weft = weft_or_archive(pair)?;
        let (walk, task): (Walk, TaskDefinition) =
            weft.load(STATUS)?.zip(weft.load(TaskDefinition::PATH)?).ok_or_else(|| no_run_error(pair))?;
        let mut events = steps(&weft)?.iter().map(|step| RunEvent::of_step(step, &weft)).collect::<Result<Vec<_>>>()?;
        events.extend(check_events(&weft)?);
        for event in &mut events {
            // A step that was left, and taken up at a later visit to its row, is listed under that later visit.
            let later = event.agent.as_ref().map(|(_, last)| *last).filter(|it| it.rows_done > event.moment.rows_done);
            event.moment = later.unwrap_or(event.moment);
        }
        events.sort_by_key(RunEvent::sort_key);

        let seconds_of = |kind| {
            events
                .iter()
                .filter(|event| event.kind == kind)
                .filter_map(|event| event.seconds)
                .fold(0.0, |sum, more| sum + more)
        };
        let mut log = Self {
            rows: Vec::new(),
            agent_steps: events.iter().filter(|event| event.kind == RunEventKind::Agent).count(),
            agent_seconds: seconds_of(RunEventKind::Agent),
            check_seconds: seconds_of(RunEventKind::Check),
            usage: events.iter().filter_map(|event| event.usage).sum(),
        };
        let starts = [task.created].into_iter().chain(walk.history.iter().map(|entry| entry.at));
        for (entry, start) in walk.history.iter().zip(starts) {
            let row = entry.row.clone();
            let reason = entry.reason.clone();
            let seconds = Some(seconds_between(start, entry.at));
            log.rows.push(LoggedRow { row, outcome: Some(entry.outcome), reason, seconds, events: Vec::new() });
        }
        let reason = walk.stop.map(|stop| stop.reason);
        log.rows.push(LoggedRow { row: walk.row, outcome: None, reason, seconds: None, events: Vec::new() });
        for event in events {
            let index = event.moment.rows_done.min(walk.history.len());
            log.rows[index].events.push(event);
        }
        if matches!(walk.state, shed::WalkState::Done | shed::WalkState::Blocked) {
            log.rows.pop_if(|row| row.events.is_empty());
        }
        Ok(Self { rows: log.rows.into_iter().flat_map(LoggedRow::split_off_unfinished_row).collect(), ..log })
    }
}

impl LoggedRow {
    /// Returns this visit, preceded by a visit to another row if some of its agent steps belong to that row. Such a row
    /// has no entry in the run's history, because an edit or an amendment led the run away before the row ended.
    fn split_off_unfinished_row(mut self) -> Vec<Self> {
        let foreign = |(index, event): (usize, &RunEvent)| {
            event.agent.as_ref().filter(|(row, _)| *row != self.row).map(|(row, _)| (index, row.clone()))
        };
        let Some((last, row)) = self.events.iter().enumerate().rev().find_map(foreign) else { return vec![self] };
        let events = self.events.drain(..=last).collect();
        let reason = Some("left before its end".to_owned());
        vec![Self { row, outcome: None, reason, seconds: None, events }, self]
    }
}

/// Returns the task's weft, or its archive once the task is removed.
fn weft_or_archive(pair: &Pair) -> Result<StoreSnapshot> {
    if pair.exists()? { pair.snapshot() } else { pair.archive()?.ok_or_else(|| pair.not_found_error()) }
}

impl RunEvent {
    fn new(kind: RunEventKind, name: impl ToString, result: String, moment: RunPosition) -> Self {
        Self {
            kind,
            name: name.to_string(),
            result,
            findings: Vec::new(),
            at: moment.at,
            seconds: None,
            usage: None,
            is_adverse: false,
            moment,
            agent: None,
        }
    }

    /// Returns a key that sorts events in the order in which they happened, even if the clock was changed.
    pub fn sort_key(&self) -> impl Ord + use<> {
        (self.moment.rows_done, self.moment.sequence, self.kind == RunEventKind::Check, self.at)
    }

    /// Describes a recorded step as an event. `weft` has the step's files.
    pub fn of_step(step: &Step, weft: &StoreSnapshot) -> Result<Self> {
        let (kind, result) = match &step.action {
            StepAction::Agent(agent) => return Self::of_agent(step, agent, weft),
            StepAction::Merge { parent, .. } => (RunEventKind::Merge, format!("of the parent's {}", parent.short())),
            StepAction::Landing { old, new, .. } => {
                (RunEventKind::Landing, format!("{} onto {}", new.short(), old.short()))
            }
            StepAction::Edit { documents, .. } => {
                let code = weft.read(&step.id.attempt_path(1, "change.patch"))?.map(|_| "code".to_owned());
                (
                    RunEventKind::Edit,
                    format!(
                        "by hand: {}",
                        sys::text::list_first_few(code.into_iter().chain(documents.iter().map(ToString::to_string)))
                    ),
                )
            }
            StepAction::Lane { card, event } => (
                RunEventKind::Lane,
                match event {
                    LaneEvent::Take { lane } => format!("card {card} starts in lane {lane}"),
                    LaneEvent::Join => format!("card {card} is joined"),
                    LaneEvent::Collision { paths } => {
                        format!("card {card} collides: {}", sys::text::list_first_few(paths))
                    }
                },
            ),
            StepAction::Verb(action) => (
                RunEventKind::Verb,
                match action {
                    OperatorAction::Run { .. } if step.began.sequence == 1 => "the task's terms".to_owned(),
                    OperatorAction::Run { .. } => "the task's terms, anew".to_owned(),
                    OperatorAction::Approve { by, .. } => format!("by {by}"),
                    OperatorAction::Reject { by, why, .. } => format!("by {by}: {}", sys::text::shorten(why, 200)),
                    OperatorAction::Pull(PullRequestEvent::Remarks { findings }) => {
                        sys::text::count(findings.len(), "remark")
                    }
                    OperatorAction::Pull(PullRequestEvent::Merged { commit }) => {
                        format!("merged as {}", commit.short())
                    }
                    OperatorAction::Recover {} => "to a recovery agent".to_owned(),
                    OperatorAction::Amend { text } | OperatorAction::Answer { text } => sys::text::shorten(text, 200),
                    OperatorAction::Merge { .. } => "to land by hand".to_owned(),
                    OperatorAction::Retry {} => "budgets renewed".to_owned(),
                    OperatorAction::Abandon {} => String::new(),
                },
            ),
        };
        let is_adverse = matches!(step.action, StepAction::Lane { event: LaneEvent::Collision { .. }, .. });
        Ok(Self { is_adverse, ..Self::new(kind, &step.id, result, step.began) })
    }

    fn of_agent(step: &Step, agent: &AgentStep, weft: &StoreSnapshot) -> Result<Self> {
        let output = |output: AgentOutput| {
            weft.read(&step.id.attempt_path(agent.attempts.len(), &format!("outputs/{}", output.path())))
        };
        let verdict = output(AgentOutput::Verdict)?.and_then(|bytes| Verdict::parse("", &bytes).ok());
        let report = output(AgentOutput::Report)?.and_then(|bytes| AgentReport::parse("", &bytes).ok());
        let last = agent.attempts.last().and_then(|attempt| attempt.result.as_ref());
        let is_adverse = last.is_some_and(|last| !last.accepted)
            || verdict.as_ref().is_some_and(|verdict| !verdict.approves())
            || report.as_ref().is_some_and(|report| report.status != ReportStatus::Done);
        let mut result = match (last, &verdict, report) {
            (None, ..) => "in flight".to_owned(),
            (Some(last), ..) if !last.accepted && last.outcome.ending == shuttle::AttemptEnding::Done => {
                "not accepted".to_owned()
            }
            (Some(last), ..) if !last.accepted => <&str>::from(&last.outcome.ending).to_owned(),
            (_, Some(verdict), _) => if verdict.approves() { "APPROVED" } else { "BLOCKING" }.to_owned(),
            (_, _, Some(report)) => report.status.to_string(),
            _ => "done".to_owned(),
        };
        let tries = agent.attempts.len() + agent.results().map(|result| result.outcome.sent_back.len()).sum::<usize>();
        if tries > 1 {
            result += &format!(", at attempt {tries}");
        }
        let tokens: TokensByModel = agent.results().map(|result| &result.outcome.tokens).sum();
        Ok(Self {
            findings: verdict.iter().flat_map(|verdict| &verdict.findings).map(ToString::to_string).collect(),
            is_adverse,
            agent: agent.attempts.last().map(|last| (step.row.clone(), last.began)),
            seconds: agent.attempts.iter().filter_map(seconds_of).reduce(|sum, more| sum + more),
            usage: (!tokens.is_empty()).then(|| tokens.usage()),
            ..Self::new(RunEventKind::Agent, &step.id, result, step.began)
        })
    }

    /// Describes a piece of evidence as an event. Returns `None` unless the evidence comes from running a command.
    fn of_check(evidence: Evidence) -> Option<Self> {
        let command_result = evidence.ran?;
        let (command, result) = match (evidence.claim.kind, evidence.passed) {
            (EvidenceKind::Check { command, .. }, true) if command_result.flaky.is_some() => {
                (command, "passed, when run again")
            }
            (EvidenceKind::Check { command, .. }, true) => (command, "passed"),
            (EvidenceKind::Red { command }, true) => (command, "failed, as it must before the fix"),
            (EvidenceKind::Red { command }, false) => (command, "did not fail because of the bug"),
            (EvidenceKind::Probe { command }, true) => {
                (command, "failed, as it must with the change broken on purpose")
            }
            (EvidenceKind::Probe { command }, false) => (command, "did not notice the change broken on purpose"),
            (EvidenceKind::BaseTests { command }, true) => (command, "passed with the base's tests"),
            (EvidenceKind::BaseTests { command }, false) => (command, "failed with the base's tests"),
            (EvidenceKind::Check { command, .. }, false) => (command, "failed"),
            _ => return None,
        };
        let result = result.to_owned();
        let findings = Vec::from_iter((!command_result.passed()).then(|| command_result.describe(&command)));
        Some(Self {
            seconds: Some(command_result.seconds),
            findings,
            is_adverse: !evidence.passed,
            ..Self::new(RunEventKind::Check, command, result, evidence.moment)
        })
    }
}

impl AttemptDetails {
    /// Returns each text that the attempt has, with its kind: the prompt, the outputs, the change and the complaints.
    pub fn texts(&self) -> Vec<(AttemptTextKind<'_>, String)> {
        let complaints = Some(self.complaints.join("\n")).filter(|text| !text.is_empty());
        let outputs = self.outputs.iter().map(|(name, text)| (AttemptTextKind::Output(name), Some(text.clone())));
        let last = [(AttemptTextKind::Change, self.change.clone()), (AttemptTextKind::Complaints, complaints)];
        let parts = [(AttemptTextKind::Prompt, self.prompt.clone())].into_iter().chain(outputs).chain(last);
        parts.filter_map(|(kind, text)| Some((kind, text?))).collect()
    }
}

impl StepDetails {
    /// Returns the version of each stencil in the last attempt's prompt, or `None` if no versions are recorded.
    pub fn stencil_versions(&self) -> Option<&std::collections::BTreeMap<String, String>> {
        let StepAction::Agent(agent) = &self.step.action else { return None };
        Some(&agent.attempts.last()?.versions).filter(|versions| !versions.is_empty())
    }

    /// Reads the step with the id `name`, from the task's archive if the task has been removed.
    pub fn read(pair: &Pair, name: &str) -> Result<Self> {
        let weft = weft_or_archive(pair)?;
        require::<Walk>(&weft, STATUS, pair)?;
        let names = weft.names_in("steps")?;
        let id = StepId::new(name);
        let step = names
            .iter()
            .any(|known| known == id.as_str())
            .then(|| weft.load::<Step>(&id.path()))
            .transpose()?
            .flatten();
        let step = step.ok_or_else(|| {
            Error::new(
                ErrorCode::BadInput,
                format!("the run has no step `{name}`; {}", formats::did_you_mean(name, &names)),
            )
            .hint(format!("lyx loom log --task {}", pair.slug))
        })?;

        let files = fs::relative_to(&id.folder(), weft.read_all(&id.folder())?);
        let stored_attempts = if let StepAction::Agent(agent) = &step.action { agent.attempts.as_slice() } else { &[] };
        let attempt = |number: usize| {
            let files: FilesByPath = fs::relative_to(&number.to_string(), files.clone());
            let result = stored_attempts.get(number - 1).and_then(|stored| stored.result.as_ref());
            (!files.is_empty()).then(|| AttemptDetails {
                prompt: files.get("prompt.md").map(|bytes| decode_for_view(bytes, "prompt.md")),
                change: files.get("change.patch").map(|patch| String::from_utf8_lossy(patch).into_owned()),
                outputs: fs::relative_to("outputs", files.clone())
                    .iter()
                    .map(|(name, bytes)| (name.clone(), decode_for_view(bytes, name)))
                    .collect(),
                complaints: result
                    .map(|it| [it.outcome.sent_back.concat(), it.complaints.clone()].concat())
                    .unwrap_or_default(),
            })
        };
        Ok(Self { attempts: (1..).map_while(attempt).collect(), step })
    }
}

/// Returns the task's committed change as a patch, against the parent's commit that the task last took in.
pub fn diff(pair: &Pair) -> Result<Vec<u8>> {
    base_and_head(pair).and_then(|(base, head)| pair.hub.warp().diff(&base, &head))
}

/// Returns the two commits between which the task's change lies: the parent's commit that the task last took in, and
/// the task's newest commit, which may be a person's.
pub fn base_and_head(pair: &Pair) -> Result<(CommitId, CommitId)> {
    let mut work = require::<Journal>(&pair.snapshot()?, Journal::PATH, pair)?.work().clone();
    let warp = pair.hub.warp();
    let head =
        warp.tip(&pair.branch())?.filter(|_| !pair.is_behind_remote().unwrap_or(false)).unwrap_or(work.head().clone());
    if !warp.has(&head)? {
        let error = Error::new(ErrorCode::WrongState, format!("the code of the task `{}` is not here yet", pair.slug));
        return Err(error.hint(format!("lyx fabric pull --task {}", pair.slug)));
    }
    // A person who has merged the parent in has moved the base, and may have undone some of the parent's work.
    let worktree = Git::at(&pair.warp);
    if head != *work.head() && work.open_step().is_none() && pair.has_worktree() && worktree.head()? == head {
        work.follow_a_person(&worktree, &pair.origin()?.parent)?;
    }
    Ok((work.base().clone(), head))
}

/// Whether the weft's last commit is the one that recorded a person's action, so that no run has seen the action yet.
pub fn ends_with_a_persons_action(weft: &StoreSnapshot) -> Result<bool> {
    let Some(journal) = weft.load::<Journal>(Journal::PATH)? else { return Ok(false) };
    for id in OperatorAction::VARIANTS.iter().map(|name| StepId::numbered(name, journal.sequence())) {
        if let Some(Step { action: StepAction::Verb(action), .. }) = weft.load(&id.path())? {
            // A driver records the news of a pull request itself.
            return Ok(!matches!(action, OperatorAction::Pull(_)) && weft.has_just_added(&id.path())?);
        }
    }
    Ok(false)
}
