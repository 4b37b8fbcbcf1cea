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

use shuttle::TaskDocument;
use sys::Result;
use terminal::arguments::{Named, OfTask};
use terminal::context::Context;
use terminal::output::Reply;

pub use self::drive::{drive_here, resume, to_the_end};
pub use self::run::Run;
pub use self::status::{glance, run as show_status, summary};
use crate::verbs::fabric::DryRun;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Start a task, or go on with one
    Run(Box<Run>),
    /// Go on with an existing task, in the foreground
    Drive(Named),
    /// Show where a task stands, and what it needs
    Status(Named),
    /// Stop a task once its current agent step is finished
    Pause(Named),
    /// Approve a task's code as it stands, or what an Approval row puts before you. A new commit voids that
    Approve(OfTask<approve::Approve>),
    /// Send a task's code back to an agent, with your reason as a finding
    Reject(reject::Reject),
    /// Answer the question of an agent, in a task that runs with --interactive
    Answer(answer::Answer),
    /// Renew a task's budgets: of attempts and review rounds, and its caps on steps, time and spending
    Retry(Named),
    /// List every row, step, verdict and check of a task, with time and tokens
    Log(Named),
    /// Show one step's prompt, outputs and change
    Show(show::Show),
    /// Print the task's change
    Diff(Named),
    /// Run the task again in scratch, answering its agent steps from the record, and compare
    Replay(Named),
    /// Add to the intent, and go back to the plan. Finished cards stay finished
    Amend(amend::Amend),
    /// Take the code and the record back to an earlier point, saving what that leaves
    Rewind(OfTask<rewind::Rewind>),
    /// Make a new task from an earlier point of this one
    Fork(OfTask<fork::Fork>),
    /// End a task and remove its worktrees, saving its work under a rescue ref
    Abandon(OfTask<DryRun>),
    /// Check the task's discussion as it is on disk, and list every fault
    ValidateDiscussion(Named),
    /// Check the task's plan as it is on disk, and list every fault
    ValidatePlan(Named),
}

impl Verb {
    pub fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::Run(run) => run.run(context),
            Self::Drive(task) => drive::run(&task.within(context)?),
            Self::Status(task) => status::run(&task.within(context)?),
            Self::Pause(task) => pause::run(&task.within(context)?),
            Self::Approve(OfTask { task, options }) => options.run(&task.within(context)?),
            Self::Reject(reject) => reject.run(context),
            Self::Answer(answer) => answer.run(context),
            Self::Retry(task) => retry::run(&task.within(context)?),
            Self::Log(task) => log::run(&task.within(context)?),
            Self::Show(show) => show.run(context),
            Self::Diff(task) => diff::run(&task.within(context)?),
            Self::Replay(task) => replay::run(&task.within(context)?),
            Self::Amend(amend) => amend.run(context),
            Self::Rewind(OfTask { task, options }) => options.run(&task.within(context)?),
            Self::Fork(OfTask { task, options }) => options.run(&task.within(context)?),
            Self::Abandon(OfTask { task, options }) => abandon::run(&task.within(context)?, options),
            Self::ValidateDiscussion(task) => validate::run(&task.within(context)?, TaskDocument::Discussion),
            Self::ValidatePlan(task) => validate::run(&task.within(context)?, TaskDocument::Plan),
        }
    }
}
