//! Reading a run: its log, one step of it, and its change. Nothing here writes.

use evidence::{Evidence, EvidenceKind, RunPosition};
use fabric::Pair;
use formats::{AgentReport, ReportStatus, Verdict};
use gateway::Journal;
use git::{CommitId, Git, StoreSnapshot};
use serde::Serialize;
use shed::{Mark, RowName, Walk};
use shuttle::{AgentOutput, TokenUsage, TokensByModel};
use strum::VariantNames;
use sys::clock::{Timestamp, seconds_between};
use sys::fs::{self, FilesByPath};
use sys::text::decode_for_view;
use sys::{Error, ErrorCode, Result};
use task::weft::{STATUS, evidence, no_run, require, steps};
use task::{Action, AgentStep, AttemptRecord, LaneEvent, News, Step, StepId, Task, Verb};

#[derive(Debug, Serialize)]
pub struct Log {
    pub rows: Vec<LoggedRow>,
    pub agent_steps: usize,
    pub agent_seconds: f64,
    pub check_seconds: f64,
    pub usage: TokenUsage,
}

/// One stay at a row, and what happened in it.
#[derive(Debug, Serialize)]
pub struct LoggedRow {
    pub row: RowName,
    /// `None` for the row that the run is at, and for one that a person has led it away from.
    pub outcome: Option<Mark>,
    pub reason: Option<String>,
    /// By the wall clock, so with any time that the run stood still.
    pub seconds: Option<f64>,
    pub events: Vec<Event>,
}

#[derive(Debug, Serialize)]
pub struct Event {
    pub kind: EventKind,
    /// A step's id, or a check's command.
    pub name: String,
    pub result: String,
    pub findings: Vec<String>,
    pub at: Timestamp,
    pub seconds: Option<f64>,
    pub usage: Option<TokenUsage>,
    /// Whether it found fault, or failed.
    #[serde(skip)]
    pub is_adverse: bool,
    #[serde(skip)]
    pub moment: RunPosition,
    /// Of an agent step: its row, and when its last attempt began.
    #[serde(skip)]
    agent: Option<(RowName, RunPosition)>,
}

/// What sort of thing an [`Event`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EventKind {
    Agent,
    Check,
    Lane,
    Merge,
    Landing,
    Edit,
    /// A person's action.
    Verb,
}

/// A step with its files.
#[derive(Debug, Serialize)]
pub struct Shown {
    pub step: Step,
    pub attempts: Vec<ShownAttempt>,
}

#[derive(Debug, Serialize)]
pub struct ShownAttempt {
    pub prompt: Option<String>,
    pub outputs: std::collections::BTreeMap<String, String>,
    pub change: Option<String>,
    pub complaints: Vec<String>,
}

pub fn checks(weft: &StoreSnapshot) -> Result<Vec<Event>> {
    Ok(evidence(weft)?.into_iter().filter_map(Event::of_check).collect())
}

/// `None` while it is in flight.
pub fn seconds_of(attempt: &AttemptRecord) -> Option<f64> {
    let outcome = &attempt.result.as_ref()?.outcome;
    Some(if outcome.by_person { seconds_between(attempt.began.at, outcome.ended) } else { outcome.seconds })
}

