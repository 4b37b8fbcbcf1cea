//! A task's tmux window: a status pane, and a pane that is lent to each agent.
//!
//! An agent's pane runs only a placeholder, which gives up its terminal and then waits for the pane's owner to go
//! away. So no prompt or secret passes through tmux's command line, and a pane cannot outlive its step.

use std::fs::File;
use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};
use sys::{Error, ErrorCode, IoContext, Machine, Result, TerminationSignal, fs, process};

use crate::log::OutputRecorder;
use crate::{AttachOutcome, COLUMNS, ROWS};

/// How long to wait for a tmux command, or for a new pane's placeholder to connect.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// How many times to try adding a pane. A server whose last session has just ended may still accept a client, and then
/// exit.
const TRIES: u32 = 5;
/// The tmux target that names the task's window.
const WINDOW: &str = "=lyx:";
const LAYOUT: &str = "select-layout -t =lyx: main-horizontal";
/// The format in which tmux describes a new pane: its id, its terminal device, the server's process id, and TERM.
const PANE_FORMAT: &str = "#{pane_id} #{pane_tty} #{pid} #{default-terminal}";

/// A private tmux server that hosts one task's agents, given by the tmux program and the server's socket.
///
/// The server itself is started only when the first pane is added.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TmuxServer {
    pub(crate) program: PathBuf,
    pub socket: PathBuf,
    /// The command of the status pane; empty for none.
    pub(crate) status: Vec<String>,
}

/// A tmux pane whose terminal is lent to one agent. The pane closes when this value is dropped.
pub(crate) struct TmuxPane {
    server: TmuxServer,
    /// Tmux's id for the pane, such as `%1`.
    id: String,
    /// The connection to the placeholder process in the pane, which exits when this closes.
    _placeholder: UnixStream,
}

impl TmuxPane {
    /// Adds a pane to `server`, and makes its terminal the output and the controlling terminal of `command`. Returns
    /// the pane with the recorder that logs its output in `folder`.
    pub fn open(
        server: &TmuxServer,
        machine: &Machine,
        folder: &Path,
        command: &mut Command,
    ) -> Result<(Self, OutputRecorder)> {
        let output_pipe = Machine::private_path(folder, "tap")?;
        fs::remove_file(&output_pipe)?;
        rustix::fs::mkfifoat(rustix::fs::CWD, &output_pipe, rustix::fs::Mode::RWXU).cannot("create", &output_pipe)?;

        // Each try has its own socket, or a pane of one that failed half way could answer for the next.
        let add = |number: u32, has_window| {
            let placeholder_socket = Machine::private_path(folder, &format!("pane{number}"))?;
            fs::remove_file(&placeholder_socket)?;
            let listener = UnixListener::bind(&placeholder_socket).cannot("listen on", &placeholder_socket)?;
            let words =
                [&machine.helper_argv("pane")[..], &[placeholder_socket.to_string_lossy().into_owned()]].concat();
            let added = server.add_pane(has_window, &words, &output_pipe).map(|reply| (accept(listener), reply));
            fs::remove_file(&placeholder_socket).and(added)
        };
        // If the socket exists, the server nearly always runs, so tmux is asked about that only after a failure.
        let first = add(0, server.socket.exists());
        let (placeholder, reply) =
            (1..TRIES).fold(first, |added, number| added.or_else(|_| add(number, server.is_up())))?;
        let (Some(placeholder), [id, device, pid, term]) =
            (placeholder, &reply.split_whitespace().collect::<Vec<_>>()[..])
        else {
            return Err(failure("its pane did not start"));
        };
        command.env("TERM", term).env("TMUX_PANE", id).env("TMUX", format!("{},{pid},0", server.socket.display()));
        process::give_terminal(command, device.as_ref())?;
        let recorder = OutputRecorder::start(
            folder,
            move || File::open(&output_pipe).inspect(|_| drop(fs::remove_file(&output_pipe))),
            |_| (),
        );
        Ok((Self { server: server.clone(), id: id.to_string(), _placeholder: placeholder }, recorder))
    }

    pub fn screen(&self) -> String {
        self.server.run(&["capture-pane", "-p", "-J", "-t", &self.id], "").unwrap_or_default()
    }

    pub fn paste(&self, text: &str) -> Result<()> {
        let words = format!("load-buffer -b {0} - ; paste-buffer -d -p -r -b {0} -t {0}", self.id);
        self.server.run(&Vec::from_iter(words.split(' ')), text).map(drop)
    }

    pub fn press(&self, key: &str) -> Result<()> {
        // Someone who has scrolled back is in copy mode, which would take the key.
        self.server.run(&["copy-mode", "-q", "-t", &self.id, ";", "send-keys", "-t", &self.id, key], "").map(drop)
    }

    /// Stops tmux from copying the pane's output to the log, so that the recorder sees the output end.
    pub fn stop_copying(&self) {
        let _ = self.server.run(&["pipe-pane", "-t", &self.id], "");
    }
}

