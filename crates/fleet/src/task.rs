//! The workflow of one task: a turn on some worker whenever it is cued, and no worker in between.
//!
//! Temporal replays this code from each workflow's history. A change of what it does, or in what order, must stand
//! behind `ctx.patched`.

use std::time::Duration;

use fabric::Slug;
use scheduler::fleet::{Cue, Turn};
use serde::{Deserialize, Serialize};
use sys::clock::Timestamp;
use temporalio_client::WorkflowStartOptions;
use temporalio_common::Priority;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflows::select;
use temporalio_sdk::{
    ContinueAsNewOptions, MemoValue, SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult,
};

use crate::heartbeats::lasting;
use crate::server::{Server, queue_of};
use crate::turn::{Errand, Turns};

/// The key of the memo that has a [`Standing`].
pub(crate) const MEMO: &str = "standing";
/// With more events, a workflow goes on as a new one.
const HISTORY_LIMIT: u32 = 200;
/// How often its driver may die.
const DEATH_LIMIT: u32 = 3;
/// How often workers may fail to start it, before the next failure is shown as the task's.
const FALSE_START_LIMIT: u32 = 4;

/// All that a workflow knows. It is its input too, so that it can go on as a new one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Assignment {
    version: u32,
    fleet: String,
    slug: Slug,
    silence: u32,
    cue: Cue,
    is_due: bool,
    is_held: bool,
    limit: Option<Timestamp>,
    deaths: u32,
    false_starts: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Word {
    Go(Cue),
    /// Pause after the current step, and end.
    Hold,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    /// A worker has it, or it waits for one.
    Due,
    /// It waits out a usage limit.
    Limited,
    /// It waits for a cue.
    Stopped,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub phase: Phase,
    pub cue: Cue,
}

#[workflow]
pub(crate) struct TaskFlow {
    known: Assignment,
}

impl Assignment {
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

impl Server {
    /// Starts the task's workflow, unless it is running.
    pub async fn tell(&self, slug: &Slug, word: Word) -> sys::Result<()> {
        let start = Assignment::new(&self.fleet, slug, self.silence);
        let options = WorkflowStartOptions::new(self.fleet.clone(), self.task_id(slug)).build();
        let told = self.client.signal_with_start_workflow(TaskFlow::run, start, TaskFlow::hear, word, options).await;
        told.map(drop).map_err(|error| self.failure(&error))
    }
}

#[workflow_methods]
impl TaskFlow {
    #[init]
    fn new(_: &WorkflowContextView, known: Assignment) -> Self {
        Self { known }
    }

    #[run(name = "lyx-task")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>) -> WorkflowResult<Turn> {
        loop {
            let known = ctx.state(|it| it.known.clone());
            if known.is_held {
                return Ok(Turn::Held);
            }
            if ctx.history_length() > HISTORY_LIMIT {
                ctx.continue_as_new(known.clone(), ContinueAsNewOptions::default())?;
            }
            if !known.is_due {
                show(ctx, Phase::Stopped);
                ctx.wait_condition(|it| it.known.is_due || it.known.is_held).await?;
                continue;
            }
            ctx.state_mut(|it| it.known.is_due = false);
            show(ctx, Phase::Due);
            let turn = take_turn(ctx, &known).await?;
            ctx.state_mut(|it| it.note(turn));
            match turn {
                Turn::Done => return Ok(turn),
                Turn::Held if !ctx.state(|it| it.known.is_due) => return Ok(turn),
                Turn::Limited { seconds, .. } | Turn::Later { seconds } | Turn::Unable { seconds } => {
                    if ctx.state(|it| it.known.limit.is_some()) {
                        show(ctx, Phase::Limited);
                    }
                    select! {
                        _ = ctx.timer(Duration::from_secs(seconds.into())) => {}
                        held = ctx.wait_condition(|it: &Self| it.known.is_held) => held?,
                    }
                }
                _ => {}
            }
        }
    }

    #[signal]
    pub(crate) fn hear(&mut self, _: &mut SyncWorkflowContext<Self>, word: Word) {
        let known = &mut self.known;
        match word {
            Word::Hold => known.is_held = true,
            Word::Go(cue) if known.is_held || cue.is_news_after(&known.cue) => {
                *known = Assignment { cue, is_due: true, ..Assignment::new(&known.fleet, &known.slug, known.silence) };
            }
            Word::Go(_) => {}
        }
    }
}

impl TaskFlow {
    fn note(&mut self, turn: Turn) {
        let known = &mut self.known;
        known.deaths += u32::from(turn == Turn::Died);
        known.false_starts += u32::from(matches!(turn, Turn::Unable { .. }));
        known.limit = match turn {
            // After a cue it is tried, since it may have another model now.
            _ if known.is_due => None,
            Turn::Limited { until, .. } => Some(until),
            Turn::Later { .. } => known.limit,
            _ => None,
        };
        known.is_due |= match turn {
            Turn::Done | Turn::Held | Turn::Stopped => false,
            Turn::Died => known.deaths <= DEATH_LIMIT,
            Turn::Limited { .. } | Turn::Later { .. } | Turn::Unable { .. } | Turn::HandedBack => true,
        };
    }
}

/// It is called off if the task is held, or comes to need other labels.
async fn take_turn(ctx: &mut WorkflowContext<TaskFlow>, known: &Assignment) -> WorkflowResult<Turn> {
    let mut options = lasting(known.silence);
    let call_off = ctx.cancellation_token().child_token();
    options.task_queue = Some(queue_of(&known.fleet, &known.cue.needs));
    options.priority = Some(Priority::builder().priority_key(known.cue.rank).build());
    options.cancellation_token = Some(call_off.clone());
    let errand =
        Errand { slug: known.slug.clone(), limit: known.limit, is_last_try: known.false_starts >= FALSE_START_LIMIT };
    let mut turn = std::pin::pin!(ctx.execute_activity(Turns::turn, errand, options));
    select! {
        ended = turn => return Ok(ended.unwrap_or(Turn::Later { seconds: known.silence })),
        _ = ctx.wait_condition(|it: &TaskFlow| it.known.is_held || it.known.cue.needs != known.cue.needs) => call_off.cancel(),
    }
    let ended = turn.await.unwrap_or(Turn::HandedBack);
    // Temporal's own cancellation holds it too.
    ctx.state_mut(|it| it.known.is_held |= ctx.cancellation_token().is_cancelled());
    Ok(ended)
}

fn show(ctx: &WorkflowContext<TaskFlow>, phase: Phase) {
    let standing = Standing { phase, cue: ctx.state(|it| it.known.cue.clone()) };
    // It is only for people to see.
    let _ = ctx.upsert_memo([(MEMO, Some(MemoValue::new(standing)))]);
}
