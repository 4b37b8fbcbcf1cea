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

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Hook(serde_json::Value),
    /// End the attempt now.
    Stop,
    /// End the attempt if it comes to wait for a person.
    Pause,
    /// Give the screen's text.
    Capture,
    /// Type this, and Enter.
    Send(String),
    /// As `Send`, for the open question.
    Answer(String),
    /// Break off what the agent is doing, and leave it alive.
    Interrupt,
}

pub(super) struct Listener {
    listener: tokio::net::UnixListener,
    path: PathBuf,
}

pub(super) struct Reply(tokio::net::UnixStream);

impl Listener {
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

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Reads a caller's request. One that stalls or makes no sense is dropped.
pub(super) async fn read(mut caller: tokio::net::UnixStream) -> Option<(Request, Reply)> {
    let mut bytes = Vec::new();
    tokio::time::timeout(Duration::from_secs(10), caller.read_to_end(&mut bytes)).await.ok()?.ok()?;
    Some((serde_json::from_slice(&bytes).ok()?, Reply(caller)))
}

impl Reply {
    pub async fn send(mut self, answer: &Result<String>) {
        // A caller that is gone needs no answer.
        let _ = self.0.write_all(&serde_json::to_vec(answer).unwrap_or_default()).await;
    }
}

/// A hook's `main`: passes stdin to the keeper, and the keeper's answer to stdout.
pub fn relay_hook(socket: &Path) -> Result<()> {
    let event = serde_json::from_reader(io::stdin().lock()).cannot("read", "the hook's input")?;
    // Without an answer the session is being ended, and what waits for this hook must not go ahead.
    let Ok(answer) = ask(socket, &Request::Hook(event)) else {
        std::thread::sleep(Duration::from_secs(10));
        return Ok(());
    };
    io::stdout().write_all(answer?.as_bytes()).cannot("write", "the hook's answer")
}

pub(crate) fn tell(attempt: &Attempt, request: &Request) -> Result<String> {
    let socket = Machine::private_path(&attempt.folder, "keeper")?;
    loop {
        match ask(&socket, request) {
            Ok(answer) => return answer,
            // A keeper that has only just started is not listening yet.
            Err(_) if attempt.is_live() && !attempt.outcome().exists() => std::thread::sleep(Duration::from_millis(10)),
            Err(_) => return Err(Error::new(ErrorCode::WrongState, "the agent has ended").hint("lyx loom status")),
        }
    }
}

pub(crate) fn ask_to_stop(attempt: &Attempt) {
    let _ = tell(attempt, &Request::Stop);
}

fn ask(socket: &Path, request: &Request) -> io::Result<Result<String>> {
    let mut keeper = UnixStream::connect(socket)?;
    keeper.write_all(&serde_json::to_vec(request)?)?;
    keeper.shutdown(Shutdown::Write)?;
    Ok(serde_json::from_reader(io::BufReader::new(keeper))?)
}