impl TmuxServer {
    /// Adds a pane that runs `command`, and whose output is copied to `output_pipe`. Makes the window first, unless
    /// `has_window`. Returns the pane's description in [`PANE_FORMAT`].
    fn add_pane(&self, has_window: bool, command: &[String], output_pipe: &Path) -> Result<String> {
        let mut arguments = TmuxArguments::default();
        if !has_window {
            arguments.add(&format!("new-session -d -s lyx -n task -x {COLUMNS} -y {ROWS}"));
        }
        if !has_window && !self.status.is_empty() {
            arguments.add_pane_command(&self.status).add("; split-window -t =lyx:");
        } else if has_window {
            arguments.add("split-window -t =lyx:");
        }
        arguments.add("-P -F").add_word(PANE_FORMAT).add_pane_command(command);
        arguments.add("; pipe-pane -t =lyx:").add_word(&format!("exec cat >{}", output_pipe.display()));
        if !has_window {
            arguments
                .add("; set -g main-pane-height 4 ; set -g status off ; set -s escape-time 10 ; bind -n C-] detach");
            // Tmux before 3.3 lacks this hook, and only `set -q` ignores an unknown one.
            arguments.add("; set -gq window-resized").add_word(LAYOUT);
        }
        self.run(&Vec::from_iter(arguments.add(";").add(LAYOUT).0.iter().map(String::as_str)), "")
    }

    pub(crate) fn attach(&self, termination: &TerminationSignal) -> Result<AttachOutcome> {
        if !self.is_up() {
            return Ok(AttachOutcome::Closed);
        }
        let mut client = process::spawn(
            self.add_server_options(&mut process::interactive_command(&self.program)).args(["attach", "-t", WINDOW]),
        )?;
        while client.try_wait().cannot("wait for", "tmux")?.is_none() {
            if termination.was_received() {
                let _ = rustix::process::kill_process(Pid::from_child(&client), Signal::TERM);
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        match (self.is_up(), client.wait().cannot("wait for", "tmux")?.success() || termination.was_received()) {
            (false, _) => Ok(AttachOutcome::Closed),
            (true, true) => Ok(AttachOutcome::Detached),
            (true, false) => Err(failure("it cannot use this terminal")),
        }
    }

    pub(crate) fn close(&self) {
        if self.socket.exists() {
            let start = Instant::now();
            let _ = self.run(&["kill-server"], "");
            // The server answers before it has ended its panes.
            while UnixStream::connect(&self.socket).is_ok() && start.elapsed() < Duration::from_secs(2) {
                std::thread::sleep(Duration::from_millis(2));
            }
            let _ = fs::remove_file(&self.socket);
        }
    }

    fn is_up(&self) -> bool {
        self.run(&["has-session", "-t", WINDOW], "").is_ok()
    }

    /// Points a tmux command at this server. The user's tmux.conf is not read, so none of its settings can change what
    /// happens here.
    fn add_server_options<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir("/").args(["-u", "-f", "/dev/null", "-S"]).arg(&self.socket)
    }

    /// Runs tmux with `words` as its arguments and `input` as its stdin, and returns what it prints.
    fn run(&self, words: &[&str], input: &str) -> Result<String> {
        let output = process::capture(
            self.add_server_options(&mut process::command(&self.program)).args(words),
            input.as_bytes(),
            TIME_LIMIT,
        )?;
        if output.code != 0 {
            return Err(failure(&output.stderr));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// The arguments of one call of tmux, which may hold several tmux commands with `;` between them.
#[derive(Default)]
struct TmuxArguments(Vec<String>);

impl TmuxArguments {
    /// Adds `words`, split at spaces.
    fn add(&mut self, words: &str) -> &mut Self {
        self.0.extend(words.split(' ').map(String::from));
        self
    }

    /// Adds one argument as it is. A semicolon at its end is escaped, since it would end the tmux command.
    fn add_word(&mut self, word: &str) -> &mut Self {
        self.0.push(word.strip_suffix(';').map_or(word.to_owned(), |start| format!("{start}\\;")));
        self
    }

    /// Adds the `command` that a new pane is to run.
    fn add_pane_command(&mut self, command: &[String]) -> &mut Self {
        command.iter().fold(self.add("--"), |arguments, word| arguments.add_word(word))
    }
}

/// Waits for one connection, or returns `None` after [`TIME_LIMIT`].
fn accept(listener: UnixListener) -> Option<UnixStream> {
    let (sender, connection) = mpsc::channel();
    std::thread::spawn(move || sender.send(listener.accept()));
    Some(connection.recv_timeout(TIME_LIMIT).ok()?.ok()?.0)
}

fn failure(said: &str) -> Error {
    Error::new(ErrorCode::Client, format!("tmux failed: {said}")).hint("lyx config shuttle --set host=pty")
}

/// The `main` function of the placeholder process in an agent's pane. It gives up the pane's terminal, and then waits
/// until the pane's owner closes the connection to `placeholder_socket`.
pub fn hold_pane(placeholder_socket: &Path) -> Result<()> {
    process::release_terminal()?;
    let mut owner = UnixStream::connect(placeholder_socket).cannot("connect to", placeholder_socket)?;
    io::copy(&mut owner, &mut io::sink()).map(drop).cannot("read", placeholder_socket)
}
