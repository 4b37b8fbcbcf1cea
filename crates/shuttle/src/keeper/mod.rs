//! The keeper: a detached process that sees one attempt through, and ends everything that the agent started.

mod socket;

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use reed::Terminal;
use sys::reap::Family;
use sys::{Code, Error, IoContext, Lease, Lock, Machine, Result, fs, process, stored};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

pub(crate) use self::socket::ask_to_stop;
pub use self::socket::relay_hook;
use self::socket::{Listener, Request};
use crate::attempt::Orders;
use crate::claude::Session;
use crate::{Attempt, Ending, Engine, Outcome};

/// A client fires its first hook within about a second. One that has not by now is showing a dialog.
const START_LIMIT: Duration = Duration::from_secs(15);

/// The keeper's `main`. The attempt's lock is its stdin.
pub fn keep(machine: &Machine, folder: &Path) -> Result<()> {
    let attempt = Attempt { folder: folder.to_owned() };
    let _lock = Lock::inherit(&attempt.lock())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().cannot("start", "the keeper")?;
    let outcome = runtime.block_on(run(machine, &attempt));
    stored::save(&attempt.outcome(), &outcome.unwrap_or_else(|error| Outcome::now(Ending::Unusable { error })))
}

/// The words in which complaints go back to a session.
pub(crate) fn send_back(complaints: &[String]) -> String {
    let list: String = complaints.iter().map(|complaint| format!("- {complaint}\n")).collect();
    format!("lyx did not accept your outputs:\n\n{list}\nMend them in place, at the paths that you were given.\n")
}

async fn run(machine: &Machine, attempt: &Attempt) -> Result<Outcome> {
    let orders: Orders =
        stored::load(&attempt.orders())?.ok_or(std::io::ErrorKind::NotFound).cannot("read", attempt.orders())?;
    let lease = Lease::take(&attempt.lease());
    let listener = Listener::bind(attempt)?;
    let watch = |kind| signal(kind).cannot("watch", "signals");
    let (mut child_ended, mut terminate) = (watch(SignalKind::child())?, watch(SignalKind::terminate())?);

    let (mut command, mut session) = client(machine, attempt, &orders, listener.path())?;
    // A file, since a prompt may be larger than an argument or a tmux command can be.
    let prompt = File::open(attempt.prompt()).cannot("read", attempt.prompt())?;
    command.current_dir(&orders.workdir).env("PWD", &orders.workdir).env("LYX_STEP", attempt.step_file()).stdin(prompt);
    let mut terminal = Terminal::open(&orders.host, machine, &attempt.folder, &mut command)?;
    let mut family = sys::crash::around("starting the agent", || Family::start(&mut command))?;
    drop(command);

    let (deadline, start_deadline) = (sleep(orders.timeout), sleep(START_LIMIT));
    tokio::pin!(deadline, start_deadline);
    let mut pulse = tokio::time::interval(Lease::TERM);
    let ending = loop {
        let awaits_start = session.as_ref().is_some_and(|session| !session.has_started());
        tokio::select! {
            _ = child_ended.recv() => if let Some(code) = family.exit_code() {
                family.end();
                terminal.drain();
                break exited(code, &terminal, session.as_ref());
            },
            Some(caller) = listener.accept() => match (socket::read(caller).await, &mut session) {
                (Some((Request::Stop, _)), _) => break Ending::Stopped,
                (Some((Request::Hook(event), reply)), Some(session)) => {
                    let response = session.on_hook(event, attempt, &orders);
                    reply.send(response.reply).await;
                    if let Some(ending) = response.ending {
                        break ending;
                    }
                }
                _ => {}
            },
            () = &mut start_deadline, if awaits_start => break Session::stalled(&terminal.screen(), &orders),
            () = &mut deadline => break Ending::Timeout { seconds: orders.timeout.as_secs() },
            _ = terminate.recv() => break Ending::Stopped,
            _ = pulse.tick() => lease.renew(),
        }
    };
    if ending != Ending::Done {
        // For a person who asks what happened. Losing it loses nothing that lyx needs.
        let _ = fs::write(&attempt.folder.join("screen.txt"), terminal.screen());
    }
    family.end();
    let outcome = Outcome::now(ending);
    Ok(match session {
        Some(session) => session.complete(outcome),
        None => outcome,
    })
}

fn client(machine: &Machine, attempt: &Attempt, orders: &Orders, socket: &Path) -> Result<(Command, Option<Session>)> {
    match &orders.engine {
        Engine::Claude { program, model } => {
            let hook =
                shell_words::join(machine.helper_words("hook").iter().map(String::as_str).chain(socket.to_str()));
            let command = crate::claude::command(program, model.as_deref(), &hook, attempt, orders)?;
            Ok((command, Some(Session::new(orders))))
        }
        Engine::Command { script } => {
            let mut command = process::command("sh");
            command.args(["-c", "--", script]);
            Ok((command, None))
        }
        Engine::Manual => Err(Error::new(Code::Damaged, "a manual step has no keeper")),
    }
}

fn exited(code: i32, terminal: &Terminal, session: Option<&Session>) -> Ending {
    if code == 0 && session.is_none() {
        return Ending::Done;
    }
    let detail = match terminal.screen().as_str() {
        "" => format!("it exited with code {code}"),
        screen => format!("it exited with code {code}, after printing:\n{screen}"),
    };
    match session {
        Some(session) => session.exited(detail),
        // The shell's codes for a program that is missing or not executable.
        None if matches!(code, 126 | 127) => Ending::Unusable {
            error: Error::new(Code::MissingProgram, format!("the agent's command cannot be run: {detail}")).hint(
                "the command runs in the task's worktree, so name programs by absolute paths: lyx run --agent-cmd CMD",
            ),
        },
        None => Ending::Died { detail },
    }
}
