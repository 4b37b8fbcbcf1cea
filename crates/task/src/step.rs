//! `steps/<id>/step.json`: one step of a run, in enough detail to show it and to replay it.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use evidence::RunPosition;
use git::{CommitId, ReadStore, TreeId};
use serde::{Deserialize, Serialize};
use shed::RowName;
use shuttle::{Attempt, AttemptEnding, AttemptOutcome, ExpectedOutputs, LimitKind, ModelSpec, Role, TaskDocument};
use sys::Result;
use sys::stored::Stored;

use crate::OperatorAction;

/// The name of one step of a run, which is also the name of the step's folder in the weft. It is made from saved state
/// alone, so a resumed run arrives at the same id and finds the step's recorded result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepId(String);

/// One thing that was done in a task's run, such as an agent's job, a merge, a landing or a person's
/// action. It is stored as `steps/<id>/step.json`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub id: StepId,
    /// The row of the recipe that the run was at.
    pub row: RowName,
    /// How far the run had come when the step began.
    pub began: RunPosition,
    #[serde(flatten)]
    pub action: StepAction,
}

impl Stored for Step {
    const VERSION: u32 = 1;
}

/// What was done in a recorded [`Step`] of a run: the kind of step, with the details that a replay needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum StepAction {
    /// An agent was given a job.
    Agent(AgentStep),
    /// The parent branch was merged into the task's branch.
    Merge {
        /// The parent's commit that was merged in.
        parent: CommitId,
        /// The task's commit before the merge.
        before: CommitId,
    },
    /// The change was delivered as the commit `new`, on top of the parent's commit `old`.
    Landing {
        old: CommitId,
        new: CommitId,
        /// The task's commit from which `new` was made.
        source: CommitId,
        /// The files of `new`.
        tree: TreeId,
        /// Whether the parent branch moves to `new`. It stays for a pull request, and a handoff moves the task's branch
        /// instead.
        moves_parent: bool,
        /// Whether `new` is for a pull request.
        #[serde(default)]
        proposes: bool,
    },
    /// A person changed the code or the documents while the task was stopped.
    Edit {
        /// The task's commit before the edit.
        before: CommitId,
        /// The code after the edit.
        tree: TreeId,
        /// The parent's commit that the task built on after the edit.
        base: CommitId,
        /// The documents that the person changed.
        documents: Vec<TaskDocument>,
    },
    /// Something happened to the batch that begins with `card`, in a task that runs in lanes.
    Lane {
        card: u32,
        #[serde(flatten)]
        event: LaneEvent,
    },
    /// A person acted on the run.
    Verb(OperatorAction),
}

/// A recorded event in the life of a batch of cards that is implemented in a lane, which is a separate worktree that
/// lets batches run side by side.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum LaneEvent {
    /// The batch was given the lane with this number.
    Take { lane: u32 },
    /// The batch's change was added to the task's branch.
    Join,
    /// The batch was not joined, since it changed these paths without having seen the task's newer changes to them.
    Collision { paths: Vec<String> },
}

/// One job that was given to an agent: what was asked and expected, and every attempt at it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentStep {
    pub role: Role,
    /// The number of the round, for a job that is repeated, such as a review.
    pub round: u32,
    /// The numbers of the cards that the agent was given.
    pub cards: Vec<u32>,
    /// Whether the agent may change the code.
    pub may_edit: bool,
    /// The message for the commit of what the agent leaves uncommitted.
    pub message: String,
    /// The identifier of the content that a judge was shown, so that its verdict belongs to that content, or of the
    /// content that a mender started from.
    pub subject: String,
    /// Whether a faulty document is passed on, to a validator, when the attempts are spent.
    pub is_validated_later: bool,
    /// The files that the agent must write, and the conditions that they must meet.
    pub expectation: ExpectedOutputs,
    /// The attempts so far, oldest first.
    pub attempts: Vec<StoredAttempt>,
}

/// One attempt by an agent at a step, as it is stored: its model and stencils, the commit that it started from,
/// and its result once it has ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredAttempt {
    /// How far the run had come when the attempt began.
    pub began: RunPosition,
    /// How often `loom retry` had renewed the budgets by then. Only attempts of the current epoch count against them.
    pub epoch: u32,
    /// The engine and the model that made the attempt.
    #[serde(flatten)]
    pub spec: ModelSpec,
    /// A hash of the stencils that made the attempt's prompt.
    pub stencils: String,
    /// The version of each stencil of the prompt, by the stencil's name.
    #[serde(default)]
    pub versions: BTreeMap<String, String>,
    /// The worktree's commit when the attempt began.
    pub before: CommitId,
    /// The newest entry of the user's git stash when the attempt began.
    pub stash: Option<CommitId>,
    /// The attempt's result, or `None` while the attempt is open.
    pub result: Option<AttemptResult>,
}

/// The recorded result of an agent's attempt: how it ended, whether lyx accepted its outputs, and the code that it
/// left.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AttemptResult {
    #[serde(flatten)]
    pub outcome: AttemptOutcome,
    /// Whether lyx has accepted the attempt's outputs, which completes the step.
    pub accepted: bool,
    /// What lyx found wrong with the attempt, in the words that the next attempt is told.
    pub complaints: Vec<String>,
    /// The code as the attempt left it.
    pub tree: TreeId,
    /// The parent's commit that the task built on when the attempt ended.
    pub base: CommitId,
}

