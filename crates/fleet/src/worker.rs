//! A fleet's worker: the process that polls Temporal, and runs tasks in its own hub, up to its number of jobs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use scheduler::fleet::FleetMember;
use sys::{Error, ErrorCode, Interrupt, Lock, Result, SleepInhibitor, TerminationSignal};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::board_workflow::{BoardWatcher, BoardWorkflow};
use crate::connection::{TemporalConnection, new_tokio_runtime, run_blocking, turn_queue_name};
use crate::task_workflow::TaskWorkflow;
use crate::turn::TurnRunner;

/// The time between two checks for a termination signal, or for the end of the running turns.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The process of `lyx fleet worker`, which takes tasks from Temporal and runs them in its own hub. It also runs the
/// fleet's workflows.
pub struct FleetWorker {
    /// The hub in which the tasks run.
    pub member: FleetMember,
    /// The name by which Temporal and the tasks' status know this worker.
    pub name: String,
    /// How many tasks the worker runs at once.
    pub jobs: usize,
    /// The labels that the user has given the worker. `run` adds one for each agent client that is installed.
    pub labels: BTreeSet<String>,
}

/// The workers of Temporal's SDK in this process, one for each task queue that is polled.
struct QueuePollers<'a> {
    runtime: &'a Runtime,
    temporal: &'a TemporalConnection,
    /// Each poller's future, which must be awaited for the poller to work.
    running: FuturesUnordered<LocalBoxFuture<'static, Result<()>>>,
    /// For each poller, the function that tells it to shut down.
    shutdown_handles: Vec<Box<dyn Fn()>>,
}

impl FleetWorker {
    /// Takes tasks until a termination signal arrives. Then pauses the running tasks, and returns once they are handed
    /// back. Fails if the hub has a worker already.
    pub fn run(mut self, termination: &TerminationSignal) -> Result<()> {
        let hub = &self.member.hub;
        let _lock = Lock::try_take(&hub.locks_folder().join("_worker.lock"))?.ok_or_else(|| {
            Error::new(ErrorCode::Busy, "this hub has a worker already").hint("for another, give --into a new folder")
        })?;
        hub.set_worker_name(&self.name)?;
        self.labels.extend(self.member.installed_clients()?);
        let _awake = SleepInhibitor::start(&self.member.machine);
        let tokio_runtime = new_tokio_runtime()?;
        let served = tokio_runtime.block_on(self.serve(termination));
        tokio_runtime.shutdown_background();
        served
    }

    /// Polls the fleet's queues until a termination signal arrives. At each interval it syncs the hub, and begins to
    /// poll the queue of any new set of labels that this worker can serve.
    async fn serve(&self, termination: &TerminationSignal) -> Result<()> {
        let member = &self.member;
        let shutdown = Interrupt::default();
        let temporal = TemporalConnection::connect(member, &self.name).await?;
        // This request fails if the namespace does not exist. The pollers would report no error for that.
        temporal.describe(temporal.board_workflow_id()).await?;
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(|error| temporal.failure(&error))?;
        let mut pollers = QueuePollers {
            runtime: &runtime,
            temporal: &temporal,
            running: FuturesUnordered::new(),
            shutdown_handles: Vec::new(),
        };
        let board_watcher =
            BoardWatcher { member: member.clone(), temporal: temporal.clone(), shutdown: shutdown.clone() };
        let workflow_options = WorkerOptions::new(temporal.fleet.clone())
            .register_activities(board_watcher)
            .register_workflow::<TaskWorkflow>();
        let workflow_options = workflow_options
            .and_then(|it| it.register_workflow::<BoardWorkflow>())
            .map_err(|error| temporal.failure(&error))?;
        // Nothing is cached, so that no workflow waits for a worker that has died.
        pollers.add(workflow_options.max_cached_workflows(0).build())?;
        let turn_runner = TurnRunner {
            member: member.clone(),
            temporal: temporal.clone(),
            job_slots: Arc::new(Semaphore::new(self.jobs)),
            shutdown,
        };
        let labels =
            if self.labels.is_empty() { "no label".to_owned() } else { sys::text::list_first_few(&self.labels) };
        log::warn!(
            "{} takes up to {} of {}, with {labels}",
            self.name,
            sys::text::count(self.jobs, "task"),
            temporal.fleet
        );

        let mut polled = BTreeSet::new();
        let mut last_error = None;
        while !termination.was_received() {
            let upkeep = async {
                let own = member.clone();
                let labels = self.labels.clone();
                let needs = run_blocking(move || sync_with_fleet(&own, &labels)).await;
                match &needs {
                    Err(error) if last_error.as_ref() != Some(error) => {
                        log::warn!("it is out of step with the others: {error}")
                    }
                    _ => {}
                }
                last_error = needs.clone().err();
                needs.unwrap_or_default()
            };
            let needs = pollers.poll_during(upkeep).await?.into_iter().chain([BTreeSet::new()]);
            for queue in
                needs.map(|needs| turn_queue_name(&temporal.fleet, &needs)).filter(|queue| polled.insert(queue.clone()))
            {
                pollers.add(
                    WorkerOptions::new(queue)
                        .register_activities(turn_runner.clone())
                        .tuner(slot_tuner(self.jobs))
                        .build(),
                )?;
            }
            let until = tokio::time::Instant::now() + member.poll_interval();
            while tokio::time::Instant::now() < until && !termination.was_received() {
                pollers.poll_during(sleep(POLL_INTERVAL)).await?;
            }
        }
        log::warn!("its tasks pause after their steps, and are handed back");
        turn_runner.shutdown.pause();
        pollers.shut_down(&turn_runner.job_slots, self.jobs).await;
        let own = member.clone();
        run_blocking(move || own.publish_meter()).await.or(Ok(()))
    }
}

