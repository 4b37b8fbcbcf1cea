//! `lyx ui`. Pages are rendered here from the read model, each with a JSON twin; `live.js` keeps them fresh, and
//! sends deeds. `specs/web.md` is the interface.

mod chrome;
mod diff;
mod graph;
mod guard;
mod highlight;
mod index;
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
use view_models::{Change, Lookout, Subject};

use self::highlight::Highlighter;

pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    site: Arc<Site>,
    dismissal: TerminationSignal,
}

struct Site {
    machine: Machine,
    folder: PathBuf,
    secret: String,
    lookout: Mutex<Lookout>,
    /// The change that was last shown.
    change: Mutex<Option<Arc<Change>>>,
    highlighter: Highlighter,
    /// Held during a deed.
    acting: Mutex<()>,
}

impl Server {
    /// Port 0 is any that is free.
    pub fn bind(machine: Machine, folder: PathBuf, port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            let code = if error.kind() == ErrorKind::AddrInUse { ErrorCode::Busy } else { ErrorCode::Io };
            Error::new(code, format!("cannot listen on port {port}: {error}")).hint("for a free port: lyx ui")
        })?;
        let address = listener.set_nonblocking(true).and_then(|()| listener.local_addr()).cannot("open", "the port")?;
        let secret = sys::process::unique_name();
        let site = Site {
            machine,
            folder,
            secret,
            lookout: Default::default(),
            change: Default::default(),
            highlighter: Default::default(),
            acting: Default::default(),
        };
        Ok(Self { listener, address, site: site.into(), dismissal: TerminationSignal::watch()? })
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn secret(&self) -> &str {
        &self.site.secret
    }

    /// Of the first page or a task's, with the secret, which lets its holder read and act.
    pub fn url(&self, task: Option<&Slug>) -> String {
        let path = task.map(|task| format!("tasks/{task}")).unwrap_or_default();
        format!("http://{}/{path}?secret={}", self.address, self.site.secret)
    }

    /// Until a signal to end, and then until the deed at hand is done.
    pub fn serve(self) -> Result<()> {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_all().max_blocking_threads(8).build().cannot("start", "the server")?;
        let served = runtime.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            tokio::spawn(axum::serve(listener, routes::router(self.site.clone())).into_future());
            while !self.dismissal.was_received() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            std::io::Result::Ok(())
        });
        let _idle = locked(&self.site.acting);
        runtime.shutdown_background();
        served.cannot("run", "the server")
    }
}

impl Site {
    /// Looked up for each request, since the hub may be made later than the server.
    fn place(&self) -> Result<FolderContext> {
        FolderContext::of(&self.folder)
    }

    fn pair(&self, slug: &str) -> Result<Pair> {
        Ok(self.place()?.require_hub()?.pair(&slug.parse()?))
    }

    fn subject(&self, slug: &str) -> Result<Subject> {
        let known = locked(&self.change).clone();
        let subject = Subject::read(&self.pair(slug)?, known.as_ref())?;
        *locked(&self.change) = subject.dossier().and_then(|dossier| dossier.change.clone());
        Ok(subject)
    }

    fn change(&self, pair: &Pair) -> Result<Arc<Change>> {
        let known = locked(&self.change).clone();
        Change::read(pair, known.as_ref()).inspect(|change| *locked(&self.change) = Some(change.clone()))
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
