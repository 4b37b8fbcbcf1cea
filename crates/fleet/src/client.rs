//! The user's side of the fleet: starting a drain, holding tasks, and reading the fleet's status.

use std::collections::BTreeSet;

use fabric::Slug;
use scheduler::fleet::{FleetMember, FleetTaskList, ScheduledTask};
use serde::Serialize;
use shuttle::Dollars;
use status::{ListedTask, ListedTaskState, TaskState};
use sys::{Machine, Result, clock};
use task::{FleetOrders, TaskFlags};
use temporalio_client::{WorkflowExecutionDescription, WorkflowStartOptions};
use tokio::runtime::Runtime;

use crate::board_workflow::BoardWorkflow;
use crate::connection::{TemporalConnection, new_tokio_runtime};
use crate::task_workflow::{MEMO_KEY, TaskInstruction, TaskWorkflowMemo, TaskWorkflowPhase};

/// A user's connection to a fleet, through which `lyx fleet` starts a drain, pauses or cancels tasks, and reads their
/// status. Its methods block.
pub struct FleetClient {
    /// The user's hub, through which the fleet's orders and the tasks' wefts are read and written.
    member: FleetMember,
    temporal: TemporalConnection,
    tokio_runtime: Runtime,
}

/// The status of a fleet and of each of its tasks, as `lyx fleet status` shows it.
#[derive(Debug, Serialize)]
pub struct FleetOverview {
    /// The fleet's name.
    pub fleet: String,
    /// Whether a drain is under way and has not been stopped.
    pub is_running: bool,
    /// The name of the worker that watches the board. While there is none, no task is started.
    pub lookout: Option<String>,
    /// Why the fleet was stopped, if it was.
    pub stopped: Option<String>,
    /// What all workers have spent since the drain began.
    pub cost: Dollars,
    /// The board's tasks, in the order in which they are to be taken.
    pub tasks: Vec<FleetTask>,
}

/// A task in a fleet's overview: its line in the task list, with the phase of its workflow and the worker labels that
/// it needs.
#[derive(Debug, Serialize)]
pub struct FleetTask {
    /// The task as the task list shows it, with its worker, reason and hints adapted to the fleet.
    #[serde(flatten)]
    pub item: ListedTask,
    /// The phase of the task's workflow. `None` if that is not running, or if the task cannot have a turn.
    pub phase: Option<TaskWorkflowPhase>,
    /// The labels that a worker must have to take the task.
    pub needs: BTreeSet<String>,
    /// Whether the fleet has something to do for the task, now or at a known time.
    #[serde(skip)]
    pub is_active: bool,
}

impl FleetClient {
    /// Connects to the Temporal server of the fleet that the hub `member` belongs to.
    pub fn connect(member: FleetMember) -> Result<Self> {
        let tokio_runtime = new_tokio_runtime()?;
        let temporal =
            tokio_runtime.block_on(TemporalConnection::connect(&member, &format!("lyx@{}", Machine::host_name())))?;
        Ok(Self { member, temporal, tokio_runtime })
    }

    /// Starts a drain with the orders `new`. If a drain is under way, it continues, and whatever is set in `new`
    /// overrides its orders.
    pub fn start_drain(&self, new: FleetOrders) -> Result<()> {
        let Self { member, temporal, tokio_runtime } = self;
        let is_on = tokio_runtime.block_on(temporal.describe(temporal.board_workflow_id()))?.is_some();
        let branch = member.hub.warp().current_branch()?.map(|it| it.to_string());
        member.change_orders("Run the fleet", |old| {
            let goes_on = is_on && old.stopped.is_none();
            // Flags that a stopped drain has left hold for the next, as they do for the tasks of `board run`.
            let kept = if goes_on || old.stopped.is_some() { old.flags.clone() } else { TaskFlags::default() };
            *old = FleetOrders {
                flags: new.flags.overriding(kept).overriding(TaskFlags { base: branch, ..TaskFlags::default() }),
                since: if goes_on { old.since } else { clock::now() },
                round: old.round.wrapping_add(1),
                stop_at: new.stop_at.or(old.stop_at.filter(|_| goes_on)),
                spend: new.spend.or(old.spend.filter(|_| goes_on)),
                watches: new.watches || (goes_on && old.watches),
                ..FleetOrders::default()
            };
        })?;
        let options = WorkflowStartOptions::new(temporal.fleet.clone(), temporal.board_workflow_id()).build();
        let start = temporal.client.signal_with_start_workflow(
            BoardWorkflow::run,
            temporal.heartbeat_timeout_seconds,
            BoardWorkflow::wake,
            (),
            options,
        );
        tokio_runtime.block_on(start).map(drop).map_err(|error| temporal.failure(&error))
    }

    /// Keeps the tasks `slugs`, or the whole fleet if none is given, from running until the next [`Self::start_drain`].
    ///
    /// Running tasks pause after their current steps; with `at_once`, their agents are ended now. Returns the held
    /// tasks that had a running workflow.
    pub fn hold_tasks(&self, slugs: &[Slug], at_once: bool) -> Result<Vec<Slug>> {
        let Self { member, temporal, tokio_runtime } = self;
        member.catch_up()?;
        slugs.iter().try_for_each(|slug| ListedTask::read(&member.hub, slug).map(drop))?;
        let why = if at_once { "the fleet was cancelled" } else { "the fleet was paused" };
        let orders = member.change_orders("Hold the fleet", |orders| match slugs {
            [] => orders.stopped = Some(why.to_owned()),
            _ => orders.held.extend(slugs.iter().cloned()),
        })?;
        let mut held = Vec::new();
        for ScheduledTask { listed: ListedTask { slug, .. }, .. } in
            member.task_list()?.tasks.into_iter().filter(|it| !it.listed.is_done())
        {
            let is_meant = orders.forbid_running(&slug) && (slugs.is_empty() || slugs.contains(&slug));
            if is_meant && tokio_runtime.block_on(temporal.describe(temporal.task_workflow_id(&slug)))?.is_some() {
                match at_once {
                    true => tokio_runtime.block_on(temporal.terminate(temporal.task_workflow_id(&slug)))?,
                    false => tokio_runtime.block_on(temporal.send_instruction(&slug, TaskInstruction::Hold))?,
                }
                held.push(slug);
            }
        }
        Ok(held)
    }

