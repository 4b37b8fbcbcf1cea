//! The Temporal workflow of one task. It gives the task a turn on some worker whenever the task is cued, and occupies
//! no worker in between.
//!
//! Temporal replays this code from each workflow's history. Any change to what the code does, or in what order, must be
//! guarded by `ctx.patched`.

use std::time::Duration;

use fabric::Slug;
use scheduler::fleet::{TurnOutcome, TurnRequest};
use serde::{Deserialize, Serialize};
use sys::clock::Timestamp;
use temporalio_client::WorkflowStartOptions;
use temporalio_common::Priority;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflows::select;
use temporalio_sdk::{
    ContinueAsNewOptions, MemoValue, SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult,
};

use crate::connection::{TemporalConnection, turn_queue_name};
use crate::heartbeats::long_activity_options;
use crate::turn::{TurnInput, TurnRunner};

/// The key under which a workflow's Temporal memo holds its [`TaskWorkflowMemo`].
pub(crate) const MEMO_KEY: &str = "standing";
/// The number of history events beyond which a workflow continues as a new one.
const HISTORY_LIMIT: u32 = 200;
/// How often a task whose driver has died is given another turn without a new cue.
const DRIVER_DEATH_LIMIT: u32 = 3;
/// How often workers may fail to start a task before the next failure is recorded as the task's own.
const FAILED_START_LIMIT: u32 = 4;

/// The whole state of a task's Temporal workflow: which task it runs, whether a turn is due, and how earlier turns
/// went. It is also the workflow's input, so that the workflow can continue as a new one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TaskWorkflowState {
    /// The version of this struct's stored form.
    version: u32,
    /// The fleet's name.
    fleet: String,
    slug: Slug,
    /// The heartbeat timeout of a turn, in seconds.
    silence: u32,
    /// The last cue that the workflow has accepted.
    cue: TurnRequest,
    /// Whether the task is to have another turn.
    is_due: bool,
    /// Whether the workflow has been told to pause the task and end.
    is_held: bool,
    /// The end of the usage limit at which the task has paused, if it has.
    limit: Option<Timestamp>,
    /// How often the task's driver has died since the last cue.
    deaths: u32,
    /// How often a worker has failed to start the task since the last cue.
    false_starts: u32,
}

/// The payload of the signal that tells a task's workflow either to give the task a turn or to pause it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TaskInstruction {
    /// Give the task a turn, if this cue is new to the workflow or the task was held.
    Go(TurnRequest),
    /// Pause the task after its current step, and end the workflow.
    Hold,
}

/// What a task's Temporal workflow is doing, as `lyx fleet status` reports it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TaskWorkflowPhase {
    /// A worker is running the task, or the task waits for a worker.
    Due,
    /// The task waits for a usage limit to end.
    Limited,
    /// The task has stopped, and waits for a new cue.
    Stopped,
}

/// The status that a task's workflow publishes in its Temporal memo, for `lyx fleet status` to read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TaskWorkflowMemo {
    pub phase: TaskWorkflowPhase,
    /// The last cue that the workflow has accepted.
    pub cue: TurnRequest,
}

/// The Temporal workflow, one for each task, that schedules the task's turns on workers until the task is done or held.
#[workflow]
pub(crate) struct TaskWorkflow {
    state: TaskWorkflowState,
}

impl TaskWorkflowState {
    /// Returns the state of a workflow that has had no cue yet. `silence` is the heartbeat timeout, in seconds.
    pub fn new(fleet: &str, slug: &Slug, silence: u32) -> Self {
        Self {
            version: 1,
            fleet: fleet.to_owned(),
            slug: slug.clone(),
            silence,
            cue: Default::default(),
            is_due: Default::default(),
            is_held: Default::default(),
            limit: Default::default(),
            deaths: Default::default(),
            false_starts: Default::default(),
        }
    }
}

impl TemporalConnection {
    /// Signals `instruction` to the task's workflow, which is started first unless it is running.
    pub async fn send_instruction(&self, slug: &Slug, instruction: TaskInstruction) -> sys::Result<()> {
        let start = TaskWorkflowState::new(&self.fleet, slug, self.heartbeat_timeout_seconds);
        let options = WorkflowStartOptions::new(self.fleet.clone(), self.task_workflow_id(slug)).build();
        let sent = self
            .client
            .signal_with_start_workflow(TaskWorkflow::run, start, TaskWorkflow::on_instruction, instruction, options)
            .await;
        sent.map(drop).map_err(|error| self.failure(&error))
    }
}

#[workflow_methods]
impl TaskWorkflow {
    #[init]
    fn new(_: &WorkflowContextView, state: TaskWorkflowState) -> Self {
        Self { state }
    }

