//! Runs a command so that nothing of it outlives its end, its deadline, or the process that asked for it.
//!
//! A helper process, the guard, stands between the two. Its stdin is a pipe from the caller, and when that
//! closes, on purpose or by the caller's death, it ends the command's whole family.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use signal_hook::consts::SIGCHLD;
use signal_hook::iterator::Signals;

use crate::clock::Timestamp;
use crate::reap::{self, Family, Load};
use crate::{Interrupt, IoContext, Lease, Machine, Result, Waited, crash, process};

/// A log that grows past this starts again, with the last `LOG_KEPT` bytes.
const LOG_LIMIT: usize = 8 << 20;
const LOG_KEPT: usize = 64 << 10;
/// How often a family is held against its limits.
const SAMPLE: Duration = Duration::from_millis(100);
/// A command that kills its own guard must fail in the end.
const DEATH_LIMIT: u32 = 3;
/// What a guard writes before the limit at which it has ended a command.
pub const OVERLOAD: &str = "lyx ended it at its limit of";

/// The guard for the program and arguments in `words`, which will write both of their streams to `log`.
pub fn command(machine: &Machine, words: &[OsString], log: &Path, limit: Option<Load>) -> Command {
    let mut command = machine.helper("guard");
    let limits =
        limit.iter().flat_map(|it| [format!("--memory={}", it.memory), format!("--processes={}", it.processes)]);
    command.args(limits).arg(lease_of(log)).arg("--").args(words);
    command
}

/// Runs a [`command`], and gives its exit code. A guard's own death says nothing of the command, so what is left of
/// that is ended, and it is started again.
pub fn run(mut command: Command, log: &Path, limit: Duration, interrupt: &Interrupt) -> Result<Waited<i32>> {
    let mut deaths = 0;
    loop {
        let token = process::delegate(&mut command);
        let waited = run_once(&mut command, log, limit, interrupt)?;
        if matches!(&waited, Waited::Finished(status) if status.code().is_none()) {
            reap::outlast(&token)?;
            deaths += 1;
            if deaths < DEATH_LIMIT {
                log::info!("the process that watched a check was killed, so the check is run again");
                continue;
            }
            let mut output = File::options().append(true).open(log).cannot("write", log)?;
            writeln!(output, "\nThe process that started it was killed, {deaths} times in a row.")
                .cannot("write", log)?;
        }
        return waited.try_map(|status| Ok(process::exit_code(status)));
    }
}

fn run_once(command: &mut Command, log: &Path, limit: Duration, interrupt: &Interrupt) -> Result<Waited<ExitStatus>> {
    let output = File::create(log).cannot("write", log)?;
    command.stdin(Stdio::piped()).stdout(output.try_clone().cannot("write", log)?).stderr(output);
    let mut guard = crash::around("starting a check", || process::spawn(command))?;

    let lifeline = guard.stdin.take();
    let waited = interrupt.wait(Some(limit), move || guard.wait(), || drop(lifeline));
    crash::point("after a check");
    waited.try_map(|status| status.cannot("wait for", "a check"))
}

/// When the last command that wrote to `log` ended, however it ended.
pub fn ended(log: &Path) -> Option<Timestamp> {
    Lease::ended(&lease_of(log))
}

fn lease_of(log: &Path) -> PathBuf {
    log.with_extension("lease")
}

/// The guard's own `main`. Returns the command's exit code.
pub fn supervise(lease: &Path, words: &[OsString], limit: Option<Load>) -> Result<i32> {
    enum Event {
        ChildEnded,
        CallerGone,
    }
    process::take_delegated_token();
    let (sender, events) = mpsc::channel();
    let mut signals = Signals::new([SIGCHLD]).cannot("watch", "signals")?;
    let on_signal = sender.clone();
    std::thread::spawn(move || signals.forever().try_for_each(|_| on_signal.send(Event::ChildEnded)));
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        sender.send(Event::CallerGone)
    });

    let lease = Lease::take(lease);
    let (mut family, logged) = start(words)?;
    let tick = limit.map_or(Lease::TERM, |_| SAMPLE);
    let mut excess = None;
    while family.exit_code().is_none() && excess.is_none() {
        match events.recv_timeout(tick) {
            Ok(Event::CallerGone) => break,
            _ => lease.renew(),
        }
        excess = limit.and_then(|limit| family.load()?.excess_over(limit));
    }
    family.end();
    // Only a process that cannot be killed still holds the pipe.
    let _ = logged.recv_timeout(Lease::TERM);
    let Some(excess) = excess else { return Ok(family.exit_code().unwrap_or(1)) };
    writeln!(io::stdout(), "\n{OVERLOAD} {excess}").cannot("write", "the log")?;
    Ok(128 + libc::SIGKILL)
}

/// The receiver is told when all of the family's output is in the log.
fn start(words: &[OsString]) -> Result<(Family, mpsc::Receiver<()>)> {
    let (output, input) = io::pipe().cannot("make", "a pipe")?;
    let log = File::from(io::stdout().as_fd().try_clone_to_owned().cannot("open", "the log")?);
    let mut program = process::trusted_command(words.first().cloned().unwrap_or_default());
    program.args(words.iter().skip(1)).stdout(input.try_clone().cannot("make", "a pipe")?).stderr(input);
    let (done, logged) = mpsc::channel();
    std::thread::spawn(move || {
        copy_bounded(output, log);
        done.send(())
    });
    Ok((Family::start(&mut program)?, logged))
}

/// A full disk loses output, and must not fail the command.
fn copy_bounded(mut output: impl Read, mut log: File) {
    let mut chunk = vec![0; LOG_KEPT];
    let mut tail = Vec::new();
    let mut size = 0;
    while let Some(read) = output.read(&mut chunk).ok().filter(|read| *read > 0).and_then(|read| chunk.get(..read)) {
        if size > LOG_LIMIT {
            let _ = log.set_len(0).and_then(|()| log.rewind()).and_then(|()| log.write_all(&tail));
            size = tail.len();
        }
        let _ = log.write_all(read);
        size += read.len();
        tail.extend(read);
        tail.drain(..tail.len().saturating_sub(LOG_KEPT));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_stays_bounded_and_keeps_the_end() {
        let log = tempfile::NamedTempFile::new().unwrap();
        let output = io::repeat(b'a').take(3 * LOG_LIMIT as u64).chain(&b"the end"[..]);
        copy_bounded(output, log.reopen().unwrap());
        let kept = std::fs::read(log.path()).unwrap();
        assert!((LOG_KEPT..=LOG_LIMIT + LOG_KEPT).contains(&kept.len()) && kept.ends_with(b"athe end"));
    }
}
