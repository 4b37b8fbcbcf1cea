//! Runs agents directly in a checkout, outside any task and with no need for a hub. All of lyx's own files stay in a
//! temporary folder.
//!
//! Each command is a method of [`SoloRunner`].
//!
//! - `context` locks the checkout for one command, and gives it a gateway with a weft of its own.
//! - `prompt` runs one prompt, and `plan` implements a whole plan.
//! - `review` runs one round of review and fix, as a file that `profile` reads describes it.
//! - `conflicts` asks a model which of the hub's records contradict each other.
//! - `trial` gives a task's recorded step to an agent again, to try out edited stencils.
//! - `live_check` runs one tiny step in a temporary worktree, to see whether a client works on this machine.

mod conflicts;
mod context;
mod live_check;
mod plan;
mod profile;
mod prompt;
mod review;
mod trial;

use std::path::Path;
use std::rc::Rc;

use fabric::FolderContext;
use loom::RunObserver;
use reed::TerminalHostSetting;
use serde::Serialize;
use shed::Halt;
use shuttle::{Dollars, TokenUsage};
use sys::{Error, ErrorCode, Interrupt, Machine, Result, fs};
use task::TaskFlags;

pub use self::conflicts::RecordConflict;
pub use self::live_check::run_live_check;
pub use self::plan::PlanRunReport;
pub use self::profile::ReviewProfile;
pub use self::review::ReviewRoundReport;
pub use self::trial::{AgentStepResult, RecordedAgentStep};

/// Runs agents in a checkout outside any task: for one prompt, one review, one plan, or a trial of a recorded step. It
/// holds what all those commands need: the checkout, the choice of agents, and the terminal.
pub struct SoloRunner {
    pub machine: Machine,
    /// The checkout in which the agents work, and its hub if it has one.
    pub folder_context: FolderContext,
    /// The command's flags. Mainly those that choose the agents and models apply; a plan also takes its verify command
    /// from them.
    pub flags: TaskFlags,
    /// Where the agents' terminals run. `None` leaves that to the settings.
    pub host: Option<TerminalHostSetting>,
    pub interrupt: Interrupt,
    /// Receives the command's progress, to show it to the user.
    pub observer: Rc<dyn RunObserver>,
}

/// The tokens that the agents of one command have used, and their price.
#[derive(Debug, Serialize)]
pub struct UsageAndCost {
    pub usage: TokenUsage,
    pub cost: Dollars,
}

/// Makes the folder for an output file at `path`, so that a bad path fails before any agent is paid.
fn require_writable(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Err(Error::new(ErrorCode::BadInput, format!("{} is a folder", path.display()))
            .hint("name a file for the output"));
    }
    fs::make_folder(path.parent().unwrap_or(path))
}

/// Converts the reason why a run has halted into the command's error.
fn error_of(halt: Halt) -> Error {
    let (code, stop) = match halt {
        Halt::Failed(error) => return error,
        Halt::Paused | Halt::Pending => {
            return Error::new(ErrorCode::Paused, "stopped, as you asked")
                .hint("see `git status` for what was changed");
        }
        Halt::Waiting(stop) => (ErrorCode::Waiting, stop),
        Halt::Blocked(stop) => (ErrorCode::Blocked, stop),
    };
    Error { code, message: stop.lines().join("\n"), hints: stop.hints }
}
