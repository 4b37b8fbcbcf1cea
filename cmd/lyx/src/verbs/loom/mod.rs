mod approve;
mod drive;
mod pause;
mod retry;
mod run;
mod status;
mod validate;

use shuttle::Document;
use sys::Result;

pub use self::drive::drive_here;
pub use self::run::Run;
use crate::context::Context;
use crate::output::Reply;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Start a task, or go on with one
    Run(Run),
    /// Go on with an existing task, in the foreground
    Drive,
    /// Show where a task stands, and what it needs
    Status,
    /// Stop a task once its current agent step is finished
    Pause,
    /// Approve a task's code as it stands, for a task that has no verify command
    Approve,
    /// Renew a blocked task's budgets of attempts and review rounds
    Retry,
    /// Check the task's discussion as it is on disk, and list every fault
    ValidateDiscussion,
    /// Check the task's plan as it is on disk, and list every fault
    ValidatePlan,
}

impl Verb {
    pub fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::Run(run) => run.run(context),
            Self::Drive => drive::run(context),
            Self::Status => status::run(context),
            Self::Pause => pause::run(context),
            Self::Approve => approve::run(context),
            Self::Retry => retry::run(context),
            Self::ValidateDiscussion => validate::run(context, Document::Discussion),
            Self::ValidatePlan => validate::run(context, Document::Plan),
        }
    }
}
