//! The one view of a task. It reads the weft's last commit, needs no config, and writes nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;

use evidence::{ChangeKind, Risk, RiskAssessment};
use fabric::{Pair, Slug, TaskClaim, TaskIdentity};
use formats::ExternalReference;
use gateway::Journal;
use git::{Branch, CommitId, Git, ReadStore, StoreSnapshot};
use landing::Landed;
use serde::{Deserialize, Serialize};
use shed::{Entry, RowName, State, Stop, Walk};
use shuttle::UsageLimit;
use sys::clock::Timestamp;
use sys::{Error, ErrorCode, Lock, Result};
use task::weft::{STATUS, no_run};
use task::{Requests, Task, Verb};

use crate::{Account, LaneStatus, OpenStep, Standing};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TaskState {
    Running,
    /// It was running, and no driver is alive.
    Interrupted,
    Paused,
    Waiting,
    Blocked,
    Failed,
    Done,
}

#[derive(Debug, Serialize)]
pub struct Status {
    pub task: Slug,
    pub intent: String,
    /// They are part of `intent` too.
    pub amendments: Vec<String>,
    pub state: TaskState,
    pub row: RowName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What stopped the run, or what the current row was sent to mend.
    pub findings: Vec<String>,
    /// What to type next.
    pub hints: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub landed: Option<CommitId>,
    /// The verified commit on the task's branch, after `--land handoff`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handoff: Option<CommitId>,
    pub warp: PathBuf,
    pub weft: PathBuf,
    pub branch: Branch,
    pub parent: Branch,
    pub verify: Option<String>,
    /// With what the path rules make of the change so far.
    pub risk: Risk,
    pub security: bool,
    pub kind: ChangeKind,
    pub obligations: Vec<Standing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullLink>,
    /// The links and tracker keys in the intent.
    pub references: Vec<ExternalReference>,
    /// What the recipe's own rows have written, by name.
    pub artifacts: BTreeMap<String, PathBuf>,
    /// The text of the artifact of that name, once the run is done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    pub created: Timestamp,
    pub finished_cards: Vec<String>,
    /// The agent step in flight; of several in lanes, the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<OpenStep>,
    /// The lanes that have a batch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lanes: Vec<LaneStatus>,
    /// The process id of the live driver.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<u32>,
    /// The other hub that holds the task, as the remote was last seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimed_by: Option<String>,
    /// The worker of a fleet that drives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    /// Whether a person has begun to land it with `fabric merge`.
    pub by_hand: bool,
    pub pause_requested: bool,
    /// The usage limits that the hub's tasks are waiting out.
    pub limits: Vec<UsageLimit>,
    pub notes: Vec<String>,
    pub history: Vec<Entry>,
    #[serde(skip)]
    cause: Option<ErrorCode>,
    #[serde(skip)]
    pub awaits_approval: bool,
    #[serde(skip)]
    pub can_retry: bool,
    #[serde(skip)]
    pub affects_other_tasks: bool,
    #[serde(skip)]
    pub awaits_the_remote: bool,
    #[serde(skip)]
    pub has_made_its_move: bool,
}

#[derive(Debug, Serialize)]
pub struct PullLink {
    pub number: u64,
    pub url: String,
}

impl Status {
    pub fn read(pair: &Pair) -> Result<Self> {
        Self::read_with(pair, obligations)
    }

    /// For lists. It leaves out the obligations and what the change does to the risk, which need the project's repository.
    pub fn glance(pair: &Pair) -> Result<Self> {
        Self::read_with(pair, |record| Ok((record.task.stakes(), Vec::new())))
    }

