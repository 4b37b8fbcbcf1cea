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
use sys::{Code, Dismissal, Error, IoContext, Machine, Result, fs, process};

use crate::log::Recorder;
use crate::{COLUMNS, Parting, ROWS};

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// A server whose last session has just ended may still accept a client, and then exit.
const TRIES: u32 = 5;
const WINDOW: &str = "=lyx:";
const LAYOUT: &str = "select-layout -t =lyx: main-horizontal";
const PANE_FACTS: &str = "#{pane_id} #{pane_tty} #{pid} #{default-terminal}";

/// A tmux server of lyx's own, for one task.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Server {
    pub(crate) program: PathBuf,
    pub socket: PathBuf,
    /// The command of the status pane; empty for none.
    pub(crate) status: Vec<String>,
}

pub(crate) struct Pane {
    server: Server,
    id: String,
    _placeholder: UnixStream,
}

impl Pane {
    pub fn open(server: &Server, machine: &Machine, folder: &Path, command: &mut Command) -> Result<(Self, Recorder)> {
        let tap = Machine::private_path(folder, "tap")?;
        fs::remove_file(&tap)?;
        rustix::fs::mkfifoat(rustix::fs::CWD, &tap, rustix::fs::Mode::RWXU).cannot("create", &tap)?;

        // Each try has its own socket, or a pane of one that failed half way could answer for the next.
        let add = |number: u32, has_window| {
            let rendezvous = Machine::private_path(folder, &format!("pane{number}"))?;
            fs::remove_file(&rendezvous)?;
            let listener = UnixListener::bind(&rendezvous).cannot("listen on", &rendezvous)?;
            let words = [&machine.helper_words("pane")[..], &[rendezvous.to_string_lossy().into_owned()]].concat();
            let added = server.add_pane(has_window, &words, &tap).map(|reply| (accept(listener), reply));
            fs::remove_file(&rendezvous).and(added)
        };
        // A socket nearly always has its server, so that is asked only after a failure.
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
        let recorder =
            Recorder::start(folder, move || File::open(&tap).inspect(|_| drop(fs::remove_file(&tap))), |_| ());
        Ok((Self { server: server.clone(), id: id.to_string(), _placeholder: placeholder }, recorder))
    }

    pub fn screen(&self) -> String {
        self.server.ask(&["capture-pane", "-p", "-J", "-t", &self.id], "").unwrap_or_default()
    }

    pub fn paste(&self, text: &str) -> Result<()> {
        let words = format!("load-buffer -b {0} - ; paste-buffer -d -p -r -b {0} -t {0}", self.id);
        self.server.ask(&Vec::from_iter(words.split(' ')), text).map(drop)
    }

    pub fn press(&self, key: &str) -> Result<()> {
        // Someone who has scrolled back is in copy mode, which would take the key.
        self.server.ask(&["copy-mode", "-q", "-t", &self.id, ";", "send-keys", "-t", &self.id, key], "").map(drop)
    }

    pub fn stop_copying(&self) {
        let _ = self.server.ask(&["pipe-pane", "-t", &self.id], "");
    }
}

impl Server {
    /// Gives the facts of a new pane that runs `command`, and whose output is copied to `tap`.
    fn add_pane(&self, has_window: bool, command: &[String], tap: &Path) -> Result<String> {
        let mut call = Call::default();
        if !has_window {
            call.add(&format!("new-session -d -s lyx -n task -x {COLUMNS} -y {ROWS}"));
        }
        if !has_window && !self.status.is_empty() {
            call.running(&self.status).add("; split-window -t =lyx:");
        } else if has_window {
            call.add("split-window -t =lyx:");
        }
        call.add("-P -F").add_word(PANE_FACTS).running(command);
        call.add("; pipe-pane -t =lyx:").add_word(&format!("exec cat >{}", tap.display()));
        if !has_window {
            call.add("; set -g main-pane-height 4 ; set -g status off ; set -s escape-time 10 ; bind -n C-] detach");
            // Before 3.3 there is no such hook, which only `set -q` passes over.
            call.add("; set -gq window-resized").add_word(LAYOUT);
        }
        self.ask(&Vec::from_iter(call.add(";").add(LAYOUT).0.iter().map(String::as_str)), "")
    }

    pub(crate) fn attach(&self, dismissal: &Dismissal) -> Result<Parting> {
        if !self.is_up() {
            return Ok(Parting::Closed);
        }
        let mut client =
            process::spawn(self.aim(&mut process::on_our_terminal(&self.program)).args(["attach", "-t", WINDOW]))?;
        while client.try_wait().cannot("wait for", "tmux")?.is_none() {
            if dismissal.has_come() {
                let _ = rustix::process::kill_process(Pid::from_child(&client), Signal::TERM);
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        match (self.is_up(), client.wait().cannot("wait for", "tmux")?.success() || dismissal.has_come()) {
            (false, _) => Ok(Parting::Closed),
            (true, true) => Ok(Parting::Detached),
            (true, false) => Err(failure("it cannot use this terminal")),
        }
    }

    pub(crate) fn close(&self) {
        if self.socket.exists() {
            let start = Instant::now();
            let _ = self.ask(&["kill-server"], "");
            // It answers before it has ended its panes.
            while UnixStream::connect(&self.socket).is_ok() && start.elapsed() < Duration::from_secs(2) {
                std::thread::sleep(Duration::from_millis(2));
            }
            let _ = fs::remove_file(&self.socket);
        }
    }

    fn is_up(&self) -> bool {
        self.ask(&["has-session", "-t", WINDOW], "").is_ok()
    }

    /// The user's tmux.conf is not read, so none of its settings can change what happens here.
    fn aim<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir("/").args(["-u", "-f", "/dev/null", "-S"]).arg(&self.socket)
    }

    fn ask(&self, words: &[&str], input: &str) -> Result<String> {
        let output =
            process::capture(self.aim(&mut process::command(&self.program)).args(words), input.as_bytes(), TIME_LIMIT)?;
        if output.code != 0 {
            return Err(failure(&output.stderr));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// The words of several tmux commands.
#[derive(Default)]
struct Call(Vec<String>);

impl Call {
    fn add(&mut self, words: &str) -> &mut Self {
        self.0.extend(words.split(' ').map(String::from));
        self
    }

    /// A semicolon at a word's end would end the command.
    fn add_word(&mut self, word: &str) -> &mut Self {
        self.0.push(word.strip_suffix(';').map_or(word.to_owned(), |start| format!("{start}\\;")));
        self
    }

    fn running(&mut self, command: &[String]) -> &mut Self {
        command.iter().fold(self.add("--"), |call, word| call.add_word(word))
    }
}

fn accept(listener: UnixListener) -> Option<UnixStream> {
    let (sender, connection) = mpsc::channel();
    std::thread::spawn(move || sender.send(listener.accept()));
    Some(connection.recv_timeout(TIME_LIMIT).ok()?.ok()?.0)
}

fn failure(said: &str) -> Error {
    Error::new(Code::Client, format!("tmux failed: {said}")).hint("lyx config shuttle --set host=pty")
}

/// The placeholder's `main`.
pub fn hold_pane(rendezvous: &Path) -> Result<()> {
    process::release_terminal()?;
    let mut owner = UnixStream::connect(rendezvous).cannot("connect to", rendezvous)?;
    io::copy(&mut owner, &mut io::sink()).map(drop).cannot("read", rendezvous)
}
