//! How hooks and drivers reach a keeper: one JSON request for each connection, and at most one reply.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sys::{IoContext, Machine, Result, fs};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::Attempt;
use crate::claude::HookEvent;

const STOP: &[u8] = b"stop";

pub(super) enum Request {
    Stop,
    Hook(HookEvent),
}

pub(super) struct Listener {
    listener: tokio::net::UnixListener,
    path: PathBuf,
}

pub(super) struct Reply(tokio::net::UnixStream);

impl Listener {
    pub fn bind(attempt: &Attempt) -> Result<Self> {
        let path = Machine::socket(&attempt.folder, "keeper")?;
        fs::remove_file(&path)?;
        Ok(Self { listener: tokio::net::UnixListener::bind(&path).cannot("listen on", &path)?, path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub async fn accept(&self) -> Option<tokio::net::UnixStream> {
        Some(self.listener.accept().await.ok()?.0)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Reads a caller's request. One that stalls or makes no sense is dropped.
pub(super) async fn read(mut caller: tokio::net::UnixStream) -> Option<(Request, Reply)> {
    let mut bytes = Vec::new();
    tokio::time::timeout(Duration::from_secs(10), caller.read_to_end(&mut bytes)).await.ok()?.ok()?;
    let request = if bytes == STOP { Request::Stop } else { Request::Hook(serde_json::from_slice(&bytes).ok()?) };
    Some((request, Reply(caller)))
}

impl Reply {
    pub async fn send(mut self, reply: Option<serde_json::Value>) {
        // A hook that is gone needs no answer.
        let _ = self.0.write_all(reply.map(|json| json.to_string()).unwrap_or_default().as_bytes()).await;
    }
}

/// A hook's `main`: passes stdin to the keeper, and the keeper's answer to stdout.
pub fn relay_hook(socket: &Path) -> Result<()> {
    let mut event = Vec::new();
    io::stdin().read_to_end(&mut event).cannot("read", "the hook's input")?;
    // Without a keeper the session is being ended, and there is nothing to decide.
    io::stdout().write_all(&ask(socket, &event).unwrap_or_default()).cannot("write", "the hook's answer")
}

pub(crate) fn ask_to_stop(attempt: &Attempt) {
    let Ok(socket) = Machine::socket(&attempt.folder, "keeper") else { return };
    // A keeper that has only just started is not listening yet.
    while ask(&socket, STOP).is_err() && attempt.is_live() && !attempt.outcome().exists() {
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn ask(socket: &Path, request: &[u8]) -> io::Result<Vec<u8>> {
    let mut keeper = UnixStream::connect(socket)?;
    keeper.write_all(request)?;
    keeper.shutdown(Shutdown::Write)?;
    let mut reply = Vec::new();
    keeper.read_to_end(&mut reply)?;
    Ok(reply)
}
