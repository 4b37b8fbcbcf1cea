//! The sandboxes (bubblewrap, Landlock and Seatbelt): finding the best one that works here, and starting a program in
//! it.

mod bubblewrap;
#[cfg(target_os = "linux")]
mod landlock;
mod seatbelt;
mod self_test;
#[cfg(target_os = "linux")]
mod supervisor;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use sys::{Error, ErrorCode, IoContext, Machine, Result, fs, process};

use crate::policy::{DefaultView, NetworkAccess, SandboxPolicy};
use crate::proxy;

/// The start of the message when [`enter`] fails, so that the failure is not taken for the program's own.
const CANNOT_ENTER: &str = "the sandbox cannot be entered";

/// The Linux capabilities, by name and number, that root keeps in a sandbox in order to work on files and as other
/// users. It cannot mount, or look into other processes.
const ROOTS_CAPABILITIES: [(&str, u64); 8] = [
    ("CHOWN", 0),
    ("DAC_OVERRIDE", 1),
    ("FOWNER", 3),
    ("FSETID", 4),
    ("KILL", 5),
    ("SETGID", 6),
    ("SETUID", 7),
    ("NET_BIND_SERVICE", 10),
];

/// The kind of sandbox that a program runs in: bubblewrap or Landlock on Linux, Seatbelt on macOS, or none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SandboxKind {
    None,
    Bubblewrap,
    Landlock,
    Seatbelt,
}

/// A sandbox mechanism of the operating system, with what is needed to start a program in it.
///
/// [`Sandbox::detect`] returns one only after seeing it work on this machine.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Sandbox {
    Bubblewrap { program: PathBuf },
    Landlock,
    Seatbelt,
}

/// The result of trying this machine's sandboxes: the best one that works, and why any better one does not.
pub(crate) struct SandboxDetection {
    /// `None` if no sandbox works.
    pub found: Option<Sandbox>,
    /// Why each better sandbox cannot be used.
    faults: Vec<String>,
}

/// The instructions for the helper process that enters a sandbox, which [`enter`] reads from a JSON file.
#[derive(Serialize, Deserialize)]
struct EnterInstructions {
    /// Whether the helper runs inside bubblewrap, which enforces the policy already. If not, it applies Landlock.
    is_in_bubblewrap: bool,
    policy: SandboxPolicy,
}

impl SandboxDetection {
    pub fn kind(&self) -> SandboxKind {
        self.found.as_ref().map_or(SandboxKind::None, Sandbox::kind)
    }

    /// Returns the reasons why no better sandbox can be used, on one line.
    pub fn why_not_better(&self) -> String {
        self.faults.join("; ")
    }
}

impl Sandbox {
    /// Finds the best sandbox that works here. The sandboxes are tried only once in a process.
    pub fn detect(machine: &Machine) -> &'static SandboxDetection {
        static DETECTION: OnceLock<SandboxDetection> = OnceLock::new();
        DETECTION.get_or_init(|| {
            let bubblewrap = machine.find_program("bwrap").map(|program| Self::Bubblewrap { program });
            let candidates = match cfg!(target_os = "macos") {
                true => vec![Ok(Self::Seatbelt)],
                false => vec![bubblewrap.ok_or("bubblewrap (bwrap) is not installed"), Ok(Self::Landlock)],
            };
            let mut faults = Vec::new();
            for candidate in candidates {
                match candidate.map_err(String::from).and_then(|it| self_test::run(machine, &it).map(|()| it)) {
                    Ok(sandbox) => return SandboxDetection { found: Some(sandbox), faults },
                    Err(fault) => faults.push(fault),
                }
            }
            SandboxDetection { found: None, faults }
        })
    }

    pub fn kind(&self) -> SandboxKind {
        match self {
            Self::Bubblewrap { .. } => SandboxKind::Bubblewrap,
            Self::Landlock => SandboxKind::Landlock,
            Self::Seatbelt => SandboxKind::Seatbelt,
        }
    }

    /// Returns the arguments to put before a program's command line, to run it in `workdir` under `policy`.
    pub fn prefix(&self, machine: &Machine, policy: &SandboxPolicy, workdir: &Path) -> Result<Vec<OsString>> {
        let entering = |is_in_bubblewrap: bool| -> Result<Vec<OsString>> {
            let DefaultView::Machine { temporary } = &policy.view else { return Ok(Vec::new()) };
            let entry = serde_json::to_vec(&EnterInstructions { is_in_bubblewrap, policy: policy.clone() })
                .cannot("write", temporary)?;
            fs::write_files(temporary, &[("entry.json".to_owned(), entry)].into())?;
            let words = machine.helper_argv("enter").map(OsString::from);
            Ok(words.into_iter().chain([temporary.join("entry.json").into(), "--".into()]).collect())
        };
        Ok(match self {
            Self::Bubblewrap { program } => [bubblewrap::argv(program, policy, workdir), entering(true)?].concat(),
            Self::Landlock => {
                #[cfg(target_os = "linux")]
                landlock::require_network_control(&policy.reach)?;
                entering(false)?
            }
            Self::Seatbelt => seatbelt::argv(policy),
        })
    }
}