    /// Runs a turn whenever one is due, and waits in between. Returns once the task is done or held.
    #[run(name = "lyx-task")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<TurnOutcome> {
        loop {
            let state = ctx.state(|it| it.state.clone());
            if state.is_held {
                return Ok(TurnOutcome::Held);
            }
            if ctx.history_length() > HISTORY_LIMIT {
                ctx.continue_as_new(state.clone(), ContinueAsNewOptions::default())?;
            }
            if !state.is_due {
                publish_phase(ctx, TaskWorkflowPhase::Stopped);
                ctx.wait_condition(|it| it.state.is_due || it.state.is_held).await?;
                continue;
            }
            ctx.state_mut(|it| it.state.is_due = false);
            publish_phase(ctx, TaskWorkflowPhase::Due);
            let turn = run_turn(ctx, &state).await?;
            ctx.state_mut(|it| it.record_turn(turn));
            match turn {
                TurnOutcome::Done => return Ok(turn),
                TurnOutcome::Held if !ctx.state(|it| it.state.is_due) => return Ok(turn),
                TurnOutcome::Limited { seconds, .. }
                | TurnOutcome::Later { seconds }
                | TurnOutcome::Unable { seconds } => {
                    if ctx.state(|it| it.state.limit.is_some()) {
                        publish_phase(ctx, TaskWorkflowPhase::Limited);
                    }
                    select! {
                        _ = ctx.timer(Duration::from_secs(seconds.into())) => {}
                        held = ctx.wait_condition(|it: &Self| it.state.is_held) => held?,
                    }
                }
                _ => {}
            }
        }
    }

    /// Handles the signal that carries an instruction. A cue that is accepted resets the counts of failures.
    #[signal(name = "hear")]
    pub(crate) fn on_instruction(&mut self, _: &mut SyncWorkflowContext<Self>, instruction: TaskInstruction) {
        let state = &mut self.state;
        match instruction {
            TaskInstruction::Hold => state.is_held = true,
            TaskInstruction::Go(cue) if state.is_held || cue.is_news_after(&state.cue) => {
                *state = TaskWorkflowState {
                    cue,
                    is_due: true,
                    ..TaskWorkflowState::new(&state.fleet, &state.slug, state.silence)
                };
            }
            TaskInstruction::Go(_) => {}
        }
    }
}

impl TaskWorkflow {
    /// Updates the counts and the usage limit from how a turn has ended, and decides whether another turn is due.
    fn record_turn(&mut self, turn: TurnOutcome) {
        let state = &mut self.state;
        state.deaths += u32::from(turn == TurnOutcome::Died);
        state.false_starts += u32::from(matches!(turn, TurnOutcome::Unable { .. }));
        state.limit = match turn {
            // After a new cue the task is tried despite the limit, since it may have been given another model.
            _ if state.is_due => None,
            TurnOutcome::Limited { until, .. } => Some(until),
            TurnOutcome::Later { .. } => state.limit,
            _ => None,
        };
        state.is_due |= match turn {
            TurnOutcome::Done | TurnOutcome::Held | TurnOutcome::Stopped => false,
            TurnOutcome::Died => state.deaths <= DRIVER_DEATH_LIMIT,
            TurnOutcome::Limited { .. }
            | TurnOutcome::Later { .. }
            | TurnOutcome::Unable { .. }
            | TurnOutcome::HandedBack => true,
        };
    }
}

/// Schedules one turn on a worker that has the labels which the task needs, and returns how the turn ended. The turn is
/// cancelled if the task is held meanwhile, or comes to need other labels.
async fn run_turn(ctx: &mut WorkflowContext<TaskWorkflow>, state: &TaskWorkflowState) -> WorkflowResult<TurnOutcome> {
    let mut options = long_activity_options(state.silence);
    let cancellation = ctx.cancellation_token().child_token();
    options.task_queue = Some(turn_queue_name(&state.fleet, &state.cue.needs));
    options.priority = Some(Priority::builder().priority_key(state.cue.rank).build());
    options.cancellation_token = Some(cancellation.clone());
    let input = TurnInput {
        slug: state.slug.clone(),
        limit: state.limit,
        is_last_try: state.false_starts >= FAILED_START_LIMIT,
    };
    let mut turn = std::pin::pin!(ctx.execute_activity(TurnRunner::turn, input, options));
    select! {
        ended = turn => return Ok(ended.unwrap_or(TurnOutcome::Later { seconds: state.silence })),
        _ = ctx.wait_condition(|it: &TaskWorkflow| {
            it.state.is_held || it.state.cue.needs != state.cue.needs
        }) => cancellation.cancel(),
    }
    let ended = turn.await.unwrap_or(TurnOutcome::HandedBack);
    // Cancelling the workflow through Temporal holds the task too.
    ctx.state_mut(|it| it.state.is_held |= ctx.cancellation_token().is_cancelled());
    Ok(ended)
}

/// Writes `phase` and the current cue to the workflow's memo.
fn publish_phase(ctx: &WorkflowContext<TaskWorkflow>, phase: TaskWorkflowPhase) {
    let memo = TaskWorkflowMemo { phase, cue: ctx.state(|it| it.state.cue.clone()) };
    // The memo only serves to show the task's status, so a failure to write it is ignored.
    let _ = ctx.upsert_memo([(MEMO_KEY, Some(MemoValue::new(memo)))]);
}
