mod abandon;
mod amend;
mod answer;
mod approve;
mod diff;
mod drive;
mod fork;
mod log;
mod pause;
mod reject;
mod replay;
mod retry;
mod rewind;
mod run;
mod show;
mod status;
mod validate;

use shuttle::Document;
use sys::Result;

pub use self::drive::{drive_here, resume, to_the_end, watch_for_ctrl_c};
pub use self::run::Run;
pub use self::status::{glance, run as show_status, summary};
use crate::context::Context;
use crate::output::Reply;
use crate::verbs::fabric::DryRun;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Start a task, or go on with one
    Run(Box<Run>),
    /// Go on with an existing task, in the foreground
    Drive,
    /// Show where a task stands, and what it needs
    Status,
    /// Stop a task once its current agent step is finished
    Pause,
    /// Approve a task's code as it stands, or what an Approval row puts before you. A new commit voids that
    Approve(approve::Approve),
    /// Send a task's code back to an agent, with your reason as a finding
    Reject(reject::Reject),
    /// Answer the question of an agent, in a task that runs with --interactive
    Answer(answer::Answer),
    /// Renew a task's budgets: of attempts and review rounds, and its caps on steps, time and spending
    Retry,
    /// List every row, step, verdict and check of a task, with time and tokens
    Log,
    /// Show one step's prompt, outputs and change
    Show(show::Show),
    /// Print the task's change
    Diff,
    /// Run the task again in scratch, answering its agent steps from the record, and compare
    Replay,
    /// Add to the intent, and go back to the plan. Finished cards stay finished
    Amend(amend::Amend),
    /// Take the code and the record back to an earlier point, saving what that leaves
    Rewind(rewind::Rewind),
    /// Make a new task from an earlier point of this one
    Fork(fork::Fork),
    /// End a task and remove its worktrees, saving its work under a rescue ref
    Abandon(DryRun),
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
            Self::Approve(approve) => approve.run(context),
            Self::Reject(reject) => reject.run(context),
            Self::Answer(answer) => answer.run(context),
            Self::Retry => retry::run(context),
            Self::Log => log::run(context),
            Self::Show(show) => show.run(context),
            Self::Diff => diff::run(context),
            Self::Replay => replay::run(context),
            Self::Amend(amend) => amend.run(context),
            Self::Rewind(rewind) => rewind.run(context),
            Self::Fork(fork) => fork.run(context),
            Self::Abandon(dry_run) => abandon::run(context, dry_run),
            Self::ValidateDiscussion => validate::run(context, Document::Discussion),
            Self::ValidatePlan => validate::run(context, Document::Plan),
        }
    }
}
