//! A person's side of the fleet: giving it orders, and seeing how it stands.

use std::collections::BTreeSet;

use fabric::Slug;
use scheduler::fleet::{Enlisted, Member, Roster};
use serde::Serialize;
use shuttle::Dollars;
use status::{Item, Stage, TaskState};
use sys::{Machine, Result, clock};
use task::{Flags, Orders};
use temporalio_client::{WorkflowExecutionDescription, WorkflowStartOptions};
use tokio::runtime::Runtime;

use crate::lookout::BoardFlow;
use crate::server::{Server, runtime};
use crate::task::{MEMO, Phase, Standing, Word};

pub struct Bridge {
    member: Member,
    server: Server,
    threads: Runtime,
}

#[derive(Debug, Serialize)]
pub struct Overview {
    pub fleet: String,
    /// Whether a drain is on.
    pub is_running: bool,
    /// The worker that watches the board. While there is none, no task is started.
    pub lookout: Option<String>,
    pub stopped: Option<String>,
    pub cost: Dollars,
    pub tasks: Vec<Placed>,
}

#[derive(Debug, Serialize)]
pub struct Placed {
    #[serde(flatten)]
    pub item: Item,
    /// Of its workflow, if that is running.
    pub phase: Option<Phase>,
    pub needs: BTreeSet<String>,
    /// Whether the fleet has something to do for it, now or at a known time.
    #[serde(skip)]
    pub is_active: bool,
}

impl Bridge {
    pub fn connect(member: Member) -> Result<Self> {
        let threads = runtime()?;
        let server = threads.block_on(Server::connect(&member, &format!("lyx@{}", Machine::host_name())))?;
        Ok(Self { member, server, threads })
    }

    /// Begins a drain with `new`. One that is on goes on, with whatever of those is set.
    pub fn launch(&self, new: Orders) -> Result<()> {
        let Self { member, server, threads } = self;
        let is_on = threads.block_on(server.describe(server.board_id()))?.is_some();
        let branch = member.hub.warp().current_branch()?.map(|it| it.to_string());
        member.order("Run the fleet", |old| {
            let goes_on = is_on && old.stopped.is_none();
            // Flags that a stopped drain has left hold for the next, as they do for the tasks of `board run`.
            let kept = if goes_on || old.stopped.is_some() { old.flags.clone() } else { Flags::default() };
            *old = Orders {
                flags: new.flags.over(kept).over(Flags { base: branch, ..Flags::default() }),
                since: if goes_on { old.since } else { clock::now() },
                round: old.round.wrapping_add(1),
                stop_at: new.stop_at.or(old.stop_at.filter(|_| goes_on)),
                spend: new.spend.or(old.spend.filter(|_| goes_on)),
                watches: new.watches || (goes_on && old.watches),
                ..Orders::default()
            };
        })?;
        let options = WorkflowStartOptions::new(server.fleet.clone(), server.board_id()).build();
        let start =
            server.client.signal_with_start_workflow(BoardFlow::run, server.silence, BoardFlow::wake, (), options);
        threads.block_on(start).map(drop).map_err(|error| server.failure(&error))
    }

    /// Keeps these tasks, or with none the whole fleet, from running until the next `launch`. Those at work pause after
    /// their steps, or `at_once`. Gives the ones that had a workflow.
    pub fn hold(&self, slugs: &[Slug], at_once: bool) -> Result<Vec<Slug>> {
        let Self { member, server, threads } = self;
        member.catch_up()?;
        slugs.iter().try_for_each(|slug| Item::read(&member.hub, slug).map(drop))?;
        let why = if at_once { "the fleet was cancelled" } else { "the fleet was paused" };
        let orders = member.order("Hold the fleet", |orders| match slugs {
            [] => orders.stopped = Some(why.to_owned()),
            _ => orders.held.extend(slugs.iter().cloned()),
        })?;
        let mut held = Vec::new();
        for Enlisted { item: Item { slug, .. }, .. } in
            member.roster()?.tasks.into_iter().filter(|it| !it.item.is_done())
        {
            let is_meant = orders.holds(&slug) && (slugs.is_empty() || slugs.contains(&slug));
            if is_meant && threads.block_on(server.describe(server.task_id(&slug)))?.is_some() {
                match at_once {
                    true => threads.block_on(server.terminate(server.task_id(&slug)))?,
                    false => threads.block_on(server.tell(&slug, Word::Hold))?,
                }
                held.push(slug);
            }
        }
        Ok(held)
    }

