//! A tmux pane, lent to an agent.
//!
//! The pane runs only a placeholder, which gives up its terminal and then waits for the pane's owner to go away.
//! So no prompt or secret passes through tmux, and a pane cannot outlive its step.

use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use sys::{Code, Error, IoContext, Machine, Result, fs, process};

use crate::{COLUMNS, ROWS};

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A server whose last session has just ended may still accept a client, and then exit.
const TRIES: u32 = 5;

pub(crate) struct Pane {
    server: Server,
    id: String,
    _placeholder: UnixStream,
}

struct Server {
    program: PathBuf,
    socket: PathBuf,
}

impl Pane {
    pub fn open(
        program: &Path,
        socket: &Path,
        machine: &Machine,
        folder: &Path,
        command: &mut Command,
    ) -> Result<Self> {
        let server = Server { program: program.to_owned(), socket: socket.to_owned() };
        let rendezvous = Machine::socket(folder, "pane")?;
        fs::remove_file(&rendezvous)?;
        let listener = UnixListener::bind(&rendezvous).cannot("listen on", &rendezvous)?;

        let (size, placeholder) = ([COLUMNS, ROWS].map(|length| length.to_string()), machine.helper_words("pane"));
        let format = "#{pane_id} #{pane_tty} #{pid} #{default-terminal}";
        let mut words =
            vec!["new-session", "-d", "-x", &size[0], "-y", &size[1], "-n", "agent", "-P", "-F", format, "--"];
        words.extend(placeholder.iter().map(String::as_str).chain(rendezvous.to_str()));
        let reply = (1..TRIES).fold(server.ask(&words), |reply, _| reply.or_else(|_| server.ask(&words)));

        let placeholder = reply.as_ref().ok().map(|_| accept(listener));
        fs::remove_file(&rendezvous)?;
        let reply = reply?;
        let (Some(Some(placeholder)), [id, device, pid, term]) =
            (placeholder, &reply.split_whitespace().collect::<Vec<_>>()[..])
        else {
            return Err(failure("its pane did not start"));
        };
        command.env("TERM", term).env("TMUX_PANE", id).env("TMUX", format!("{},{pid},0", socket.display()));
        process::give_terminal(command, device.as_ref())?;
        Ok(Self { server, id: id.to_string(), _placeholder: placeholder })
    }

    pub fn screen(&self) -> String {
        self.server.ask(&["capture-pane", "-p", "-J", "-t", &self.id]).unwrap_or_default()
    }
}

impl Server {
    /// The user's tmux.conf is not read, so none of its settings can change what happens here.
    fn ask(&self, words: &[&str]) -> Result<String> {
        let mut command = process::command(&self.program);
        command.current_dir("/").args(["-u", "-f", "/dev/null", "-S"]).arg(&self.socket).args(words);
        let output = process::capture(&mut command, &[], TIME_LIMIT)?;
        if output.code != 0 || output.stdout.is_empty() {
            return Err(failure(&output.stderr));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

fn accept(listener: UnixListener) -> Option<UnixStream> {
    let (sender, connection) = mpsc::channel();
    std::thread::spawn(move || sender.send(listener.accept()));
    Some(connection.recv_timeout(TIME_LIMIT).ok()?.ok()?.0)
}

fn failure(said: &str) -> Error {
    Error::new(Code::Client, format!("tmux gave the agent no terminal: {said}"))
        .hint("lyx config shuttle --set host=pty")
}

/// The placeholder's `main`.
pub fn hold_pane(rendezvous: &Path) -> Result<()> {
    process::release_terminal()?;
    let mut owner = UnixStream::connect(rendezvous).cannot("connect to", rendezvous)?;
    io::copy(&mut owner, &mut io::sink()).map(drop).cannot("read", rendezvous)
}
