//! The helper processes that lyx starts for itself. They are no part of the contract.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use fabric::{FolderContext, Pair};
use loom::{Held, Reach};
use sys::Result;
use sys::reap::ResourceUsage;
use terminal::progress;
use terminal::screen::Screen;

use super::loom::drive_here;
use crate::this_process::{machine, step_file};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Helper {
    /// Drives a task whose lock is on stdin
    Driver { hub: PathBuf, slug: String },
    /// Sees one agent attempt through
    Keeper { attempt: PathBuf },
    /// Passes a client's hook to its keeper
    Hook { socket: PathBuf },
    /// Holds a tmux pane open
    Pane { socket: PathBuf },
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

impl Helper {
    pub fn run(self) -> ExitCode {
        ExitCode::from(self.exit_code().unwrap_or_else(|error| {
            progress::say(&Screen::for_stderr().error(&error));
            1
        }))
    }

    fn exit_code(self) -> Result<u8> {
        match self {
            Self::Driver { hub, slug } => {
                settings::config::use_users_settings(&machine()?);
                drive_here(&machine()?, Held::inherit(pair_in(&hub, &slug)?)?, Reach::End)?;
            }
            Self::StatusPane { hub, slug } => super::status_pane::show(&pair_in(&hub, &slug)?),
            Self::Keeper { attempt } => shuttle::keeper::run_keeper(&machine()?, &attempt)?,
            Self::Local { attempt } => shuttle::local::answer(&machine()?, &attempt)?,
            Self::Hook { socket } => shuttle::keeper::relay_hook(&socket)?,
            Self::Pane { socket } => reed::hold_pane(&socket)?,
            Self::DemoAgent => super::demo::answer(&step_file()?)?,
            Self::Enter { entry, words } => return Ok(u8::try_from(confine::enter(&entry, &words)?).unwrap_or(u8::MAX)),
            Self::Guard { memory, processes, lease, words } => {
                let limit = memory.zip(processes).map(|(memory, processes)| ResourceUsage { memory, processes });
                return Ok(u8::try_from(sys::guard::supervise(&lease, &words, limit)?).unwrap_or(u8::MAX));
            }
        }
        Ok(0)
    }
}

fn pair_in(hub: &Path, slug: &str) -> Result<Pair> {
    Ok(FolderContext::of(hub)?.require_hub()?.pair(&slug.parse()?))
}
