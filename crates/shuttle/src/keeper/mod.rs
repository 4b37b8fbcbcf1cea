//! The keeper: a detached process that sees one attempt through, and ends everything that the agent started.

mod enclosing;
mod socket;
mod typist;
mod watch;

use std::path::Path;
use std::time::Duration;

use confine::{ProgramConfinement, Workplace};
use reed::AgentTerminal;
use sys::reap::ProcessTree;
use sys::{Error, ErrorCode, IoContext, Lease, Lock, Machine, Result, clock, fs, stored};
use tokio::signal::unix::{SignalKind, signal};

use self::socket::Listener;
pub use self::socket::{Request, relay_hook};
pub(crate) use self::socket::{ask_to_stop, tell};
pub(crate) use self::watch::Progress;
use self::watch::Watch;
use crate::client::Start;
use crate::orders::Orders;
use crate::session::Session;
use crate::{Attempt, Ending, Engine, Limit, Outcome};

const LONGEST_BACKOFF: Duration = Duration::from_secs(1800);
/// `EX_TEMPFAIL`, by which a `command` agent says that its provider has told it to wait.
const TRY_LATER: i32 = 75;

/// The keeper's `main`. The attempt's lock is its stdin.
pub fn keep(machine: &Machine, folder: &Path) -> Result<()> {
    let attempt = Attempt { folder: folder.to_owned() };
    let _lock = Lock::inherit(&attempt.lock())?;
    let _idle = sys::IdleMemoryRelease::begin();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().cannot("start", "the keeper")?;
    let outcome = runtime.block_on(see_through(machine, &attempt));
    // The driver does this again, and then tells of a failure.
    let _ = attempt.undo_changed_settings();
    stored::save(&attempt.outcome(), &outcome.unwrap_or_else(|error| Outcome::now(Ending::Unusable { error })))
}

/// The words in which complaints go back to a session.
pub(crate) fn send_back(complaints: &[String]) -> String {
    let list: String = complaints.iter().map(|complaint| format!("- {complaint}\n")).collect();
    format!("lyx did not accept your outputs:\n\n{list}\nMend them in place, at the paths that you were given.\n")
}

async fn see_through(machine: &Machine, attempt: &Attempt) -> Result<Outcome> {
    let mut orders: Orders =
        stored::load(&attempt.orders())?.ok_or(std::io::ErrorKind::NotFound).cannot("read", attempt.orders())?;
    let lease = Lease::take(&attempt.lease());
    let listener = Listener::bind(attempt)?;
    let enclosure = enclosing::enclose(machine, attempt, &orders, listener.path())?;
    let mut outcome = run(machine, attempt, &orders, &lease, &listener, enclosure.as_ref()).await;
    // The conversation may be on another machine, or cleaned away. The prompt is whole without it.
    let has_not_started =
        |outcome: &Outcome| matches!(outcome.ending, Ending::Unusable { .. }) && outcome.session.is_none();
    if outcome.as_ref().is_ok_and(has_not_started) && orders.job.continuation.take().is_some() {
        outcome = run(machine, attempt, &orders, &lease, &listener, enclosure.as_ref()).await;
    }
    enclosure.map(ProgramConfinement::leave_git_directory).transpose()?;
    let mut outcome = outcome?;
    if orders.enclosing.as_ref().is_none_or(|it| it.boundary.workplace != Workplace::UsersCheckout) {
        // Without a seal the attempt is only taken for lost after a power cut. The driver tells of a broken worktree.
        let _ = attempt.seal(&orders.worktree);
    }
    if let Ending::Limited { detail, until } = &mut outcome.ending {
        let first = orders.allowance.backoff;
        let backoff = first.saturating_mul(2u32.saturating_pow(orders.job.limits_met)).min(LONGEST_BACKOFF.max(first));
        let after_backoff = clock::now().checked_add(backoff).unwrap_or(outcome.ended);
        let until = *until.insert(until.filter(|until| *until > clock::now()).unwrap_or(after_backoff));
        orders.meter.park(&Limit { spec: orders.job.spec, until, detail: detail.clone() })?;
    }
    Ok(outcome)
}

