//! Runs a command so that none of its processes outlives its end, its deadline, or the process that asked for it.
//!
//! A helper process, the guard, stands between the caller and the command. Its stdin is a pipe from the caller. When
//! that pipe closes, on purpose or by the caller's death, the guard ends the command and all of its descendants.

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

use crate::reap::{self, ProcessTree, ResourceUsage};
use crate::{Interrupt, IoContext, Lease, Machine, Result, WaitOutcome, crash, process};

/// A log that grows past this starts again, with the last `LOG_KEPT` bytes.
const LOG_LIMIT: usize = 8 << 20;
const LOG_KEPT: usize = 64 << 10;
/// How often a command's memory and number of processes are compared with its limits.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(100);
/// How many times a guard may be killed before the command counts as failed, since a command may kill its own guard.
const DEATH_LIMIT: u32 = 3;
/// The start of the line that a guard logs when it has ended a command for exceeding a limit. The limit follows.
pub const OVER_LIMIT_MESSAGE: &str = "lyx ended it at its limit of";

/// Returns the command that starts a guard for the program and arguments in `words`. Pass it to [`run`] with the same
/// `log`, which gets the program's stdout and stderr.
pub fn command(machine: &Machine, words: &[OsString], log: &Path, limit: Option<ResourceUsage>) -> Command {
    let mut command = machine.helper("guard");
    let limits =
        limit.iter().flat_map(|it| [format!("--memory={}", it.memory), format!("--processes={}", it.processes)]);
    command.args(limits).arg(lease_of(log)).arg("--").args(words);
    command
}

/// Runs a guard that [`command`] has made, and returns the guarded program's exit code.
///
/// If the guard itself is killed, that says nothing about the program. So the program's remaining processes are ended,
/// and it is started again, twice at most.
pub fn run(mut command: Command, log: &Path, limit: Duration, interrupt: &Interrupt) -> Result<WaitOutcome<i32>> {
    let mut deaths = 0;
    loop {
        let token = process::delegate_token(&mut command);
        let waited = run_once(&mut command, log, limit, interrupt)?;
        if matches!(&waited, WaitOutcome::Finished(status) if status.code().is_none()) {
            reap::clean_up_orphans(&token)?;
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

fn run_once(
    command: &mut Command,
    log: &Path,
    limit: Duration,
    interrupt: &Interrupt,
) -> Result<WaitOutcome<ExitStatus>> {
    let output = File::create(log).cannot("write", log)?;
    command.stdin(Stdio::piped()).stdout(output.try_clone().cannot("write", log)?).stderr(output);
    let mut guard = crash::around("starting a check", || process::spawn(command))?;

    let guard_stdin = guard.stdin.take();
    let waited = interrupt.wait(Some(limit), move || guard.wait(), || drop(guard_stdin));
    crash::point("after a check");
    waited.try_map(|status| status.cannot("wait for", "a check"))
}

/// Returns the path of the [`Lease`] that tells when the last command that wrote to `log` ended, however it ended.
pub fn lease_of(log: &Path) -> PathBuf {
    log.with_extension("lease")
}

/// The `main` function of the guard process: runs the command in `words`, and returns its exit code.
pub fn supervise(lease: &Path, words: &[OsString], limit: Option<ResourceUsage>) -> Result<i32> {
    /// Something that wakes the guard: a child process has ended, or the caller has closed the guard's stdin.
    enum GuardEvent {
        ChildEnded,
        CallerGone,
    }
    process::take_delegated_token();
    let (sender, events) = mpsc::channel();
    let mut signals = Signals::new([SIGCHLD]).cannot("watch", "signals")?;
    let on_signal = sender.clone();
    std::thread::spawn(move || signals.forever().try_for_each(|_| on_signal.send(GuardEvent::ChildEnded)));
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        sender.send(GuardEvent::CallerGone)
    });

    let lease = Lease::take(lease);
    let (mut tree, logged) = start(words)?;
    let tick = limit.map_or(Lease::RENEWAL_INTERVAL, |_| SAMPLE_INTERVAL);
    let mut excess = None;
    while tree.exit_code().is_none() && excess.is_none() {
        match events.recv_timeout(tick) {
            Ok(GuardEvent::CallerGone) => break,
            _ => lease.renew(),
        }
        excess = limit.and_then(|limit| tree.usage()?.exceeded_limit(limit));
    }
    tree.end();
    // Only a process that cannot be killed still holds the pipe.
    let _ = logged.recv_timeout(Lease::RENEWAL_INTERVAL);
    let Some(excess) = excess else { return Ok(tree.exit_code().unwrap_or(1)) };
    writeln!(io::stdout(), "\n{OVER_LIMIT_MESSAGE} {excess}").cannot("write", "the log")?;
    Ok(128 + libc::SIGKILL)
}

/// Starts the command in `words`. Returns its process tree, and a receiver that is told when all output is in the log.
fn start(words: &[OsString]) -> Result<(ProcessTree, mpsc::Receiver<()>)> {
    let (output, input) = io::pipe().cannot("make", "a pipe")?;
    let log = File::from(io::stdout().as_fd().try_clone_to_owned().cannot("open", "the log")?);
    let mut program = process::trusted_command(words.first().cloned().unwrap_or_default());
    program.args(words.iter().skip(1)).stdout(input.try_clone().cannot("make", "a pipe")?).stderr(input);
    let (done, logged) = mpsc::channel();
    std::thread::spawn(move || {
        copy_bounded(output, log);
        done.send(())
    });
    Ok((ProcessTree::start(&mut program)?, logged))
}

/// Copies `output` to `log`, keeping the log near [`LOG_LIMIT`] at most. Write errors are ignored: a full disk loses
/// output, and must not fail the command.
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
