//! Runs a shell command so that nothing of it outlives its end, its deadline, or the process that asked for it.
//!
//! A helper process, the guard, stands between the two. Its stdin is a pipe from the caller, and when that
//! closes, on purpose or by the caller's death, it ends the command's whole family.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use signal_hook::consts::SIGCHLD;
use signal_hook::iterator::Signals;

use crate::clock::Timestamp;
use crate::process::{self, Orphan};
use crate::reap::Family;
use crate::{Interrupt, IoContext, Lease, Machine, Result, Waited, crash};

/// Runs `script` through `sh -c` in `folder`, with both output streams in `log`, and gives its exit code.
pub fn run(
    machine: &Machine,
    script: &str,
    folder: &Path,
    log: &Path,
    limit: Duration,
    interrupt: &Interrupt,
) -> Result<Waited<i32>> {
    let output = File::create(log).cannot("write", log)?;
    let mut command = machine.helper("guard");
    command.arg(lease_of(log)).args(["--", script]).current_dir(folder).stdin(Stdio::piped());
    command.stdout(output.try_clone().cannot("write", log)?).stderr(output);
    let mut guard = crash::around("starting a check", || process::spawn(process::own(&mut command, Orphan::Ended)))?;

    let lifeline = guard.stdin.take();
    let waited = interrupt.wait(Some(limit), move || guard.wait(), || drop(lifeline));
    crash::point("after a check");
    waited.try_map(|status| status.map(process::exit_code).cannot("wait for", script))
}

/// When the last command that wrote to `log` ended, however it ended.
pub fn ended(log: &Path) -> Option<Timestamp> {
    Lease::ended(&lease_of(log))
}

fn lease_of(log: &Path) -> PathBuf {
    log.with_extension("lease")
}

/// The guard's own `main`. Returns the command's exit code.
pub fn supervise(lease: &Path, script: &str) -> Result<i32> {
    enum Event {
        ChildEnded,
        CallerGone,
    }
    let (sender, events) = mpsc::channel();
    let mut signals = Signals::new([SIGCHLD]).cannot("watch", "signals")?;
    let on_signal = sender.clone();
    std::thread::spawn(move || signals.forever().try_for_each(|_| on_signal.send(Event::ChildEnded)));
    std::thread::spawn(move || {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        sender.send(Event::CallerGone)
    });

    let lease = Lease::take(lease);
    let mut shell = process::command("sh");
    let mut family = Family::start(shell.args(["-c", "--", script]).stdout(Stdio::inherit()).stderr(Stdio::inherit()))?;
    while family.exit_code().is_none() && !matches!(events.recv_timeout(Lease::TERM), Ok(Event::CallerGone)) {
        lease.renew();
    }
    family.end();
    Ok(family.exit_code().unwrap_or(1))
}
