//! The one place where processes are started.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use rustix::process::{Pid, Signal};

use crate::{Code, Error, IoContext, Result};

/// Variables that would point a child at another repository, tell it that it runs inside something else, or give it a
/// fleet's keys.
const SCRUBBED: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
    "LYX_STEP",
    "TEMPORAL_API_KEY",
    "TEMPORAL_CODEC_AUTH",
    "TEMPORAL_TLS_CLIENT_KEY_DATA",
    "TEMPORAL_TLS_CLIENT_KEY_PATH",
    "TMUX",
    "TMUX_PANE",
    OWNER,
];

/// Temporal sends each such variable as a header, which may be a credential.
const SCRUBBED_PREFIX: &[u8] = b"TEMPORAL_GRPC_META_";

/// The variables that hold a token for GitHub. Only git's network commands, `gh` and lyx's own driver inherit them.
pub const TOKENS: [&str; 4] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];

/// The variable by which a dead process's descendants are found.
pub(crate) const OWNER: &str = "LYX_OWNER";

/// What becomes of a child that outlives the process that started it.
#[derive(Debug, Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Orphan {
    /// Agents and checks are ended.
    Ended,
    /// Git is awaited, since ending it would leave its work half done.
    Awaited,
}

static TOKEN: OnceLock<String> = OnceLock::new();

/// Names this process. Unlike its id, the name is never reused.
pub fn token() -> &'static str {
    TOKEN.get_or_init(unique_name)
}

/// Marks a helper with a new token, which begins with ours. What the helper starts is found by either of the two.
pub(crate) fn delegate(helper: &mut Command) -> String {
    let delegated = format!("{}.{}", token(), unique_name());
    helper.env(OWNER, format!("{}:{delegated}", Orphan::Ended));
    delegated
}

/// The helper's side of [`delegate`].
#[expect(clippy::disallowed_methods, reason = "the variable is this module's own")]
pub(crate) fn take_delegated_token() {
    if let Some((_, delegated)) = std::env::var(OWNER).unwrap_or_default().split_once(':') {
        TOKEN.get_or_init(|| delegated.to_owned());
    }
}

/// A name that nothing else has, on any machine.
pub fn unique_name() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// A command with a scrubbed environment, no input and no output, in a session of its own: it cannot prompt on
/// the user's terminal, and Ctrl-C there does not reach it.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = trusted_command(program);
    withhold_tokens(&mut command);
    command
}

/// As [`command`], for a program that may have the [`TOKENS`].
#[expect(unsafe_code, reason = "only the child itself can start a session")]
pub fn trusted_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = on_our_terminal(program);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: setsid and signal are async-signal-safe, and the closure allocates nothing.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            // `nohup` and `&` have these ignored. An agent that inherited that would outlive its terminal.
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
                libc::signal(signal, libc::SIG_DFL);
            }
            Ok(())
        })
    };
    command
}

/// A command with a scrubbed environment that shares this process's terminal, for a person to use.
#[expect(clippy::disallowed_methods, reason = "the one spawn point")]
pub fn on_our_terminal(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(SCRUBBED_PREFIX)) {
        command.env_remove(name);
    }
    for name in SCRUBBED {
        command.env_remove(name);
    }
    command
}

/// A command that has all of this process's environment and streams, and the usual effect of each signal.
#[expect(clippy::disallowed_methods, reason = "the environment is the one that the program is meant to have")]
#[expect(unsafe_code, reason = "a signal that is ignored stays so across exec")]
pub fn in_our_place(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    // SAFETY: signal is async-signal-safe, and the closure allocates nothing.
    unsafe {
        command.pre_exec(|| {
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
                libc::signal(signal, libc::SIG_DFL);
            }
            Ok(())
        })
    };
    command
}

/// Leaves the programs that this process starts only the capabilities with these numbers, even if they run as root.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "the safe wrapper is behind a feature that nothing else needs")]
pub fn keep_only_capabilities(kept: &[u64]) {
    for capability in (0..64u64).filter(|capability| !kept.contains(capability)) {
        // SAFETY: it takes only numbers. It fails for one that the kernel does not know, and for a user who has none.
        unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0u64, 0u64, 0u64) };
    }
}

pub fn withhold_tokens(command: &mut Command) -> &mut Command {
    TOKENS.into_iter().fold(command, Command::env_remove)
}

/// Gives the command a secret that stands in no variable and no named file. It reads it from the path that is returned.
#[expect(unsafe_code, reason = "only the child must keep the file open")]
pub fn hand_secret(command: &mut Command, secret: &str) -> Result<String> {
    let file = buffer(secret.as_bytes()).cannot("make a buffer for", command.get_program())?;
    let path = format!("/dev/fd/{}", file.as_raw_fd());
    // SAFETY: fcntl is async-signal-safe, and the closure owns the file.
    unsafe { command.pre_exec(move || Ok(rustix::io::fcntl_setfd(&file, rustix::io::FdFlags::empty())?)) };
    Ok(path)
}

