//! `steps/<id>/step.json`: what was done, in enough detail to read it and to do it again.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use evidence::RunPosition;
use git::{CommitId, ReadStore, TreeId};
use serde::{Deserialize, Serialize};
use shed::RowName;
use shuttle::{Attempt, AttemptEnding, AttemptOutcome, ExpectedOutputs, ModelSpec, Role, TaskDocument};
use sys::Result;
use sys::stored::Stored;

use crate::Verb;

/// Made from a row's saved state alone, so that a resumed run arrives at the same one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepId(String);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub id: StepId,
    pub row: RowName,
    pub began: RunPosition,
    #[serde(flatten)]
    pub action: Action,
}

impl Stored for Step {
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Action {
    Agent(AgentStep),
    /// Merging the parent's commit into the task's.
    Merge {
        parent: CommitId,
        before: CommitId,
    },
    /// Moving the parent from `old` to `new`, or for a handoff the task's branch. `new` was made of the task's commit `source`.
    Landing {
        old: CommitId,
        new: CommitId,
        source: CommitId,
        tree: TreeId,
        moves_parent: bool,
        /// Whether `new` is for a pull request.
        #[serde(default)]
        proposes: bool,
    },
    /// What a person changed while the task was stopped.
    Edit {
        before: CommitId,
        tree: TreeId,
        base: CommitId,
        documents: Vec<TaskDocument>,
    },
    /// What has become of the batch that begins with `card`, in a task that runs in lanes.
    Lane {
        card: u32,
        #[serde(flatten)]
        event: LaneEvent,
    },
    /// A person's verb, with what it needs to be done again.
    Verb(Verb),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum LaneEvent {
    Take {
        lane: u32,
    },
    Join,
    /// It has changed these paths without having seen what the task has made of them, and is not joined.
    Collision {
        paths: Vec<String>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentStep {
    pub role: Role,
    pub round: u32,
    pub cards: Vec<u32>,
    pub may_edit: bool,
    /// For the commit of what the agent leaves uncommitted.
    pub message: String,
    /// What a judge was shown, so that its verdict belongs to that content; or what a mender started from.
    pub subject: String,
    /// Whether a faulty document is passed on, to a validator, when the attempts are spent.
    pub is_validated_later: bool,
    pub expectation: ExpectedOutputs,
    pub attempts: Vec<AttemptRecord>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AttemptRecord {
    pub began: RunPosition,
    /// Only attempts since the last `loom retry` count against the budget.
    pub epoch: u32,
    #[serde(flatten)]
    pub spec: ModelSpec,
    /// A hash of the stencils that made its prompt.
    pub stencils: String,
    /// The version of each of those, by its name.
    #[serde(default)]
    pub versions: BTreeMap<String, String>,
    pub before: CommitId,
    /// The newest entry of the user's stash as it began.
    pub stash: Option<CommitId>,
    /// `None` while it is in flight.
    pub result: Option<AttemptResult>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AttemptResult {
    #[serde(flatten)]
    pub outcome: AttemptOutcome,
    pub accepted: bool,
    pub complaints: Vec<String>,
    /// The code as the attempt left it.
    pub tree: TreeId,
    /// The parent's commit that the task had taken in by then.
    pub base: CommitId,
}

impl Step {
    /// The scratch folder of the last attempt at the step `open`, if that is an agent's.
    pub fn open_attempt(open: Option<&StepId>, weft: &impl ReadStore, scratch: &Path) -> Result<Option<Attempt>> {
        let step = open.map(|id| weft.load::<Self>(&id.path())).transpose()?.flatten();
        let Some(Self { id, action: Action::Agent(step), .. }) = step else { return Ok(None) };
        Ok(Some(id.attempt_in(scratch, step.attempts.len())))
    }
}

impl StepId {
    /// `name` is made of row names, fixed words and numbers, all of which are safe in a path.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self(name.as_ref().to_lowercase())
    }

    /// The id of a step that is no agent's: its [`Action::name`], and its number in the record.
    pub fn numbered(name: &str, sequence: u32) -> Self {
        Self::new(format!("{name}-{sequence}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn folder(&self) -> String {
        format!("steps/{self}")
    }

    pub fn path(&self) -> String {
        format!("{}/step.json", self.folder())
    }

    /// The facts from which its first prompt was made, with paths that start at the hub.
    pub fn brief_path(&self) -> String {
        format!("{}/brief.json", self.folder())
    }

    /// The path in the weft of one of an attempt's files.
    pub fn attempt_path(&self, number: usize, name: &str) -> String {
        format!("{}/{number}/{name}", self.folder())
    }

    /// The scratch folder of an attempt.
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
    pub fn results(&self) -> impl DoubleEndedIterator<Item = &AttemptResult> + Clone {
        self.attempts.iter().filter_map(|attempt| attempt.result.as_ref())
    }

    pub fn is_accepted(&self) -> bool {
        self.results().any(|result| result.accepted)
    }

    /// What its last attempt has left for a person to answer.
    pub fn question(&self) -> Option<&str> {
        self.attempts.last()?.result.as_ref()?.outcome.ending.question()
    }

    /// How long it has waited after each of the limits that its last attempts in `epoch` have met.
    pub fn waits(&self, epoch: u32) -> Vec<Duration> {
        let mut next_began = sys::clock::now();
        let wait = |attempt: &AttemptRecord| {
            let outcome = &attempt.result.as_ref()?.outcome;
            let AttemptEnding::Limited { until, .. } = outcome.ending else { return None };
            // A fallback or `unpark` cuts a wait short.
            let over = until?.min(std::mem::replace(&mut next_began, attempt.began.at));
            Some(over.duration_since(outcome.ended).try_into().unwrap_or_default())
        };
        self.attempts.iter().rev().take_while(|attempt| attempt.epoch == epoch).map_while(wait).collect()
    }

    /// The tries spent in `epoch`, or in all of them.
    pub fn spent(&self, epoch: Option<u32>) -> u32 {
        let attempts = self.attempts.iter().filter(|attempt| epoch.is_none_or(|epoch| attempt.epoch == epoch));
        attempts.filter_map(|attempt| attempt.result.as_ref()).map(|result| tries_in(&result.outcome)).sum()
    }

    /// The last attempt that was the agent's own failure, with its number.
    pub fn last_failure(&self) -> Option<(usize, &AttemptResult)> {
        let results =
            self.attempts.iter().enumerate().filter_map(|(index, attempt)| Some((index + 1, attempt.result.as_ref()?)));
        results.rev().find(|(_, result)| result.outcome.ending.spends_budget())
    }
}

pub fn tries_in(outcome: &AttemptOutcome) -> u32 {
    u32::from(outcome.ending.spends_budget()) + u32::try_from(outcome.sent_back.len()).unwrap_or(0)
}

impl Action {
    /// The word that begins the id of a step that is no agent's. An agent step gets its id from its row.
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
