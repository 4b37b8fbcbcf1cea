//! The connection to Temporal, and the names of a fleet's workflows and task queues there.

use std::collections::BTreeSet;
use std::time::Duration;

use fabric::Slug;
use scheduler::fleet::FleetMember;
use sys::{Error, ErrorCode, IoContext, Result};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::WorkflowInteractionError;
use temporalio_client::{
    Client, ClientOptions, UntypedWorkflow, WorkflowExecutionDescription, WorkflowExecutionStatus,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A connection to the Temporal server, through which one fleet's workflows are signalled, described and terminated.
#[derive(Clone)]
pub(crate) struct TemporalConnection {
    pub client: Client,
    /// The fleet's name. It begins the id of each workflow, and is the name of the workflows' task queue.
    pub fleet: String,
    /// The server's host and port, for error messages.
    address: String,
    /// How long a worker may send no heartbeat before Temporal gives its activity to another worker.
    pub heartbeat_timeout_seconds: u32,
}

/// Returns a new async runtime with one worker thread, on which to talk to Temporal.
pub(crate) fn new_tokio_runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .cannot("start", "the fleet's threads")
}

/// Runs blocking work, such as git's, away from the threads that talk to the server.
pub(crate) async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::new(ErrorCode::Fleet, error.to_string()))?
}

/// Returns the name of the task queue for the turns of tasks that need the labels `needs`. The workflows and the
/// board's watcher use another queue, which has the fleet's own name.
pub(crate) fn turn_queue_name(fleet: &str, needs: &BTreeSet<String>) -> String {
    needs.iter().fold(format!("{fleet}/turns"), |name, label| format!("{name}+{label}"))
}

impl TemporalConnection {
    /// Connects as `identity`, by Temporal's usual settings: variables such as `TEMPORAL_ADDRESS`, and `temporal.toml`.
    pub async fn connect(member: &FleetMember, identity: &str) -> Result<Self> {
        let (mut connection, options) = ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())
            .map_err(|error| {
                Error::new(ErrorCode::BadConfig, format!("Temporal's settings are wrong: {error}"))
                    .hint("see TEMPORAL_ADDRESS and temporal.toml")
            })?;
        connection.identity = identity.to_owned();
        connection.connect_timeout = Some(CONNECT_TIMEOUT);
        let address = connection.target.authority().rsplit('@').next().unwrap_or_default().to_owned();
        let client = Client::connect(connection, options).await.map_err(|error| failure(&address, &error))?;
        let heartbeat_timeout_seconds =
            u32::try_from(member.claim_duration().as_secs() / 2).unwrap_or(u32::MAX).clamp(2, 60);
        Ok(Self { client, fleet: member.fleet_name()?, address, heartbeat_timeout_seconds })
    }

    pub fn task_workflow_id(&self, slug: &Slug) -> String {
        format!("{}/task/{slug}", self.fleet)
    }

    pub fn board_workflow_id(&self) -> String {
        format!("{}/board", self.fleet)
    }

    /// Returns Temporal's description of the workflow `id`, or `None` if that workflow is not running.
    pub async fn describe(&self, id: String) -> Result<Option<WorkflowExecutionDescription>> {
        match self.client.get_workflow_handle::<UntypedWorkflow>(id).describe(Default::default()).await {
            Ok(found) => Ok(Some(found).filter(|it| it.status() == WorkflowExecutionStatus::Running)),
            Err(WorkflowInteractionError::NotFound(status)) if !status.message().contains("amespace") => Ok(None),
            Err(error) => Err(self.failure(&error)),
        }
    }

    /// Ends the workflow `id` at once. A workflow that is not found is no error.
    pub async fn terminate(&self, id: String) -> Result<()> {
        match self.client.get_workflow_handle::<UntypedWorkflow>(id).terminate(Default::default()).await {
            Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => Ok(()),
            Err(error) => Err(self.failure(&error)),
        }
    }

    /// Converts an error of Temporal's client into one of lyx's, which names the server and the root cause.
    pub fn failure(&self, error: &dyn std::error::Error) -> Error {
        failure(&self.address, error)
    }
}

fn failure(address: &str, error: &dyn std::error::Error) -> Error {
    let cause = std::iter::successors(Some(error), |it| it.source()).last().unwrap_or(error);
    Error::new(
        ErrorCode::Fleet,
        format!("cannot use Temporal at {address}: {}", sys::text::shorten(&cause.to_string(), 300)),
    )
    .hint("set TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE; or for a server on this machine: lyx fleet dev")
}