impl Step {
    /// Returns the last attempt at the step `open`, or `None` if no step is open or it is not an agent's.
    pub fn open_attempt(open: Option<&StepId>, weft: &impl ReadStore, scratch: &Path) -> Result<Option<Attempt>> {
        let step = open.map(|id| weft.load::<Self>(&id.path())).transpose()?.flatten();
        let Some(Self { id, action: StepAction::Agent(step), .. }) = step else { return Ok(None) };
        Ok(Some(id.attempt_in(scratch, step.attempts.len())))
    }
}

impl StepId {
    /// Makes an id of `name`, in lower case. `name` must consist of row names, fixed words and numbers, all of which
    /// are safe in a path.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self(name.as_ref().to_lowercase())
    }

    /// Makes the id of a step that is not an agent's, from its [`StepAction::name`] and its sequence number.
    pub fn numbered(name: &str, sequence: u32) -> Self {
        Self::new(format!("{name}-{sequence}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the path in the weft of the step's folder.
    pub fn folder(&self) -> String {
        format!("steps/{self}")
    }

    /// Returns the path in the weft of the step's `step.json`.
    pub fn path(&self) -> String {
        format!("{}/step.json", self.folder())
    }

    /// Returns the path in the weft of the brief from which the step's first prompt was made. The paths inside that
    /// file are relative to the hub.
    pub fn brief_path(&self) -> String {
        format!("{}/brief.json", self.folder())
    }

    /// Returns the path in the weft of the file `name` of an attempt. Attempts are numbered from 1.
    pub fn attempt_path(&self, number: usize, name: &str) -> String {
        format!("{}/{number}/{name}", self.folder())
    }

    /// Returns the attempt with this number, whose folder lies below the task's `scratch` folder.
    pub fn attempt_in(&self, scratch: &Path, number: usize) -> Attempt {
        Attempt { folder: scratch.join(self.folder()).join(number.to_string()) }
    }
}

impl fmt::Display for StepId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl AgentStep {
    /// Returns the results of the attempts that have ended, oldest first.
    pub fn results(&self) -> impl DoubleEndedIterator<Item = &AttemptResult> + Clone {
        self.attempts.iter().filter_map(|attempt| attempt.result.as_ref())
    }

    /// Returns whether an attempt was accepted, so that the step is complete.
    pub fn is_accepted(&self) -> bool {
        self.results().any(|result| result.accepted)
    }

    /// Returns the question that the last attempt has left for a person to answer, if any.
    pub fn question(&self) -> Option<&str> {
        self.attempts.last()?.result.as_ref()?.outcome.ending.question()
    }

    /// Returns how long the step has waited after each usage limit, newest first. Only the step's last attempts count,
    /// as far back as they are in `epoch` and have all met a limit.
    pub fn usage_limit_waits(&self, epoch: u32) -> Vec<Duration> {
        let mut next_began = sys::clock::now();
        let wait = |attempt: &StoredAttempt| {
            let outcome = &attempt.result.as_ref()?.outcome;
            let AttemptEnding::Limited { until, .. } = outcome.ending else { return None };
            // A fallback or `unpark` cuts a wait short.
            let over = until?.min(std::mem::replace(&mut next_began, attempt.began.at));
            Some(over.duration_since(outcome.ended).try_into().unwrap_or_default())
        };
        self.attempts.iter().rev().take_while(|attempt| attempt.epoch == epoch).map_while(wait).collect()
    }

    /// Returns how many of the step's last attempts in a row have met a refusal that lyx does not recognise.
    pub fn unrecognised_refusals(&self) -> u32 {
        let is_one = |result: &&AttemptResult| {
            matches!(result.outcome.ending, AttemptEnding::Limited { kind: LimitKind::Unrecognised, .. })
        };
        self.results().rev().take_while(is_one).count().try_into().unwrap_or(u32::MAX)
    }

    /// Returns how many tries the step has spent in `epoch`, or in all epochs if that is `None`.
    pub fn tries_spent(&self, epoch: Option<u32>) -> u32 {
        let attempts = self.attempts.iter().filter(|attempt| epoch.is_none_or(|epoch| attempt.epoch == epoch));
        attempts.filter_map(|attempt| attempt.result.as_ref()).map(|result| tries_in(&result.outcome)).sum()
    }

    /// Returns the number and the result of the last attempt that counted against the step's budget.
    pub fn last_failure(&self) -> Option<(usize, &AttemptResult)> {
        let results =
            self.attempts.iter().enumerate().filter_map(|(index, attempt)| Some((index + 1, attempt.result.as_ref()?)));
        results.rev().find(|(_, result)| result.outcome.ending.spends_budget())
    }
}

/// Returns how many of a step's tries an attempt has spent: one if its ending counts against the budget, and one for
/// each time that complaints were sent back into its session.
pub fn tries_in(outcome: &AttemptOutcome) -> u32 {
    u32::from(outcome.ending.spends_budget()) + u32::try_from(outcome.sent_back.len()).unwrap_or(0)
}

impl StepAction {
    /// Returns the word that begins the id of a step that is not an agent's. An agent step gets its id from its row.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Agent(_) => "agent",
            Self::Merge { .. } => "merge",
            Self::Landing { .. } => "landing",
            Self::Edit { .. } => "edit",
            Self::Lane { .. } => "lane",
            Self::Verb(action) => action.into(),
        }
    }
}
