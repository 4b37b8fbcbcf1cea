//! The sandboxes, and finding the best one that works here.

mod bubblewrap;
#[cfg(target_os = "linux")]
mod landlock;
mod proof;
mod seatbelt;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use sys::{Code, Error, IoContext, Machine, Result, fs, process};

use crate::policy::{Policy, Reach, View};
use crate::proxy;

/// How a failure of [`enter`] begins, so that it is not taken for the program's.
const CANNOT_ENTER: &str = "the sandbox cannot be entered";

/// What root keeps, by name and number, in order to work on files and as other users. It can no longer mount, or look
/// into other processes.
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

/// How a program was confined.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    None,
    Bubblewrap,
    Landlock,
    Seatbelt,
}

/// One that has been seen to work here.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Sandbox {
    Bubblewrap { program: PathBuf },
    Landlock,
    Seatbelt,
}

/// What trying the sandboxes has shown.
pub(crate) struct Search {
    pub found: Option<Sandbox>,
    /// Why each better one cannot be used.
    faults: Vec<String>,
}

/// What [`enter`] is to do.
#[derive(Serialize, Deserialize)]
struct Entry {
    /// Whether bubblewrap has done the most already.
    is_in_bubblewrap: bool,
    policy: Policy,
}

impl Search {
    pub fn level(&self) -> Level {
        self.found.as_ref().map_or(Level::None, Sandbox::level)
    }

    pub fn why_not_better(&self) -> String {
        self.faults.join("; ")
    }
}

impl Sandbox {
    /// They are tried once in a process.
    pub fn search(machine: &Machine) -> &'static Search {
        static SEARCH: OnceLock<Search> = OnceLock::new();
        SEARCH.get_or_init(|| {
            let bubblewrap = machine.find_program("bwrap").map(|program| Self::Bubblewrap { program });
            let candidates = match cfg!(target_os = "macos") {
                true => vec![Ok(Self::Seatbelt)],
                false => vec![bubblewrap.ok_or("bubblewrap (bwrap) is not installed"), Ok(Self::Landlock)],
            };
            let mut faults = Vec::new();
            for candidate in candidates {
                match candidate.map_err(String::from).and_then(|it| proof::prove(machine, &it).map(|()| it)) {
                    Ok(sandbox) => return Search { found: Some(sandbox), faults },
                    Err(fault) => faults.push(fault),
                }
            }
            Search { found: None, faults }
        })
    }

    pub fn level(&self) -> Level {
        match self {
            Self::Bubblewrap { .. } => Level::Bubblewrap,
            Self::Landlock => Level::Landlock,
            Self::Seatbelt => Level::Seatbelt,
        }
    }

    /// The words that stand before a program's own, to run it in `workdir` under `policy`.
    pub fn prefix(&self, machine: &Machine, policy: &Policy, workdir: &Path) -> Result<Vec<OsString>> {
        let entering = |is_in_bubblewrap: bool| -> Result<Vec<OsString>> {
            let View::Machine { temporary } = &policy.view else { return Ok(Vec::new()) };
            let entry =
                serde_json::to_vec(&Entry { is_in_bubblewrap, policy: policy.clone() }).cannot("write", temporary)?;
            fs::write_files(temporary, &[("entry.json".to_owned(), entry)].into())?;
            let words = machine.helper_words("enter").map(OsString::from);
            Ok(words.into_iter().chain([temporary.join("entry.json").into(), "--".into()]).collect())
        };
        Ok(match self {
            Self::Bubblewrap { program } => [bubblewrap::words(program, policy, workdir), entering(true)?].concat(),
            Self::Landlock => {
                #[cfg(target_os = "linux")]
                landlock::require_control_of(&policy.reach)?;
                entering(false)?
            }
            Self::Seatbelt => seatbelt::words(policy),
        })
    }
}

pub(crate) fn landlock_leaves_sockets_open() -> bool {
    #[cfg(target_os = "linux")]
    return !landlock::can_close_sockets();
    #[cfg(not(target_os = "linux"))]
    false
}

/// The `main` of the helper that takes the last step into a sandbox, and runs the program in `words`. Gives its exit code.
pub fn enter(entry: &Path, words: &[OsString]) -> Result<i32> {
    let fault = |error: Error| Error { message: format!("{CANNOT_ENTER}: {}", error.message), ..error };
    let read = || serde_json::from_slice(&fs::read(entry)?.unwrap_or_default()).cannot("read", entry);
    let Entry { is_in_bubblewrap, policy } = read().map_err(fault)?;
    #[cfg(target_os = "linux")]
    if is_in_bubblewrap { landlock::keep_to_its_own_processes() } else { landlock::enforce(&policy) }.map_err(fault)?;

    let mut program = process::in_our_place(words.first().cloned().unwrap_or_default());
    program.args(words.iter().skip(1)).env_remove("TMUX").env_remove("TMUX_PANE");
    let cause = match &policy.reach {
        Reach::Proxy { socket, port, local_ports } if is_in_bubblewrap => {
            proxy::relay(socket, *port, local_ports).map_err(fault)?;
            match program.status() {
                Ok(status) => return Ok(process::exit_code(status)),
                Err(cause) => cause,
            }
        }
        _ => program.exec(),
    };
    log::warn!("cannot run {}: {cause}", program.get_program().display());
    // As a shell says it.
    Ok(if cause.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 })
}

/// The error to report if all that a program has printed is its sandbox's failure, which says nothing about the program.
pub fn failure_to_start(output: &str) -> Option<Error> {
    let first = output.trim().lines().next()?;
    let is_bubblewraps = first.starts_with("bwrap: ") && output.trim().lines().count() <= 2;
    (is_bubblewraps || first.contains(CANNOT_ENTER) || first.starts_with("sandbox-exec: ")).then(|| {
        Error::new(Code::Io, format!("the sandbox cannot be started: {}", output.trim())).hint("lyx config confinement")
    })
}
