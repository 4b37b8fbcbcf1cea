//! A worker: a hub that takes turns at tasks, up to its number of jobs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use scheduler::fleet::Member;
use sys::{Error, ErrorCode, Interrupt, Lock, Result, SleepInhibitor, TerminationSignal};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::lookout::{BoardFlow, Lookout};
use crate::server::{Server, aside, queue_of, runtime};
use crate::task::TaskFlow;
use crate::turn::Turns;

const TICK: Duration = Duration::from_millis(100);

pub struct Worker {
    pub member: Member,
    pub name: String,
    pub jobs: usize,
    /// Beside those of the clients that it has.
    pub labels: BTreeSet<String>,
}

/// The queues that are polled.
struct Pollers<'a> {
    runtime: &'a Runtime,
    server: &'a Server,
    running: FuturesUnordered<LocalBoxFuture<'static, Result<()>>>,
    stoppers: Vec<Box<dyn Fn()>>,
}

impl Worker {
    /// Until it is dismissed. Then it pauses its tasks, and returns once they are handed back.
    pub fn run(mut self, dismissal: &TerminationSignal) -> Result<()> {
        let hub = &self.member.hub;
        let _lock = Lock::try_take(&hub.locks_folder().join("_worker.lock"))?.ok_or_else(|| {
            Error::new(ErrorCode::Busy, "this hub has a worker already").hint("for another, give --into a new folder")
        })?;
        hub.set_worker_name(&self.name)?;
        self.labels.extend(self.member.clients()?);
        let _awake = SleepInhibitor::start(&self.member.machine);
        let threads = runtime()?;
        let served = threads.block_on(self.serve(dismissal));
        threads.shutdown_background();
        served
    }

    async fn serve(&self, dismissal: &TerminationSignal) -> Result<()> {
        let member = &self.member;
        let leaving = Interrupt::default();
        let server = Server::connect(member, &self.name).await?;
        // Without this, a namespace that is not there would be polled in silence.
        server.describe(server.board_id()).await?;
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(|error| server.failure(&error))?;
        let mut pollers =
            Pollers { runtime: &runtime, server: &server, running: FuturesUnordered::new(), stoppers: Vec::new() };
        let lookout = Lookout { member: member.clone(), server: server.clone(), leaving: leaving.clone() };
        let flows =
            WorkerOptions::new(server.fleet.clone()).register_activities(lookout).register_workflow::<TaskFlow>();
        let flows = flows.and_then(|it| it.register_workflow::<BoardFlow>()).map_err(|error| server.failure(&error))?;
        // Nothing is cached, so that no workflow waits for a worker that has died.
        pollers.add(flows.max_cached_workflows(0).build())?;
        let turns = Turns {
            member: member.clone(),
            server: server.clone(),
            places: Arc::new(Semaphore::new(self.jobs)),
            leaving,
        };
        let labels =
            if self.labels.is_empty() { "no label".to_owned() } else { sys::text::list_first_few(&self.labels) };
        log::warn!(
            "{} takes up to {} of {}, with {labels}",
            self.name,
            sys::text::count(self.jobs, "task"),
            server.fleet
        );

        let mut polled = BTreeSet::new();
        let mut trouble = None;
        while !dismissal.was_received() {
            let upkeep = async {
                let own = member.clone();
                let labels = self.labels.clone();
                let needs = aside(move || keep_up(&own, &labels)).await;
                match &needs {
                    Err(error) if trouble.as_ref() != Some(error) => {
                        log::warn!("it is out of step with the others: {error}")
                    }
                    _ => {}
                }
                trouble = needs.clone().err();
                needs.unwrap_or_default()
            };
            let needs = pollers.meanwhile(upkeep).await?.into_iter().chain([BTreeSet::new()]);
            for queue in needs.map(|needs| queue_of(&server.fleet, &needs)).filter(|queue| polled.insert(queue.clone()))
            {
                pollers.add(
                    WorkerOptions::new(queue).register_activities(turns.clone()).tuner(slots(self.jobs)).build(),
                )?;
            }
            let until = tokio::time::Instant::now() + member.interval();
            while tokio::time::Instant::now() < until && !dismissal.was_received() {
                pollers.meanwhile(sleep(TICK)).await?;
            }
        }
        log::warn!("its tasks pause after their steps, and are handed back");
        turns.leaving.pause();
        pollers.end(&turns.places, self.jobs).await;
        let own = member.clone();
        aside(move || own.post_meter()).await.or(Ok(()))
    }
}

/// Gives the sets of labels that the board's tasks need, and that this worker has.
fn keep_up(member: &Member, labels: &BTreeSet<String>) -> Result<Vec<BTreeSet<String>>> {
    member.catch_up()?;
    member.post_meter()?;
    member.sweep()?;
    let tasks = if labels.is_empty() { Vec::new() } else { member.roster()?.tasks };
    Ok(tasks.into_iter().filter_map(|it| Some(it.cue?.needs)).filter(|needs| needs.is_subset(labels)).collect())
}

fn slots(jobs: usize) -> TunerHolder {
    TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(jobs))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(2))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .build()
}

impl Pollers<'_> {
    fn add(&mut self, mut options: WorkerOptions) -> Result<()> {
        // A pause reaches a worker only in the answer to a heartbeat.
        options.max_heartbeat_throttle_interval = Duration::from_secs((self.server.silence / 3).clamp(1, 5).into());
        let server = self.server.clone();
        let mut poller = temporalio_sdk::Worker::new(self.runtime, server.client.clone(), options)
            .map_err(|error| server.failure(&error))?;
        self.stoppers.push(Box::new(poller.shutdown_handle()));
        self.running.push(async move { poller.run().await.map_err(|error| server.failure(&error)) }.boxed_local());
        Ok(())
    }

    /// Keeps polling until `work` is done.
    async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            done = work => Ok(done),
            Some(ended) = self.running.next() => ended.and(Err(Error::new(ErrorCode::Fleet, "Temporal has ended the worker"))),
        }
    }

    /// A server that is away is not waited for: the tasks are paused and pushed, and it will notice.
    async fn end(mut self, places: &Semaphore, jobs: usize) {
        self.stoppers.iter().for_each(|stop| stop());
        let given_up = async {
            while places.available_permits() < jobs {
                sleep(TICK).await;
            }
            sleep(Duration::from_secs(5)).await;
        };
        tokio::select! {
            () = async { while self.running.next().await.is_some() {} } => {}
            () = given_up => {}
        }
    }
}