    /// Returns the fleet's current status, read from Temporal and from a fresh fetch of the weft.
    pub fn overview(&self) -> Result<FleetOverview> {
        let Self { member, temporal, tokio_runtime } = self;
        // The workflows are read before the weft is fetched. A workflow that is seen to have stopped has already pushed
        // its task, so the fetch brings that task's last state.
        let board = tokio_runtime.block_on(temporal.describe(temporal.board_workflow_id()))?;
        let open =
            member.task_list()?.tasks.into_iter().filter(|it| it.turn_request.is_some()).map(|it| it.listed.slug);
        let workflows = open
            .map(|slug| Ok((tokio_runtime.block_on(temporal.describe(temporal.task_workflow_id(&slug)))?, slug)))
            .collect::<Result<Vec<_>>>()?;
        member.catch_up()?;
        let FleetTaskList { orders, tasks } = member.task_list()?;
        let to_fleet_task = |task: ScheduledTask| {
            let workflow = workflows
                .iter()
                .find(|(_, slug)| *slug == task.listed.slug)
                .and_then(|(workflow, _)| workflow.as_ref());
            let is_wanted = board.is_some() && !orders.forbid_running(&task.listed.slug);
            FleetTask::new(task, workflow, is_wanted)
        };
        Ok(FleetOverview {
            fleet: temporal.fleet.clone(),
            is_running: board.is_some() && orders.stopped.is_none(),
            lookout: board.as_ref().and_then(worker_of),
            cost: member.cost(&orders)?,
            tasks: tasks.into_iter().map(to_fleet_task).collect(),
            stopped: orders.stopped,
        })
    }
}

impl FleetTask {
    /// Combines a task of the board with its running `workflow`, if it has one. `is_wanted` says that the board's
    /// workflow is running, and that the orders do not hold the task, so a new cue will be sent to it.
    fn new(
        ScheduledTask { listed: mut item, turn_request: cue }: ScheduledTask,
        workflow: Option<&WorkflowExecutionDescription>,
        is_wanted: bool,
    ) -> Self {
        let memo =
            workflow.filter(|_| cue.is_some()).and_then(|it| it.memo().get::<TaskWorkflowMemo>(MEMO_KEY).ok()?);
        let phase =
            workflow.filter(|_| cue.is_some()).map(|_| memo.as_ref().map_or(TaskWorkflowPhase::Due, |it| it.phase));
        let is_cued = cue.as_ref().is_some_and(|cue| is_wanted && memo.is_none_or(|it| cue.is_news_after(&it.cue)));
        let needs = cue.map(|it| it.needs).unwrap_or_default();
        let is_running = item.status == ListedTaskState::Run(TaskState::Running);
        item.worker = item.worker.or(workflow.filter(|_| phase.is_some()).and_then(worker_of));
        let why = match phase {
            Some(TaskWorkflowPhase::Limited) => Some("it waits out a usage limit".to_owned()),
            Some(TaskWorkflowPhase::Due) if let Some(name) = &item.worker => Some(format!("on the worker {name}")),
            Some(TaskWorkflowPhase::Due) if needs.is_empty() => Some("it waits for a worker".to_owned()),
            Some(TaskWorkflowPhase::Due) => {
                Some(format!("it waits for a worker with {}", sys::text::list_first_few(&needs)))
            }
            _ => None,
        };
        let is_active = is_cued || why.is_some() || is_running;
        if why.is_some() {
            item.reason = why;
            item.hints = Vec::new();
            item.needs_a_person = false;
        }
        item.hints.iter_mut().for_each(|hint| *hint = adapt_hint_to_fleet(hint, &item.slug));
        item.hints.retain(|hint| !hint.is_empty());
        Self { item, phase, needs, is_active }
    }
}

/// Returns `hint` reworded for a task that a worker runs: the task must be pulled before its diff can be read, and
/// `lyx run` is not the way to resume it. Returns an empty string if the hint is to be dropped.
fn adapt_hint_to_fleet(hint: &str, slug: &Slug) -> String {
    let run = format!("lyx run --task {slug}");
    let diff = format!("lyx loom diff --task {slug}");
    let hint = hint.replace(&diff, &format!("lyx fabric pull --task {slug} && {diff}"));
    match hint.strip_suffix(&run) {
        Some("then: ") => String::new(),
        Some("") => "lyx fleet run".to_owned(),
        _ => hint.strip_suffix(&format!(" && {run}")).unwrap_or(&hint).to_owned(),
    }
}

/// Returns the name of the worker that has started the workflow's pending activity, if any has.
fn worker_of(workflow: &WorkflowExecutionDescription) -> Option<String> {
    use temporalio_common::protos::temporal::api::enums::v1::PendingActivityState::Scheduled;
    let started = workflow.raw().pending_activities.iter().find(|it| it.state() != Scheduled)?;
    Some(started.last_worker_identity.clone()).filter(|name| !name.is_empty())
}