    fn read_with(pair: &Pair, assess: fn(Reading<'_>) -> Result<(RiskAssessment, Vec<Standing>)>) -> Result<Self> {
        // First, since a snapshot keeps the open repository to itself, and a second one is slow to open.
        let claim = pair.foreign_claim()?;
        // Asked before and after, so that a driver which starts or ends meanwhile is not taken for a dead one.
        let was_held = Lock::is_held(&pair.lock_path());
        let weft = pair.snapshot()?;
        let is_held = was_held || Lock::is_held(&pair.lock_path());
        let (Some(walk), Some(task), Some(journal)) =
            (weft.load::<Walk>(STATUS)?, weft.load::<Task>(Task::PATH)?, weft.load::<Journal>(Journal::PATH)?)
        else {
            return Err(no_run(pair));
        };
        let holder = Lock::holder(&pair.lock_path()).filter(|_| is_held);
        // A task has not stopped until its last steps are pushed and its claim is released.
        let is_pushing = holder.as_ref().is_some_and(|it| !it.is_this_process()) && pair.hub.weft_url()?.is_some();
        let state = TaskState::of(if is_pushing { State::Running } else { walk.state }, is_held || claim.is_some());
        let landing = weft.load::<landing::State>(landing::State::PATH)?.unwrap_or_default();
        let identity = pair.identity_in(&weft)?;
        let pull_request = landing.pull.and_then(|pull| Some(PullLink { number: pull.number?, url: pull.url? }));
        let (stakes, obligations) =
            assess(Reading { pair, weft: &weft, task: &task, journal: &journal, identity: &identity, state })?;
        let landed = landing.landed;
        let parent = identity.origin.parent;
        let answer = weft.read_text(&Journal::artifact_path("answer"))?.filter(|_| state == TaskState::Done);
        let artifact = |name: &String| (name.clone(), pair.weft.join(Journal::artifact_path(name)));
        let stop = match (state, &landed) {
            (TaskState::Done, None) if answer.is_some() && *journal.work().head() == *journal.work().base() => None,
            (TaskState::Running, _) => None,
            (TaskState::Interrupted, _) => Some(Stop::because("its driver is gone")),
            (TaskState::Done, Some(Landed::Empty { .. })) => {
                Some(Stop::because(format!("nothing to land: the task's files are the same as {parent}'s")))
            }
            (TaskState::Done, None) => {
                Some(Stop::because(format!("its recipe does not land; any work is on the branch {}", pair.branch())))
            }
            _ => walk.stop,
        };

        let stop = if state == TaskState::Done { late_amendments(pair)?.or(stop) } else { stop };
        let lanes = LaneStatus::all(pair, &weft, &journal)?;
        let mut status = Self {
            task: pair.slug.clone(),
            intent: task.whole_intent(),
            amendments: task.amendments.clone(),
            state,
            row: walk.row,
            reason: stop.as_ref().map(|stop| stop.reason.clone()),
            findings: stop
                .as_ref()
                .map(|stop| stop.findings.clone())
                .filter(|found| !found.is_empty())
                .unwrap_or(walk.findings),
            hints: stop.as_ref().map(|stop| stop.hints.clone()).unwrap_or_default(),
            landed: if let Some(Landed::Merged { commit, .. }) = &landed { Some(commit.clone()) } else { None },
            handoff: if let Some(Landed::Handoff { commit }) = landed { Some(commit) } else { None },
            warp: pair.warp.clone(),
            weft: pair.weft.clone(),
            branch: pair.branch(),
            parent,
            risk: stakes.risk,
            security: stakes.security,
            kind: stakes.kind,
            obligations,
            pull_request,
            references: formats::references(&task.whole_intent()),
            artifacts: journal.artifacts().keys().map(artifact).collect(),
            answer: answer.map(|text| text.trim().to_owned()),
            verify: task.verify,
            created: task.created,
            step: OpenStep::read(pair, &weft, journal.work().open_step(), None)?.or(LaneStatus::first_step(&lanes)),
            lanes,
            finished_cards: journal.work().finished_cards().to_vec(),
            driver: holder.filter(|_| state == TaskState::Running).map(|holder| holder.pid),
            claimed_by: claim.as_ref().map(TaskClaim::holder),
            worker: claim
                .map_or_else(|| is_held.then(|| pair.hub.worker())?, |it| it.worker)
                .filter(|_| state == TaskState::Running),
            by_hand: task.by_hand.is_some(),
            pause_requested: state == TaskState::Running && Requests::of(pair).wants_pause(),
            limits: crate::cost::meter_of(&pair.hub).limits(),
            notes: journal.notes().to_vec(),
            history: walk.history,
            awaits_approval: stop.as_ref().is_some_and(|stop| stop.awaits_approval),
            can_retry: stop.as_ref().is_some_and(|stop| stop.is_out_of_budget),
            affects_other_tasks: stop.as_ref().is_some_and(|stop| stop.affects_other_tasks),
            awaits_the_remote: stop.as_ref().is_some_and(|stop| stop.awaits_the_remote),
            has_made_its_move: stop.as_ref().is_some_and(|stop| stop.has_made_its_move),
            cause: stop.and_then(|stop| stop.code),
        };
        if status.handoff.is_some() && pair.is_behind_remote()? {
            status.hints.push(format!("lyx fabric pull --task {}", pair.slug));
        }
        status.hints.extend(status.next_commands());
        Ok(status)
    }

    /// The other hub that has it, or this one as a worker.
    pub fn holder(&self) -> Option<String> {
        self.claimed_by.clone().or_else(|| self.worker.as_ref().map(|name| format!("the worker {name}")))
    }

    pub fn is_done(&self) -> bool {
        self.state == TaskState::Done
    }

    /// Why a `run` that ends in this status did not succeed.
    pub fn error(&self) -> Option<Error> {
        let code = match self.state {
            TaskState::Done | TaskState::Running => return None,
            TaskState::Paused => ErrorCode::Paused,
            TaskState::Waiting => ErrorCode::Waiting,
            TaskState::Blocked => ErrorCode::Blocked,
            TaskState::Failed | TaskState::Interrupted => self.cause.unwrap_or(ErrorCode::Io),
        };
        Some(Error { code, message: self.reason.clone().unwrap_or_default(), hints: self.hints.clone() })
    }

    pub fn failed_with(self, error: Error) -> Self {
        let mut status = Self {
            state: TaskState::Failed,
            reason: Some(error.message),
            cause: Some(error.code),
            driver: None,
            can_retry: false,
            awaits_the_remote: false,
            has_made_its_move: false,
            hints: error.hints,
            ..self
        };
        status.hints.extend(status.next_commands());
        status
    }

    /// As a driver reports it that has lost the task to another hub.
    pub fn lost(self, loss: Error) -> Self {
        Self {
            state: TaskState::Waiting,
            ..Self {
                findings: Default::default(),
                landed: Default::default(),
                handoff: Default::default(),
                step: Default::default(),
                lanes: Default::default(),
                ..self
            }
            .failed_with(loss)
        }
    }

    fn next_commands(&self) -> Vec<String> {
        let task = &self.task;
        let branch = &self.branch;
        let run = format!("lyx run --task {task}");
        match self.state {
            TaskState::Running if self.step.as_ref().is_some_and(|step| step.question.is_some()) => {
                vec![format!("lyx loom answer \"YOUR ANSWER\" --task {task}")]
            }
            TaskState::Running => Vec::new(),
            TaskState::Done if self.handoff.is_some() => vec![format!("on {}: git merge {branch}", self.parent)],
            TaskState::Done => vec![format!("to remove its worktree: lyx fabric remove {task}")],
            _ if self.by_hand => vec![
                format!("to go on: lyx fabric merge --continue --task {task}"),
                format!("to give it up: lyx fabric merge --abort --task {task}"),
            ],
            TaskState::Blocked if self.can_retry => vec![
                format!("to let the agents try again: lyx loom retry --task {task} && {run}"),
                format!("or edit the work yourself in {}, then: {run}", self.warp.display()),
            ],
            TaskState::Waiting if self.can_retry => {
                vec![format!("or to renew its budgets: lyx loom retry --task {task}"), format!("then: {run}")]
            }
            _ if self.hints.is_empty() => vec![run],
            _ => vec![format!("then: {run}")],
        }
    }
}

/// What has been read of a task.
struct Reading<'a> {
    pair: &'a Pair,
    weft: &'a StoreSnapshot,
    task: &'a Task,
    journal: &'a Journal,
    identity: &'a TaskIdentity,
    state: TaskState,
}

