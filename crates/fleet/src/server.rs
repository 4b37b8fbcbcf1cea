//! The connection to Temporal, and the names under which a fleet lives there.

use std::collections::BTreeSet;
use std::time::Duration;

use fabric::Slug;
use scheduler::fleet::Member;
use sys::{Error, ErrorCode, IoContext, Result};
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::errors::WorkflowInteractionError;
use temporalio_client::{
    Client, ClientOptions, UntypedWorkflow, WorkflowExecutionDescription, WorkflowExecutionStatus,
};

const PATIENCE: Duration = Duration::from_secs(15);

/// A connection to the Temporal server, for one fleet.
#[derive(Clone)]
pub(crate) struct Server {
    pub client: Client,
    pub fleet: String,
    address: String,
    /// In seconds: how long a worker may be silent before its work goes to another.
    pub silence: u32,
}

pub(crate) fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .cannot("start", "the fleet's threads")
}

/// Runs blocking work, such as git's, away from the threads that talk to the server.
pub(crate) async fn aside<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::new(ErrorCode::Fleet, error.to_string()))?
}

/// Its activities that need these labels. Its workflows, and the lookout, are on the queue of the fleet's own name.
pub(crate) fn queue_of(fleet: &str, needs: &BTreeSet<String>) -> String {
    needs.iter().fold(format!("{fleet}/turns"), |name, label| format!("{name}+{label}"))
}

impl Server {
    /// By Temporal's usual settings: `TEMPORAL_ADDRESS` and its like, and `temporal.toml`.
    pub async fn connect(member: &Member, identity: &str) -> Result<Self> {
        let (mut connection, options) = ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())
            .map_err(|error| {
                Error::new(ErrorCode::BadConfig, format!("Temporal's settings are wrong: {error}"))
                    .hint("see TEMPORAL_ADDRESS and temporal.toml")
            })?;
        connection.identity = identity.to_owned();
        connection.connect_timeout = Some(PATIENCE);
        let address = connection.target.authority().rsplit('@').next().unwrap_or_default().to_owned();
        let client = Client::connect(connection, options).await.map_err(|error| failure(&address, &error))?;
        let silence = u32::try_from(member.claim().as_secs() / 2).unwrap_or(u32::MAX).clamp(2, 60);
        Ok(Self { client, fleet: member.fleet()?, address, silence })
    }

    pub fn task_id(&self, slug: &Slug) -> String {
        format!("{}/task/{slug}", self.fleet)
    }

    pub fn board_id(&self) -> String {
        format!("{}/board", self.fleet)
    }

    /// `None` unless it is running.
    pub async fn describe(&self, id: String) -> Result<Option<WorkflowExecutionDescription>> {
        match self.client.get_workflow_handle::<UntypedWorkflow>(id).describe(Default::default()).await {
            Ok(found) => Ok(Some(found).filter(|it| it.status() == WorkflowExecutionStatus::Running)),
            Err(WorkflowInteractionError::NotFound(status)) if !status.message().contains("amespace") => Ok(None),
            Err(error) => Err(self.failure(&error)),
        }
    }

    pub async fn terminate(&self, id: String) -> Result<()> {
        match self.client.get_workflow_handle::<UntypedWorkflow>(id).terminate(Default::default()).await {
            Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => Ok(()),
            Err(error) => Err(self.failure(&error)),
        }
    }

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