/// The `main` function of the helper process that takes the last step into a sandbox, and runs the program in `words`.
/// `entry` is the file with its instructions. Returns the program's exit code.
pub fn enter(entry: &Path, words: &[OsString]) -> Result<i32> {
    let fault = |error: Error| Error { message: format!("{CANNOT_ENTER}: {}", error.message), ..error };
    let read = || serde_json::from_slice(&fs::read(entry)?.unwrap_or_default()).cannot("read", entry);
    let EnterInstructions { is_in_bubblewrap, policy } = read().map_err(fault)?;
    let mut program = process::inheriting_command(words.first().cloned().unwrap_or_default());
    program.args(words.iter().skip(1)).env_remove("TMUX").env_remove("TMUX_PANE");
    let ended = match is_in_bubblewrap {
        #[cfg(target_os = "linux")]
        false => landlock::run(&policy, &mut program),
        _ => run_in_bubblewrap(&policy, &mut program),
    };
    Ok(ended.map_err(fault)?.unwrap_or_else(|cause| {
        log::warn!("cannot run {}: {cause}", program.get_program().display());
        // A shell uses these codes for a program that is missing, and for one that cannot be run.
        if cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
    }))
}

/// Closes what bubblewrap leaves open, and runs `program`. Returns its exit code, or why it could not be started.
fn run_in_bubblewrap(policy: &SandboxPolicy, program: &mut Command) -> Result<io::Result<i32>> {
    #[cfg(target_os = "linux")]
    if landlock::can_isolate_processes() {
        landlock::isolate_processes()?;
    } else if policy.reach == NetworkAccess::All {
        // Abstract sockets belong to the network. A kernel that has no supervisor either leaves them open.
        if let Ok(ended) = supervisor::run(supervisor::SupervisorRules::for_abstract_sockets(), || Ok(()), program) {
            return Ok(ended);
        }
    }
    let NetworkAccess::Proxy { socket, port, local_ports } = &policy.reach else { return Ok(Err(program.exec())) };
    proxy::relay(socket, *port, local_ports)?;
    Ok(program.status().map(process::exit_code))
}

/// Returns an error if a program's `output` shows that its sandbox failed to start, which says nothing about the
/// program.
pub fn failure_to_start(output: &str) -> Option<Error> {
    let first = output.trim().lines().next()?;
    let is_bubblewraps = first.starts_with("bwrap: ") && output.trim().lines().count() <= 2;
    (is_bubblewraps || first.contains(CANNOT_ENTER) || first.starts_with("sandbox-exec: ")).then(|| {
        Error::new(ErrorCode::Io, format!("the sandbox cannot be started: {}", output.trim()))
            .hint("lyx config confinement")
    })
}