/// As they stand with any commit that a person has made since the run stopped.
fn obligations(
    Reading { pair, weft, task, journal, identity, state }: Reading<'_>,
) -> Result<(RiskAssessment, Vec<Standing>)> {
    let git = pair.hub.warp();
    let mut work = journal.work().clone();
    let is_at_rest = !matches!(state, TaskState::Running | TaskState::Done) && work.open_step().is_none();
    if let Some(tip) = git.tip(&pair.branch())?.filter(|tip| is_at_rest && tip != work.head())
        && !pair.is_behind_remote()?
        && git.has(work.head())?
    {
        let worktree = Git::at(&pair.warp);
        if pair.has_worktree() && worktree.head()? == tip {
            work.follow_a_person(&worktree, &identity.origin.parent)?;
        } else {
            work.move_to(tip, &git)?;
        }
    }
    let account =
        Account { weft, git: &git, task, journal, work: &work, origin: &identity.origin, id: Some(&identity.id) };
    let stakes = account.stakes()?;
    if task.rules.gates.never_lands && task.by_hand.is_none() {
        return Ok((stakes, Vec::new()));
    }
    account.standings(&stakes).map(|standings| (stakes, standings))
}

/// Amendments and rejections that were left for a driver which had already begun to move the parent.
fn late_amendments(pair: &Pair) -> Result<Option<Stop>> {
    let left = Requests::of(pair).verbs()?.into_iter();
    let text_of =
        |(verb, _)| if let Verb::Amend { text } | Verb::Reject { why: text, .. } = verb { Some(text) } else { None };
    let texts: Vec<String> = left.filter_map(text_of).collect();
    Ok((!texts.is_empty())
        .then(|| Stop::because("an amendment came too late, and needs a task of its own").with(texts)))
}

impl TaskState {
    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::Interrupted | Self::Waiting | Self::Blocked | Self::Failed)
    }

    fn of(state: State, has_driver: bool) -> Self {
        match state {
            State::Running if has_driver => Self::Running,
            State::Running => Self::Interrupted,
            State::Paused => Self::Paused,
            State::Waiting => Self::Waiting,
            State::Blocked => Self::Blocked,
            State::Failed => Self::Failed,
            State::Done => Self::Done,
        }
    }
}

pub fn require_not_by_hand(status: &Status) -> Result<()> {
    if !status.by_hand {
        return Ok(());
    }
    Err(Error::new(ErrorCode::WrongState, format!("the task `{}` is being landed by hand", status.task))
        .hint(format!("to go on with that: lyx fabric merge --continue --task {}", status.task))
        .hint(format!("to give it up: lyx fabric merge --abort --task {}", status.task)))
}

pub fn wrong_state(status: &Status, why: &str) -> Error {
    let error = Error::new(ErrorCode::WrongState, format!("the task `{}` {why}", status.task));
    if status.hints.is_empty() {
        error.hint(format!("lyx loom status --task {}", status.task))
    } else {
        Error { hints: status.hints.clone(), ..error }
    }
}
