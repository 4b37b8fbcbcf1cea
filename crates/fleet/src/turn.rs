//! The activity in which a worker takes one turn at a task.

use std::sync::Arc;
use std::time::Duration;

use fabric::Slug;
use scheduler::fleet::{Member, Shift, Turn};
use serde::{Deserialize, Serialize};
use sys::Interrupt;
use sys::clock::Timestamp;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::heartbeats::with_heartbeats;
use crate::server::{Server, aside};

/// How often a turn looks whether it is to pause.
const TICK: Duration = Duration::from_millis(100);

/// The input of a turn: the task to run, and what its workflow knows of the earlier turns.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Errand {
    pub slug: Slug,
    pub limit: Option<Timestamp>,
    pub is_last_try: bool,
}

/// The state that all turns on one worker share.
#[derive(Clone)]
pub(crate) struct Turns {
    pub member: Member,
    pub server: Server,
    /// One for each job. A worker polls a queue for each set of labels, and they share these.
    pub places: Arc<Semaphore>,
    pub leaving: Interrupt,
}

#[activities]
impl Turns {
    #[activity(name = "lyx-turn")]
    pub(crate) async fn turn(self: Arc<Self>, ctx: ActivityContext, errand: Errand) -> Result<Turn, ActivityError> {
        let Ok(_place) = self.places.try_acquire() else {
            return Ok(Turn::Later { seconds: self.member.interval_in_seconds().saturating_mul(2) });
        };
        let Errand { slug, limit, is_last_try } = errand;
        let interrupt = Interrupt::default();
        log::warn!("{slug}: taken");
        let member = self.member.clone();
        let its_slug = slug.clone();
        let its_interrupt = interrupt.clone();
        let work = aside(move || {
            Ok(Shift { member: &member, slug: &its_slug, limit, is_last_try, interrupt: &its_interrupt }.work())
        });
        let heed = async {
            while !self.leaving.wants_pause() && !ctx.is_cancelled() {
                sleep(TICK).await;
            }
            interrupt.pause();
            // Once its workflow is gone, nobody waits for the step.
            while !self.server.describe(self.server.task_id(&slug)).await.is_ok_and(|it| it.is_none()) {
                sleep(Duration::from_secs(1)).await;
            }
            interrupt.stop();
            std::future::pending().await
        };
        let turn = with_heartbeats(&ctx, async {
            tokio::select! { turn = work => turn, never = heed => never }
        })
        .await;
        let turn = turn.unwrap_or(Turn::Died);
        log::warn!("{slug}: {turn}");
        Ok(turn)
    }
}
