//! Agent steps on a checkout that needs no hub. All of lyx's own files stay in a temporary folder.
//!
//! Each verb opens a `session` on the checkout, which gives it a gateway with a record of its own. `prompt` runs one
//! prompt, `review` one round of review, and `plan` a whole plan. `conflicts` asks which records contradict each other,
//! and `trial` puts a task's recorded step to an agent again.

mod conflicts;
mod plan;
mod profile;
mod prompt;
mod review;
mod session;
mod trial;

use std::path::Path;
use std::rc::Rc;

use fabric::FolderContext;
use loom::Observer;
use reed::TerminalHostSetting;
use serde::Serialize;
use shed::Halt;
use shuttle::{Dollars, TokenUsage};
use sys::{Error, ErrorCode, Interrupt, Machine, Result, fs};
use task::Flags;

pub use self::conflicts::Conflict;
pub use self::plan::Executed;
pub use self::profile::Profile;
pub use self::review::Reviewed;
pub use self::trial::{Recorded, Take};

/// The checkout, the agents and the terminal with which a verb runs agent steps outside any task.
pub struct Solo {
    pub machine: Machine,
    pub place: FolderContext,
    /// Only those that choose agents count.
    pub flags: Flags,
    pub host: Option<TerminalHostSetting>,
    pub interrupt: Interrupt,
    pub observer: Rc<dyn Observer>,
}

/// What the agents have used.
#[derive(Debug, Serialize)]
pub struct Bill {
    pub usage: TokenUsage,
    pub cost: Dollars,
}

/// Fails before any agent is paid if an output could not be put at `path`.
fn require_writable(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Err(Error::new(ErrorCode::BadInput, format!("{} is a folder", path.display()))
            .hint("name a file for the output"));
    }
    fs::make_folder(path.parent().unwrap_or(path))
}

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
