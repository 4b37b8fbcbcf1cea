//! The local web view, `lyx ui`.
//!
//! Pages are rendered on the server from [`view_models`], and the data of each is also served as JSON under `/api`. In
//! the browser, `live.js` refreshes the page and sends the user's actions. `specs/web.md` specifies the interface.

mod access;
mod diff;
mod graph;
mod highlight;
mod index;
mod layout;
mod recorded;
mod routes;
mod step;
mod task;
mod timeline;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fabric::{FolderContext, Pair, Slug};
use sys::{Error, ErrorCode, IoContext, Machine, Result, TerminationSignal};
use view_models::{OverviewReader, TaskChange, TaskDetails};

use self::highlight::SyntaxHighlighter;

/// The HTTP server of the web view (`lyx ui`), bound to a port on localhost.
pub struct WebServer {
    listener: TcpListener,
    address: SocketAddr,
    state: Arc<ServerState>,
    termination: TerminationSignal,
}

/// The state that all request handlers of the web view share: where the hub is, the secret, and the caches.
struct ServerState {
    machine: Machine,
    /// The folder whose hub is shown.
    folder: PathBuf,
    /// The random token that a request must carry in order to read or act.
    secret: String,
    overview_reader: Mutex<OverviewReader>,
    /// The diff that was last shown, cached because an open page asks for it again and again.
    change: Mutex<Option<Arc<TaskChange>>>,
    highlighter: SyntaxHighlighter,
    /// Held while an action is performed, so that actions run one at a time and the server does not exit during one.
    action_lock: Mutex<()>,
}

impl WebServer {
    /// Binds the server to `port` on localhost, or to any free port if that is 0, and makes its secret.
    pub fn bind(machine: Machine, folder: PathBuf, port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            let code = if error.kind() == ErrorKind::AddrInUse { ErrorCode::Busy } else { ErrorCode::Io };
            Error::new(code, format!("cannot listen on port {port}: {error}")).hint("for a free port: lyx ui")
        })?;
        let address = listener.set_nonblocking(true).and_then(|()| listener.local_addr()).cannot("open", "the port")?;
        let secret = sys::process::unique_name();
        let state = ServerState {
            machine,
            folder,
            secret,
            overview_reader: Default::default(),
            change: Default::default(),
            highlighter: Default::default(),
            action_lock: Default::default(),
        };
        Ok(Self { listener, address, state: state.into(), termination: TerminationSignal::watch()? })
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Returns the token that a request must carry.
    pub fn secret(&self) -> &str {
        &self.state.secret
    }

    /// Returns the URL of the first page, or of the page of `task`. It includes the secret, so whoever has it can read
    /// and act.
    pub fn url(&self, task: Option<&Slug>) -> String {
        let path = task.map(|task| format!("tasks/{task}")).unwrap_or_default();
        format!("http://{}/{path}?secret={}", self.address, self.state.secret)
    }

    /// Serves requests until a termination signal arrives, and then waits for any action in progress.
    pub fn serve(self) -> Result<()> {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().max_blocking_threads(8).build().cannot("start", "the server")?;
        let served = runtime.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            tokio::spawn(axum::serve(listener, routes::router(self.state.clone())).into_future());
            while !self.termination.was_received() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            std::io::Result::Ok(())
        });
        let _idle = locked(&self.state.action_lock);
        runtime.shutdown_background();
        served.cannot("run", "the server")
    }
}

impl ServerState {
    /// Finds the checkout and hub of the server's folder. Each request does so anew, since the hub may be created after
    /// the server has started.
    fn folder_context(&self) -> Result<FolderContext> {
        FolderContext::of(&self.folder)
    }

    fn pair(&self, slug: &str) -> Result<Pair> {
        Ok(self.folder_context()?.require_hub()?.pair(&slug.parse()?))
    }

    /// Reads the details of the task `slug`, and caches its diff.
    fn task_details(&self, slug: &str) -> Result<TaskDetails> {
        let cached = locked(&self.change).clone();
        let task_details = TaskDetails::read(&self.pair(slug)?, cached.as_ref())?;
        *locked(&self.change) = task_details.run_details().and_then(|run| run.change.clone());
        Ok(task_details)
    }

    /// Reads the diff of the pair's task, and caches it.
    fn change(&self, pair: &Pair) -> Result<Arc<TaskChange>> {
        let cached = locked(&self.change).clone();
        TaskChange::read(pair, cached.as_ref()).inspect(|change| *locked(&self.change) = Some(change.clone()))
    }
}

/// Locks `mutex`, even if a thread has panicked while holding it.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