/// Marks the command and its descendants as this process's own, for whoever inherits its locks.
pub fn own(command: &mut Command, orphan: Orphan) -> &mut Command {
    command.env(OWNER, format!("{orphan}:{}", token()))
}

/// Makes `terminal` the command's output and its controlling terminal.
#[expect(unsafe_code, reason = "only the child itself can take a controlling terminal")]
pub fn give_terminal(command: &mut Command, terminal: &Path) -> Result<()> {
    let file = open_terminal(terminal)?;
    command.stdout(file.try_clone().cannot("open", terminal)?).stderr(file);
    // SAFETY: descriptor 1 is open when the closure runs, and the ioctl is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(rustix::process::ioctl_tiocsctty(BorrowedFd::borrow_raw(1))?)) };
    Ok(())
}

/// Makes the terminal that the command is given for its output its input too.
#[expect(unsafe_code, reason = "the terminal is opened only later")]
pub fn read_from_terminal(command: &mut Command) {
    // SAFETY: dup2 is async-signal-safe, and touches no memory.
    unsafe { command.pre_exec(|| if libc::dup2(1, 0) == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }) };
}

/// Gives up this process's controlling terminal, so that another session can take it.
#[expect(unsafe_code, reason = "no safe wrapper has this ioctl")]
pub fn release_terminal() -> Result<()> {
    // SAFETY: ignoring a signal and an ioctl without an argument touch no memory of ours.
    let result = unsafe {
        libc::signal(libc::SIGHUP, libc::SIG_IGN);
        libc::ioctl(io::stdin().as_raw_fd(), libc::TIOCNOTTY as _)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()).cannot("release", "the terminal") }
}

fn open_terminal(path: &Path) -> Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).cannot("open", path)
}

pub fn spawn(command: &mut Command) -> Result<Child> {
    command.spawn().map_err(|cause| {
        let program = command.get_program().to_string_lossy();
        match command.get_current_dir().filter(|folder| !folder.is_dir()) {
            Some(folder) => Error::new(Code::Io, format!("cannot run {program}: {} is gone", folder.display())),
            None if cause.kind() == io::ErrorKind::NotFound => {
                Error::new(Code::MissingProgram, format!("{program} is not installed"))
                    .hint(format!("install {program}, and put it on PATH"))
            }
            None => Error::new(Code::Io, format!("cannot run {program}: {cause}")),
        }
    })
}

/// What a finished process printed.
#[derive(Debug)]
pub struct Captured {
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// Runs `command` to its end. Its streams are files, not pipes, so a daemon that it leaves behind stalls nothing.
pub fn capture(command: &mut Command, input: &[u8], limit: Duration) -> Result<Captured> {
    let program = command.get_program().to_owned();
    let streams = || -> io::Result<[File; 3]> { Ok([buffer(input)?, buffer(&[])?, buffer(&[])?]) };
    let [stdin, stdout, stderr] = streams().cannot("make buffers for", &program)?;
    let share = |file: &File| file.try_clone().cannot("make buffers for", &program);
    let mut child = spawn(command.stdin(stdin).stdout(share(&stdout)?).stderr(share(&stderr)?))?;

    let group = Pid::from_child(&child);
    let (sender, exit) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait()));
    let Ok(status) = exit.recv_timeout(limit) else {
        let _ = rustix::process::kill_process_group(group, Signal::TERM);
        let message = format!("{} was ended after {} seconds", program.display(), limit.as_secs());
        return Err(Error::new(Code::Io, message).hint("see whether a hook or a helper of it waits for input"));
    };
    let read = |file| contents(file).cannot("read the output of", &program);
    Ok(Captured {
        code: exit_code(status.cannot("wait for", &program)?),
        stdout: read(stdout)?,
        stderr: String::from_utf8_lossy(&read(stderr)?).trim_end().to_owned(),
    })
}

/// Asks a child that has not been awaited to end.
pub fn dismiss(child: &Child) {
    let _ = rustix::process::kill_process(Pid::from_child(child), Signal::TERM);
}

/// The status as a shell reports it: 128 plus the signal for a process that was killed.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0))
}

/// A file without a name, which no kill can leave behind.
pub fn buffer(content: &[u8]) -> io::Result<File> {
    let mut file = crate::platform::nameless_file()?;
    file.write_all(content)?;
    file.rewind()?;
    Ok(file)
}

pub fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_overruns_its_limit_is_an_error() {
        let error = capture(command("sleep").arg("60"), &[], Duration::from_millis(20)).unwrap_err();
        assert!(error.message.starts_with("sleep was ended"), "{error}");
    }

    #[test]
    fn a_missing_program_is_named() {
        let error = spawn(&mut command("no-such-program")).unwrap_err();
        assert_eq!((error.code, error.message.as_str()), (Code::MissingProgram, "no-such-program is not installed"));
    }
}
