//! `lyx internal`: the hidden verbs of the helper processes that lyx starts for itself. They are not part of lyx's
//! public interface.
//!
//! A detached run, such as that of `lyx run --detach`, starts here as `Driver`, and continues in `loom/drive.rs`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use fabric::{FolderContext, Pair};
use loom::{DriveUntil, LockedTask};
use sys::Result;
use sys::reap::ResourceUsage;
use terminal::progress;
use terminal::screen::ScreenText;

use super::loom::drive_in_this_process;
use crate::this_process::{machine, step_file};

// A hidden subcommand by which lyx starts one of its own helper processes, such as a task's driver or an agent's
// keeper. A doc comment would become the help of `lyx internal`.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum InternalVerb {
    /// Drives a task whose lock is on stdin
    Driver { hub: PathBuf, slug: String },
    /// Sees one agent attempt through
    Keeper { attempt: PathBuf },
    /// Passes a client's hook to its keeper
    Hook { socket: PathBuf },
    /// Shows an attempt's agent in a tmux pane
    Pane { attempt: PathBuf },
    /// Answers git's request for a password with the token in the file on stdin
    Credential,
    /// Shows a task's status above its agents, while it is at work
    StatusPane { hub: PathBuf, slug: String },
    /// Asks a local model for an attempt's answer
    Local { attempt: PathBuf },
    /// Answers a step of the demo
    DemoAgent,
    /// Takes the last step into a sandbox, and runs a program there
    Enter { entry: PathBuf, words: Vec<OsString> },
    /// Runs a check, and ends all that it starts
    Guard {
        #[arg(long, requires = "processes")]
        memory: Option<u64>,
        #[arg(long)]
        processes: Option<u32>,
        lease: PathBuf,
        words: Vec<OsString>,
    },
}

impl InternalVerb {
    /// Does the helper's work, and returns its exit code. An error is printed on stderr, and gives the code 1.
    pub fn run(self) -> ExitCode {
        ExitCode::from(self.try_run().unwrap_or_else(|error| {
            progress::print_to_stderr(&ScreenText::for_stderr().error(&error));
            1
        }))
    }

    /// Does the helper's work. Returns the exit code of the program that `Enter` or `Guard` has run, and otherwise 0.
    fn try_run(self) -> Result<u8> {
        match self {
            Self::Driver { hub, slug } => {
                settings::config::use_users_settings(&machine()?);
                drive_in_this_process(&machine()?, LockedTask::inherit(pair_in(&hub, &slug)?)?, DriveUntil::End)?;
            }
            Self::StatusPane { hub, slug } => super::status_pane::show(&pair_in(&hub, &slug)?),
            Self::Keeper { attempt } => shuttle::keeper::run_keeper(&machine()?, &attempt)?,
            Self::Local { attempt } => shuttle::local::answer(&machine()?, &attempt)?,
            Self::Hook { socket } => shuttle::keeper::relay_hook(&socket)?,
            Self::Pane { attempt } => reed::view_in_pane(&attempt, &sys::TerminationSignal::watch()?)?,
            Self::Credential => git::answer_with_token()?,
            Self::DemoAgent => super::demo::play_recorded_answer(&step_file()?)?,
            Self::Enter { entry, words } => return Ok(u8::try_from(confine::enter(&entry, &words)?).unwrap_or(u8::MAX)),
            Self::Guard { memory, processes, lease, words } => {
                let limit = memory.zip(processes).map(|(memory, processes)| ResourceUsage { memory, processes });
                return Ok(u8::try_from(sys::guard::supervise(&lease, &words, limit)?).unwrap_or(u8::MAX));
            }
        }
        Ok(0)
    }
}

/// Returns the task `slug` of the hub in the folder `hub`.
fn pair_in(hub: &Path, slug: &str) -> Result<Pair> {
    Ok(FolderContext::of(hub)?.require_hub()?.pair(&slug.parse()?))
}
