//! Attaching a person's terminal to an agent's pseudo-terminal.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, OptionalActions};
use serde::{Deserialize, Serialize};
use sys::{IoContext, Machine, Result, TerminationSignal};

/// Ctrl-], as terminals send it: plainly, and under the two protocols for modified keys that a client may turn on.
const DETACH: [&[u8]; 3] = [b"\x1d", b"\x1b[93;5u", b"\x1b[27;5;93~"];
/// Switches the person's terminal to its alternate screen.
const ENTER_SCREEN: &[u8] = b"\x1b[?1049h";
/// Turns off what an agent may have turned on: key protocols, mouse and focus reports, bracketed paste, its screen.
const LEAVE_SCREEN: &[u8] =
    b"\x1b[<u\x1b[>4m\x1b[?1000;1002;1003;1004;1006;2004;1l\x1b>\x1b[r\x1b[m\x1b[?25h\x1b[?1049l";
/// How often the terminal's size is looked at.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// Why a person's attachment to an agent's terminal ended: they detached, or the terminal closed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AttachOutcome {
    /// The person has detached, or this process was told to end. The agent goes on.
    Detached,
    /// The agent's terminal is gone, or is not there yet.
    Closed,
}

/// A message from an attached viewer to an agent's pseudo-terminal: typed keys, or the size of the viewer's window.
///
/// A viewer's first message is a size.
#[derive(Serialize, Deserialize)]
pub(crate) enum ViewerInput {
    Keys(Vec<u8>),
    Size { rows: u16, columns: u16 },
}

/// Returns the socket on which the pseudo-terminal of the step in `folder` accepts viewers.
pub(crate) fn socket_of(folder: &Path) -> Result<PathBuf> {
    Machine::private_path(folder, "view")
}

/// Attaches this process's terminal to the agent of the step in `folder`, and restores the terminal afterwards.
pub(crate) fn view(folder: &Path, termination: &TerminationSignal) -> Result<AttachOutcome> {
    view_after(ENTER_SCREEN, folder, termination)
}

/// The `main` function of the process in an agent's tmux pane, which shows the agent of the step in `folder` until that
/// ends. It stays on the pane's main screen, so that people can scroll back.
pub fn view_in_pane(folder: &Path, termination: &TerminationSignal) -> Result<()> {
    view_after(&[], folder, termination).map(drop)
}

/// As [`view`], with `preparation` as the bytes that are sent to the terminal first.
fn view_after(preparation: &[u8], folder: &Path, termination: &TerminationSignal) -> Result<AttachOutcome> {
    let Ok(agent) = UnixStream::connect(socket_of(folder)?) else { return Ok(AttachOutcome::Closed) };
    let usual = termios::tcgetattr(io::stdin()).cannot("use", "the terminal")?;
    let mut raw = usual.clone();
    raw.make_raw();
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw).cannot("use", "the terminal")?;
    let outcome = show(preparation).and_then(|()| relay(&agent, termination)).unwrap_or(AttachOutcome::Closed);
    let _ = show(LEAVE_SCREEN);
    termios::tcsetattr(io::stdin(), OptionalActions::Flush, &usual).cannot("restore", "the terminal").map(|()| outcome)
}

/// Passes the agent's output to the screen, and keys and sizes to the agent, until either side ends.
fn relay(mut agent: &UnixStream, termination: &TerminationSignal) -> io::Result<AttachOutcome> {
    let keyboard = io::stdin();
    let mut bytes = [0; 8192];
    let mut known_size = None;
    let send = move |input: ViewerInput| { agent }.write_all(&serde_json::to_vec(&input)?);
    while !termination.was_received() {
        let size = termios::tcgetwinsize(&keyboard).map(|size| (size.ws_row, size.ws_col))?;
        let (rows, columns) = if size.0.min(size.1) < 2 { (crate::ROWS, crate::COLUMNS) } else { size };
        if known_size.replace(size) != Some(size) {
            send(ViewerInput::Size { rows, columns })?;
        }
        let mut sources = [PollFd::new(&keyboard, PollFlags::IN), PollFd::new(agent, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut sources, Some(&TICK)))?;
        let [has_keys, has_output] = sources.map(|source| !source.revents().is_empty());
        if has_output {
            let count @ 1.. = agent.read(&mut bytes)? else { return Ok(AttachOutcome::Closed) };
            show(&bytes[..count])?;
        }
        if has_keys {
            let count = rustix::io::read(&keyboard, &mut bytes[..]).unwrap_or(0);
            let detach = (0..count).find(|at| DETACH.iter().any(|key| bytes[*at..count].starts_with(key)));
            send(ViewerInput::Keys(bytes[..detach.unwrap_or(count)].to_vec()))?;
            if count == 0 || detach.is_some() {
                break;
            }
        }
    }
    Ok(AttachOutcome::Detached)
}

fn show(bytes: &[u8]) -> io::Result<()> {
    io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
}