async fn run(
    machine: &Machine,
    attempt: &Attempt,
    orders: &Orders,
    lease: &Lease,
    listener: &Listener,
    enclosure: Option<&ProgramConfinement>,
) -> Result<Outcome> {
    let listen = |kind| signal(kind).cannot("watch", "signals");
    let mut child_ended = listen(SignalKind::child())?;
    let mut terminate = listen(SignalKind::terminate())?;

    let Start { mut command, typed } = start(machine, attempt, orders, listener.path(), enclosure)?;
    // A client asks whether it may trust a repository that it does not know, so it must first see the real one. It
    // calls a hook before it does any work.
    let mut unswitched = enclosure;
    if !matches!(orders.engine, Engine::Client { .. }) {
        unswitched.take().map(ProgramConfinement::switch_git).transpose()?;
    }
    command.current_dir(&orders.workdir).env("PWD", &orders.workdir).env("LYX_STEP", attempt.step_file());
    let terminal = AgentTerminal::open(&orders.host, machine, &attempt.folder, &mut command)?;
    let mut family = sys::crash::around("starting the agent", || ProcessTree::start(&mut command))?;
    drop(command);

    let session = match orders.engine {
        Engine::Client { client, .. } => Some(Session::new(client, attempt, orders, typed)),
        _ => None,
    };
    let mut watch = Watch::new(attempt, orders, &terminal, session);
    let mut is_gone = false;
    let ending = loop {
        lease.renew();
        tokio::select! {
            _ = child_ended.recv() => if let Some(code) = family.exit_code() {
                family.end();
                terminal.drain();
                is_gone = true;
                break match (code, watch.session.as_mut()) {
                    (0, None) => Ending::Done,
                    (1, _) if let Some(error) = confine::failure_to_start(&terminal.screen()) => Ending::Unusable { error },
                    (code, session) => exited(code, &terminal.screen(), session),
                };
            },
            Some(caller) = listener.accept() => match socket::read(caller).await {
                Some((Request::Stop, reply)) => {
                    reply.send(&Ok(String::new())).await;
                    break Ending::Stopped;
                }
                Some((request, reply)) => {
                    let is_a_hook = matches!(request, Request::Hook(_));
                    if let Some(Err(error)) = unswitched.take_if(|_| is_a_hook).map(ProgramConfinement::switch_git) {
                        break Ending::Unusable { error };
                    }
                    let answer = watch.serve(request);
                    // A tool that waits for this answer must not run past a cap.
                    if let Some(ending @ Ending::Capped) = watch.look() {
                        break ending;
                    }
                    reply.send(&answer).await;
                }
                None => {}
            },
            _ = terminate.recv() => break Ending::Stopped,
            () = tokio::time::sleep(watch.leisure()) => {}
        }
        let excess = enclosure.and_then(|it| it.limit).and_then(|limit| family.usage()?.exceeded_limit(limit));
        let overload = excess.map(|excess| Ending::Timeout { detail: format!("at its limit of {excess}") });
        if let Some(ending) = watch.look().or(overload) {
            break ending;
        }
    };
    if ending != Ending::Done || watch.session.is_some() {
        // For a person who asks what happened. Losing it loses nothing that lyx needs.
        let _ = fs::write_via(&attempt.folder, &attempt.screen(), terminal.screen());
    }
    if !is_gone {
        family.end();
        terminal.drain();
    }
    Ok(watch.conclude(ending))
}

fn start(
    machine: &Machine,
    attempt: &Attempt,
    orders: &Orders,
    socket: &Path,
    enclosure: Option<&ProgramConfinement>,
) -> Result<Start> {
    let launcher = enclosure.map(|enclosure| enclosure.launcher.clone()).unwrap_or_default();
    match &orders.engine {
        Engine::Client { client, program } => {
            let hook = shell_words::join(machine.helper_argv("hook").iter().map(String::as_str).chain(socket.to_str()));
            client.start(launcher.command(program), &hook, attempt, orders, machine)
        }
        Engine::Command { script } => {
            let mut command = launcher.command("sh");
            command.args(["-c", "--", script]).stdin(attempt.open_prompt()?);
            Ok(Start { command, typed: None })
        }
        Engine::Local(_) => {
            let mut command = machine.helper("local");
            command.arg(&attempt.folder);
            Ok(Start { command, typed: None })
        }
        Engine::Manual => Err(Error::new(ErrorCode::Damaged, "a manual step has no keeper")),
    }
}

fn exited(code: i32, screen: &str, session: Option<&mut Session<'_>>) -> Ending {
    // A session that is resumed knows what it did, and the rest of its screen is its own old prompt.
    let is_resumable = session.as_ref().is_some_and(|session| session.has_started());
    let detail = match sys::text::last_lines(screen, if is_resumable { 3 } else { usize::MAX }).as_str() {
        "" => format!("it exited with code {code}"),
        screen => format!("it exited with code {code}, after printing:\n{screen}"),
    };
    match (session, code) {
        (Some(session), _) => session.exited(detail),
        (None, TRY_LATER) => Ending::Limited { detail: sys::text::shorten_keeping_end(&detail, 500), until: None },
        // The shell's codes for a program that is missing or not executable.
        (None, 126 | 127) => Ending::Unusable {
            error: Error::new(ErrorCode::MissingProgram, format!("the agent's command cannot be run: {detail}"))
                .hint("the command runs where the agent works, so name programs by absolute paths: --agent-cmd CMD"),
        },
        (None, _) => Ending::Died { detail },
    }
}
