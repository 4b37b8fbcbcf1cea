//! How hooks, drivers and people reach a keeper: one JSON request for each connection, and at most one reply.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sys::{Error, ErrorCode, IoContext, Machine, Result, fs};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::Attempt;

/// A message to the keeper of a running attempt, from a client's hook, a driver or a person's command.
#[derive(Debug, Serialize, Deserialize)]
pub enum KeeperRequest {
    /// Handle this event of a client's hook, and reply with the hook's answer.
    Hook(serde_json::Value),
    /// End the attempt now.
    Stop,
    /// End the attempt if it comes to wait for a person.
    Pause,
    /// Reply with the text on the agent's screen.
    Capture,
    /// Type this text, and press Enter.
    Send(String),
    /// Type this text as the answer to the open question.
    Answer(String),
    /// Break off what the agent is doing, and leave it alive.
    Interrupt,
}

/// The Unix socket on which a keeper listens for requests. Its file is removed when it is dropped.
pub(super) struct KeeperSocket {
    listener: tokio::net::UnixListener,
    path: PathBuf,
}

/// The connection of a caller that waits for the keeper's reply.
pub(super) struct PendingReply(tokio::net::UnixStream);

impl KeeperSocket {
    pub fn bind(attempt: &Attempt) -> Result<Self> {
        let path = Machine::private_path(&attempt.folder, "keeper")?;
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

impl Drop for KeeperSocket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Reads a caller's request. Returns `None` if the caller stalls, or sends something else.
pub(super) async fn read_request(mut caller: tokio::net::UnixStream) -> Option<(KeeperRequest, PendingReply)> {
    let mut bytes = Vec::new();
    tokio::time::timeout(Duration::from_secs(10), caller.read_to_end(&mut bytes)).await.ok()?.ok()?;
    Some((serde_json::from_slice(&bytes).ok()?, PendingReply(caller)))
}

impl PendingReply {
    pub async fn send(mut self, answer: &Result<String>) {
        // A caller that is gone needs no answer.
        let _ = self.0.write_all(&serde_json::to_vec(answer).unwrap_or_default()).await;
    }
}

/// Passes a hook's event from stdin to the keeper, and the keeper's answer to stdout. This is the hook's `main`.
pub fn relay_hook(socket: &Path) -> Result<()> {
    let event = serde_json::from_reader(io::stdin().lock()).cannot("read", "the hook's input")?;
    // Without an answer the session is being ended, and the tool call that waits for this hook must not run.
    let Ok(answer) = exchange(socket, &KeeperRequest::Hook(event)) else {
        std::thread::sleep(Duration::from_secs(10));
        return Ok(());
    };
    io::stdout().write_all(answer?.as_bytes()).cannot("write", "the hook's answer")
}

pub(crate) fn send_request(attempt: &Attempt, request: &KeeperRequest) -> Result<String> {
    let socket = Machine::private_path(&attempt.folder, "keeper")?;
    loop {
        match exchange(&socket, request) {
            Ok(answer) => return answer,
            // A keeper that has only just started is not listening yet.
            Err(_) if attempt.is_live() && !attempt.outcome().exists() => std::thread::sleep(Duration::from_millis(10)),
            Err(_) => return Err(Error::new(ErrorCode::WrongState, "the agent has ended").hint("lyx loom status")),
        }
    }
}

pub(crate) fn ask_to_stop(attempt: &Attempt) {
    let _ = send_request(attempt, &KeeperRequest::Stop);
}

fn exchange(socket: &Path, request: &KeeperRequest) -> io::Result<Result<String>> {
    let mut keeper = UnixStream::connect(socket)?;
    keeper.write_all(&serde_json::to_vec(request)?)?;
    keeper.shutdown(Shutdown::Write)?;
    Ok(serde_json::from_reader(io::BufReader::new(keeper))?)
}