    pub fn overview(&self) -> Result<Overview> {
        let Self { member, server, threads } = self;
        // The workflows first: one that is seen to have stopped has pushed its task before.
        let board = threads.block_on(server.describe(server.board_id()))?;
        let open = member.roster()?.tasks.into_iter().filter(|it| it.cue.is_some()).map(|it| it.item.slug);
        let flows = open
            .map(|slug| Ok((threads.block_on(server.describe(server.task_id(&slug)))?, slug)))
            .collect::<Result<Vec<_>>>()?;
        member.catch_up()?;
        let Roster { orders, tasks } = member.roster()?;
        let place = |task: Enlisted| {
            let flow = flows.iter().find(|(_, slug)| *slug == task.item.slug).and_then(|(flow, _)| flow.as_ref());
            let is_wanted = board.is_some() && !orders.holds(&task.item.slug);
            Placed::of(task, flow, is_wanted)
        };
        Ok(Overview {
            fleet: server.fleet.clone(),
            is_running: board.is_some() && orders.stopped.is_none(),
            lookout: board.as_ref().and_then(worker_of),
            cost: member.cost(&orders)?,
            tasks: tasks.into_iter().map(place).collect(),
            stopped: orders.stopped,
        })
    }
}

impl Placed {
    /// `is_wanted` says that the lookout will cue it.
    fn of(Enlisted { mut item, cue }: Enlisted, flow: Option<&WorkflowExecutionDescription>, is_wanted: bool) -> Self {
        let standing = flow.filter(|_| cue.is_some()).and_then(|it| it.memo().get::<Standing>(MEMO).ok()?);
        let phase = flow.filter(|_| cue.is_some()).map(|_| standing.as_ref().map_or(Phase::Due, |it| it.phase));
        let is_cued = cue.as_ref().is_some_and(|cue| is_wanted && standing.is_none_or(|it| cue.is_news_after(&it.cue)));
        let needs = cue.map(|it| it.needs).unwrap_or_default();
        let is_running = item.status == Stage::Run(TaskState::Running);
        item.worker = item.worker.or(flow.filter(|_| phase.is_some()).and_then(worker_of));
        let why = match phase {
            Some(Phase::Limited) => Some("it waits out a usage limit".to_owned()),
            Some(Phase::Due) if let Some(name) = &item.worker => Some(format!("on the worker {name}")),
            Some(Phase::Due) if needs.is_empty() => Some("it waits for a worker".to_owned()),
            Some(Phase::Due) => Some(format!("it waits for a worker with {}", sys::text::list_first_few(&needs))),
            _ => None,
        };
        let is_active = is_cued || why.is_some() || is_running;
        if why.is_some() {
            item.reason = why;
            item.hints = Vec::new();
            item.needs_a_person = false;
        }
        item.hints.iter_mut().for_each(|hint| *hint = for_a_fleet(hint, &item.slug));
        item.hints.retain(|hint| !hint.is_empty());
        Self { item, phase, needs, is_active }
    }
}

/// The task is on a worker: it must be brought here to be read, and the fleet runs it.
fn for_a_fleet(hint: &str, slug: &Slug) -> String {
    let run = format!("lyx run --task {slug}");
    let diff = format!("lyx loom diff --task {slug}");
    let hint = hint.replace(&diff, &format!("lyx fabric pull --task {slug} && {diff}"));
    match hint.strip_suffix(&run) {
        Some("then: ") => String::new(),
        Some("") => "lyx fleet run".to_owned(),
        _ => hint.strip_suffix(&format!(" && {run}")).unwrap_or(&hint).to_owned(),
    }
}

fn worker_of(flow: &WorkflowExecutionDescription) -> Option<String> {
    use temporalio_common::protos::temporal::api::enums::v1::PendingActivityState::Scheduled;
    let started = flow.raw().pending_activities.iter().find(|it| it.state() != Scheduled)?;
    Some(started.last_worker_identity.clone()).filter(|name| !name.is_empty())
}
