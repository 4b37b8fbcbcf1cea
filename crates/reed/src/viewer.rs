//! A person's terminal, joined to an agent's pseudo-terminal.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, OptionalActions};
use serde::{Deserialize, Serialize};
use sys::{Dismissal, IoContext, Machine, Result};

/// Ctrl-], as terminals send it: plainly, and under the two protocols for modified keys that a client may turn on.
const DETACH: [&[u8]; 3] = [b"\x1d", b"\x1b[93;5u", b"\x1b[27;5;93~"];
const ENTER_SCREEN: &[u8] = b"\x1b[?1049h";
/// Turns off what an agent may have turned on: key protocols, mouse and focus reports, bracketed paste, its screen.
const LEAVE_SCREEN: &[u8] =
    b"\x1b[<u\x1b[>4m\x1b[?1000;1002;1003;1004;1006;2004;1l\x1b>\x1b[r\x1b[m\x1b[?25h\x1b[?1049l";
/// How often the terminal's size is looked at.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// Why a view ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Parting {
    Detached,
    /// What it showed is gone, or not there yet.
    Closed,
}

/// What a viewer sends. It begins with a size.
#[derive(Serialize, Deserialize)]
pub(crate) enum Input {
    Keys(Vec<u8>),
    Size { rows: u16, columns: u16 },
}

pub(crate) fn socket_of(folder: &Path) -> Result<PathBuf> {
    Machine::private_path(folder, "view")
}

pub(crate) fn view(folder: &Path, dismissal: &Dismissal) -> Result<Parting> {
    let Ok(agent) = UnixStream::connect(socket_of(folder)?) else { return Ok(Parting::Closed) };
    let usual = termios::tcgetattr(io::stdin()).cannot("use", "the terminal")?;
    let mut raw = usual.clone();
    raw.make_raw();
    termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw).cannot("use", "the terminal")?;
    let parting = show(ENTER_SCREEN).and_then(|()| relay(&agent, dismissal)).unwrap_or(Parting::Closed);
    let _ = show(LEAVE_SCREEN);
    termios::tcsetattr(io::stdin(), OptionalActions::Flush, &usual).cannot("restore", "the terminal").map(|()| parting)
}

fn relay(mut agent: &UnixStream, dismissal: &Dismissal) -> io::Result<Parting> {
    let keyboard = io::stdin();
    let mut bytes = [0; 8192];
    let mut known_size = None;
    let send = move |input: Input| { agent }.write_all(&serde_json::to_vec(&input)?);
    while !dismissal.has_come() {
        let size = termios::tcgetwinsize(&keyboard).map(|size| (size.ws_row, size.ws_col))?;
        let (rows, columns) = if size.0.min(size.1) < 2 { (crate::ROWS, crate::COLUMNS) } else { size };
        if known_size.replace(size) != Some(size) {
            send(Input::Size { rows, columns })?;
        }
        let mut sources = [PollFd::new(&keyboard, PollFlags::IN), PollFd::new(agent, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut sources, Some(&TICK)))?;
        let [has_keys, has_output] = sources.map(|source| !source.revents().is_empty());
        if has_output {
            let count @ 1.. = agent.read(&mut bytes)? else { return Ok(Parting::Closed) };
            show(&bytes[..count])?;
        }
        if has_keys {
            let count = rustix::io::read(&keyboard, &mut bytes[..]).unwrap_or(0);
            let detach = (0..count).find(|at| DETACH.iter().any(|key| bytes[*at..count].starts_with(key)));
            send(Input::Keys(bytes[..detach.unwrap_or(count)].to_vec()))?;
            if count == 0 || detach.is_some() {
                break;
            }
        }
    }
    Ok(Parting::Detached)
}

fn show(bytes: &[u8]) -> io::Result<()> {
    io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
}
