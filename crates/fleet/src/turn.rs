//! The Temporal activity in which a worker takes one turn at a task: it runs the task until that is done or stops.

use std::sync::Arc;
use std::time::Duration;

use fabric::Slug;
use scheduler::fleet::{FleetMember, TurnOutcome, WorkerTurn};
use serde::{Deserialize, Serialize};
use sys::Interrupt;
use sys::clock::Timestamp;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::connection::{TemporalConnection, run_blocking};
use crate::heartbeats::with_heartbeats;

/// The time between two checks of whether a turn is to pause.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The input of the Temporal activity that runs a task on a worker: which task to run, and what its workflow knows of
/// the earlier turns.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TurnInput {
    pub slug: Slug,
    /// The end of the usage limit at which the task has paused, if it has.
    pub limit: Option<Timestamp>,
    /// Whether the task is to be shown as failed if it cannot be started in this turn.
    pub is_last_try: bool,
}

/// The Temporal activity that runs tasks on a worker, with the state that all of that worker's turns share.
#[derive(Clone)]
pub(crate) struct TurnRunner {
    /// The worker's hub.
    pub member: FleetMember,
    pub temporal: TemporalConnection,
    /// One permit for each task that the worker may run at once. The worker polls a queue for each set of labels, and
    /// all the queues share these permits.
    pub job_slots: Arc<Semaphore>,
    /// Asks for a pause when the worker is shutting down.
    pub shutdown: Interrupt,
}

#[activities]
impl TurnRunner {
    /// Takes one turn at a task, and returns how it ended. If every job slot is taken, the turn is put off.
    ///
    /// If the worker shuts down or the activity is cancelled, the task pauses after its current step.
    #[activity(name = "lyx-turn")]
    pub(crate) async fn turn(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: TurnInput,
    ) -> Result<TurnOutcome, ActivityError> {
        let Ok(_job_slot) = self.job_slots.try_acquire() else {
            return Ok(TurnOutcome::Later { seconds: self.member.poll_interval_in_seconds().saturating_mul(2) });
        };
        let TurnInput { slug, limit, is_last_try } = input;
        let interrupt = Interrupt::default();
        log::warn!("{slug}: taken");
        let member = self.member.clone();
        let its_slug = slug.clone();
        let its_interrupt = interrupt.clone();
        let work = run_blocking(move || {
            Ok(WorkerTurn {
                member: &member,
                slug: &its_slug,
                limit_end: limit,
                is_last_try,
                interrupt: &its_interrupt,
            }
            .run())
        });
        let relay_stop_requests = async {
            while !self.shutdown.wants_pause() && !ctx.is_cancelled() {
                sleep(POLL_INTERVAL).await;
            }
            interrupt.pause();
            // Once the task's workflow has ended, as after `fleet cancel`, nobody waits for the current step, so the
            // agents are stopped at once.
            while !self.temporal.describe(self.temporal.task_workflow_id(&slug)).await.is_ok_and(|it| it.is_none()) {
                sleep(Duration::from_secs(1)).await;
            }
            interrupt.stop();
            std::future::pending().await
        };
        let turn = with_heartbeats(&ctx, async {
            tokio::select! { turn = work => turn, never = relay_stop_requests => never }
        })
        .await;
        let turn = turn.unwrap_or(TurnOutcome::Died);
        log::warn!("{slug}: {turn}");
        Ok(turn)
    }
}
