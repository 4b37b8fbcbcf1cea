//! The workflow of the board. Its one activity watches the weft's remote from some worker, and cues each task that can
//! go on. So a drain needs nobody's laptop, and an approval needs only git.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fabric::Slug;
use scheduler::fleet::{Enlisted, Member, Roster};
use serde::{Deserialize, Serialize};
use status::Stage;
use sys::{Interrupt, Result};
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{ContinueAsNewOptions, SyncWorkflowContext, WorkflowContext, WorkflowResult};

use crate::heartbeats::{lasting, with_heartbeats};
use crate::server::{Server, aside};
use crate::task::Word;

#[workflow]
#[derive(Default)]
pub(crate) struct BoardFlow {
    /// Whether there are orders that the lookout may have missed.
    has_news: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Watch {
    /// Every task is done, or the fleet is stopped.
    Over,
    HandedBack,
}

pub(crate) struct Lookout {
    pub member: Member,
    pub server: Server,
    pub leaving: Interrupt,
}

#[workflow_methods]
impl BoardFlow {
    #[run(name = "lyx-board")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, silence: u32) -> WorkflowResult<()> {
        ctx.state_mut(|it| it.has_news = false);
        let watch = ctx.execute_activity(Lookout::watch, (), lasting(silence)).await?;
        if watch == Watch::HandedBack || ctx.state(|it| it.has_news) {
            ctx.continue_as_new(silence, ContinueAsNewOptions::default())?;
        }
        Ok(())
    }

    #[signal]
    pub(crate) fn wake(&mut self, _: &mut SyncWorkflowContext<Self>, _input: ()) {
        self.has_news = true;
    }
}

#[activities]
impl Lookout {
    #[activity(name = "lyx-lookout")]
    pub(crate) async fn watch(self: Arc<Self>, ctx: ActivityContext, _input: ()) -> Result<Watch, ActivityError> {
        let watch = async {
            let mut told = BTreeMap::new();
            let mut trouble = None;
            while !self.leaving.wants_pause() && !ctx.is_cancelled() {
                let looked = self.look(&mut told).await;
                match &looked {
                    Ok(true) => return Watch::Over,
                    Err(error) if trouble.as_ref() != Some(error) => log::warn!("the lookout waits: {error}"),
                    _ => {}
                }
                trouble = looked.err();
                self.rest().await;
            }
            Watch::HandedBack
        };
        Ok(with_heartbeats(&ctx, watch).await)
    }
}

impl Lookout {
    /// Says whether its watch is over. `told` has the last word to each task, to spare the server.
    async fn look(&self, told: &mut BTreeMap<Slug, Word>) -> Result<bool> {
        let member = self.member.clone();
        let Roster { orders, tasks } = aside(move || roster_within_bounds(&member)).await?;
        for Enlisted { item, cue } in &tasks {
            let word = match (cue, told.get(&item.slug)) {
                // It has been given another task to wait for, or has been abandoned.
                (None, Some(Word::Go(_))) if matches!(item.status, Stage::Held | Stage::Abandoned) => Word::Hold,
                (None, _) => {
                    told.remove(&item.slug);
                    continue;
                }
                (_, Some(Word::Hold)) if orders.holds(&item.slug) => continue,
                _ if orders.holds(&item.slug) => Word::Hold,
                (Some(cue), Some(Word::Go(last))) if !cue.is_news_after(last) => continue,
                (Some(cue), _) => Word::Go(cue.clone()),
            };
            if word != Word::Hold || self.server.describe(self.server.task_id(&item.slug)).await?.is_some() {
                self.server.tell(&item.slug, word.clone()).await?;
            }
            told.insert(item.slug.clone(), word);
        }
        for slug in Vec::from_iter(told.keys().filter(|slug| tasks.iter().all(|it| it.item.slug != **slug)).cloned()) {
            self.server.tell(&slug, Word::Hold).await?;
            told.remove(&slug);
        }
        let is_drained = tasks.iter().all(|it| it.item.is_done() || it.item.status == Stage::Abandoned);
        Ok(orders.stopped.is_some() || (is_drained && !orders.watches))
    }

    async fn rest(&self) {
        let until = tokio::time::Instant::now() + self.member.interval();
        while tokio::time::Instant::now() < until && !self.leaving.wants_pause() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

/// Stops the fleet if its time or its money is spent.
fn roster_within_bounds(member: &Member) -> Result<Roster> {
    member.catch_up()?;
    let mut roster = member.roster()?;
    if let Some(why) = roster.orders.bound_reached(member.cost(&roster.orders)?) {
        roster.orders = member.order("Stop the fleet", |orders| orders.stopped = Some(why))?;
    }
    member.note_landings(&roster).map(|()| roster)
}