impl Log {
    pub fn read(pair: &Pair) -> Result<Self> {
        let weft = last_record(pair)?;
        let (walk, task): (Walk, Task) = weft.load(STATUS)?.zip(weft.load(Task::PATH)?).ok_or_else(|| no_run(pair))?;
        let mut events = steps(&weft)?.iter().map(|step| Event::of_step(step, &weft)).collect::<Result<Vec<_>>>()?;
        events.extend(checks(&weft)?);
        for event in &mut events {
            // A step that was left, and taken up at a later visit, has its result from then.
            let later = event.agent.as_ref().map(|(_, last)| *last).filter(|it| it.rows_done > event.moment.rows_done);
            event.moment = later.unwrap_or(event.moment);
        }
        events.sort_by_key(Event::place);

        let seconds_of = |kind| {
            events
                .iter()
                .filter(|event| event.kind == kind)
                .filter_map(|event| event.seconds)
                .fold(0.0, |sum, more| sum + more)
        };
        let mut log = Self {
            rows: Vec::new(),
            agent_steps: events.iter().filter(|event| event.kind == EventKind::Agent).count(),
            agent_seconds: seconds_of(EventKind::Agent),
            check_seconds: seconds_of(EventKind::Check),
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
        if matches!(walk.state, shed::State::Done | shed::State::Blocked) {
            log.rows.pop_if(|row| row.events.is_empty());
        }
        Ok(Self { rows: log.rows.into_iter().flat_map(LoggedRow::with_the_row_left).collect(), ..log })
    }
}

impl LoggedRow {
    /// A row that an edit or an amendment has led the run away from has no entry in the history.
    fn with_the_row_left(mut self) -> Vec<Self> {
        let foreign = |(index, event): (usize, &Event)| {
            event.agent.as_ref().filter(|(row, _)| *row != self.row).map(|(row, _)| (index, row.clone()))
        };
        let Some((last, row)) = self.events.iter().enumerate().rev().find_map(foreign) else { return vec![self] };
        let events = self.events.drain(..=last).collect();
        let reason = Some("left before its end".to_owned());
        vec![Self { row, outcome: None, reason, seconds: None, events }, self]
    }
}

/// The task's record, or its archive once it is removed.
fn last_record(pair: &Pair) -> Result<StoreSnapshot> {
    if pair.exists()? { pair.snapshot() } else { pair.archive()?.ok_or_else(|| pair.not_found_error()) }
}

impl Event {
    fn new(kind: EventKind, name: impl ToString, result: String, moment: RunPosition) -> Self {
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

    /// Orders events as they happened, whatever the clock did.
    pub fn place(&self) -> impl Ord + use<> {
        (self.moment.rows_done, self.moment.sequence, self.kind == EventKind::Check, self.at)
    }

    pub fn of_step(step: &Step, weft: &StoreSnapshot) -> Result<Self> {
        let (kind, result) = match &step.action {
            Action::Agent(agent) => return Self::of_agent(step, agent, weft),
            Action::Merge { parent, .. } => (EventKind::Merge, format!("of the parent's {}", parent.short())),
            Action::Landing { old, new, .. } => (EventKind::Landing, format!("{} onto {}", new.short(), old.short())),
            Action::Edit { documents, .. } => {
                let code = weft.read(&step.id.attempt_path(1, "change.patch"))?.map(|_| "code".to_owned());
                (
                    EventKind::Edit,
                    format!(
                        "by hand: {}",
                        sys::text::list_first_few(code.into_iter().chain(documents.iter().map(ToString::to_string)))
                    ),
                )
            }
            Action::Lane { card, event } => (
                EventKind::Lane,
                match event {
                    LaneEvent::Take { lane } => format!("card {card} starts in lane {lane}"),
                    LaneEvent::Join => format!("card {card} is joined"),
                    LaneEvent::Collision { paths } => {
                        format!("card {card} collides: {}", sys::text::list_first_few(paths))
                    }
                },
            ),
            Action::Verb(action) => (
                EventKind::Verb,
                match action {
                    Verb::Run { .. } if step.began.sequence == 1 => "the task's terms".to_owned(),
                    Verb::Run { .. } => "the task's terms, anew".to_owned(),
                    Verb::Approve { by, .. } => format!("by {by}"),
                    Verb::Reject { by, why, .. } => format!("by {by}: {}", sys::text::shorten(why, 200)),
                    Verb::Pull(News::Remarks { findings }) => sys::text::count(findings.len(), "remark"),
                    Verb::Pull(News::Merged { commit }) => format!("merged as {}", commit.short()),
                    Verb::Recover {} => "to a recovery agent".to_owned(),
                    Verb::Amend { text } | Verb::Answer { text } => sys::text::shorten(text, 200),
                    Verb::Merge { .. } => "to land by hand".to_owned(),
                    Verb::Retry {} => "budgets renewed".to_owned(),
                    Verb::Abandon {} => String::new(),
                },
            ),
        };
        let is_adverse = matches!(step.action, Action::Lane { event: LaneEvent::Collision { .. }, .. });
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
            ..Self::new(EventKind::Agent, &step.id, result, step.began)
        })
    }

    fn of_check(evidence: Evidence) -> Option<Self> {
        let ran = evidence.ran?;
        let (command, result) = match (evidence.claim.kind, evidence.passed) {
            (EvidenceKind::Check { command, .. }, true) if ran.flaky.is_some() => (command, "passed, when run again"),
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
        let findings = Vec::from_iter((!ran.passed()).then(|| ran.describe(&command)));
        Some(Self {
            seconds: Some(ran.seconds),
            findings,
            is_adverse: !evidence.passed,
            ..Self::new(EventKind::Check, command, result, evidence.moment)
        })
    }
}

impl ShownAttempt {
    /// Each text that it has, by name.
    pub fn parts(&self) -> Vec<(&str, String)> {
        let complaints = Some(self.complaints.join("\n")).filter(|text| !text.is_empty());
        let outputs = self.outputs.iter().map(|(name, text)| (name.as_str(), Some(text.clone())));
        let last = [("change", self.change.clone()), ("complaints", complaints)];
        let parts = [("prompt", self.prompt.clone())].into_iter().chain(outputs).chain(last);
        parts.filter_map(|(name, text)| Some((name, text?))).collect()
    }
}

impl Shown {
    /// Of its last attempt.
    pub fn stencil_versions(&self) -> Option<&std::collections::BTreeMap<String, String>> {
        let Action::Agent(agent) = &self.step.action else { return None };
        Some(&agent.attempts.last()?.versions).filter(|versions| !versions.is_empty())
    }

    pub fn read(pair: &Pair, name: &str) -> Result<Self> {
        let weft = last_record(pair)?;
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
        let records = if let Action::Agent(agent) = &step.action { agent.attempts.as_slice() } else { &[] };
        let attempt = |number: usize| {
            let files: FilesByPath = fs::relative_to(&number.to_string(), files.clone());
            let result = records.get(number - 1).and_then(|record| record.result.as_ref());
            (!files.is_empty()).then(|| ShownAttempt {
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

/// The task's committed change against the parent's commit that it last took in.
pub fn diff(pair: &Pair) -> Result<Vec<u8>> {
    ends_of_change(pair).and_then(|(base, head)| pair.hub.warp().diff(&base, &head))
}

pub fn ends_of_change(pair: &Pair) -> Result<(CommitId, CommitId)> {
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

/// Whether the record's last commit is the one that has recorded a person's action, so that no run has seen it yet.
pub fn ends_with_a_persons_action(weft: &StoreSnapshot) -> Result<bool> {
    let Some(journal) = weft.load::<Journal>(Journal::PATH)? else { return Ok(false) };
    for id in Verb::VARIANTS.iter().map(|name| StepId::numbered(name, journal.sequence())) {
        if let Some(Step { action: Action::Verb(action), .. }) = weft.load(&id.path())? {
            // A driver records the news of a pull request itself.
            return Ok(!matches!(action, Verb::Pull(_)) && weft.has_just_added(&id.path())?);
        }
    }
    Ok(false)
}