/// Exchanges the board and the meter with the other hubs, and removes the worktrees of landed tasks. Returns the sets
/// of labels that the board's tasks need and that `labels` covers.
fn sync_with_fleet(member: &FleetMember, labels: &BTreeSet<String>) -> Result<Vec<BTreeSet<String>>> {
    member.catch_up()?;
    member.publish_meter()?;
    member.remove_landed_tasks()?;
    let tasks = if labels.is_empty() { Vec::new() } else { member.task_list()?.tasks };
    Ok(tasks
        .into_iter()
        .filter_map(|it| Some(it.turn_request?.needs))
        .filter(|needs| needs.is_subset(labels))
        .collect())
}

/// Returns the concurrency limits for a poller that runs up to `jobs` activities at once.
fn slot_tuner(jobs: usize) -> TunerHolder {
    TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(jobs))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(2))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .build()
}

impl QueuePollers<'_> {
    /// Adds a poller for the task queue that `options` names.
    fn add(&mut self, mut options: WorkerOptions) -> Result<()> {
        // A pause reaches a worker only in the answer to a heartbeat.
        options.max_heartbeat_throttle_interval =
            Duration::from_secs((self.temporal.heartbeat_timeout_seconds / 3).clamp(1, 5).into());
        let temporal = self.temporal.clone();
        let mut poller = temporalio_sdk::Worker::new(self.runtime, temporal.client.clone(), options)
            .map_err(|error| temporal.failure(&error))?;
        self.shutdown_handles.push(Box::new(poller.shutdown_handle()));
        self.running.push(async move { poller.run().await.map_err(|error| temporal.failure(&error)) }.boxed_local());
        Ok(())
    }

    /// Keeps polling until `work` is done, and returns its result. Fails if a poller ends first.
    async fn poll_during<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            done = work => Ok(done),
            Some(ended) = self.running.next() => {
                ended.and(Err(Error::new(ErrorCode::Fleet, "Temporal has ended the worker")))
            }
        }
    }

    /// Tells the pollers to shut down, and waits for that, but for no more than five seconds after the last turn has
    /// ended. The tasks are paused and pushed by then, and a server that is unreachable will notice the missing
    /// heartbeats.
    async fn shut_down(mut self, job_slots: &Semaphore, jobs: usize) {
        self.shutdown_handles.iter().for_each(|stop| stop());
        let given_up = async {
            while job_slots.available_permits() < jobs {
                sleep(POLL_INTERVAL).await;
            }
            sleep(Duration::from_secs(5)).await;
        };
        tokio::select! {
            () = async { while self.running.next().await.is_some() {} } => {}
            () = given_up => {}
        }
    }
}
