//! `lyx webster`: stepping through a task's batches of cards by hand, or implementing a plan outside any task.

use std::path::{Path, PathBuf};

use fabric::Pair;
use loom::DriveUntil;
use status::{TaskState, TaskStatus};
use steering::batches;
use sys::text::count;
use sys::{Error, ErrorCode, IoContext, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;
use terminal::solo_target::{SoloFlags, with_usage_and_cost};
use views::wording::abridged_finding;
use webster::{BatchMove, BatchPhase};

use super::loom::{drive_in_this_process, prepare_to_resume, summary};

/// A subcommand of `lyx webster`, which implements a plan's cards: a task's one move at a time, or a whole plan in any
/// checkout.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum WebsterVerb {
    /// List a task's batches of cards, and say which move is next
    Status,
    /// Start the next batch's implementer, and return. The task must be at Webster: see `run --until`
    BeginBatch,
    /// Wait for the batch's agent, and take its report
    AwaitBatch,
    /// Run the batch's checks, and finish it if they pass
    RecordBatch,
    /// Start a fresh recovery agent on a batch that has failed, and return
    RecoverBatch,
    /// Implement a plan, with no hub. Each batch is checked, and committed on the checkout's own branch
    Run {
        /// The plan's folder
        #[arg(long, value_name = "DIR")]
        plan: PathBuf,
        /// A command that must pass after each batch, beside the cards' own
        #[arg(long, value_name = "CMD")]
        verify: Option<String>,
        #[command(flatten)]
        target: SoloFlags,
    },
}

impl WebsterVerb {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        match self {
            Self::Status => batches_reply(&context.pair()?, None),
            Self::BeginBatch => make_move(context, BatchMove::Begin, false),
            Self::AwaitBatch => make_move(context, BatchMove::Await, false),
            Self::RecordBatch => make_move(context, BatchMove::Record, false),
            Self::RecoverBatch => make_move(context, BatchMove::Begin, true),
            Self::Run { plan, verify, target } => run_plan(context, &context.folder.join(plan), verify, target),
        }
    }
}

/// Drives the task through the one move `next`, and replies with its batches. With `recovers`, the current batch is
/// given to a recovery agent first.
fn make_move(context: &CommandContext, next: BatchMove, recovers: bool) -> Result<CommandReply> {
    let pair = context.pair()?;
    batches::require_next_move(&pair, next, recovers)?;
    let locked_task = prepare_to_resume(context)?;
    if recovers {
        batches::request_recovery(&locked_task)?;
    }
    let status = drive_in_this_process(&context.machine, locked_task, DriveUntil::Move(next))?;
    if !status.has_made_its_move || status.state != TaskState::Waiting {
        return Ok(CommandReply::new(&status, summary(&status))?
            .with("batches", batches::statuses(&pair)?)
            .with_error(status.error()));
    }
    batches_reply(&pair, Some(next))
}

/// Returns the reply that lists the task's batches, and what to type next. `made` is the move that was just made, if
/// any; the reply then fails if the current batch has findings.
fn batches_reply(pair: &Pair, made: Option<BatchMove>) -> Result<CommandReply> {
    let batch_statuses = batches::statuses(pair)?;
    let mut status = TaskStatus::read(pair)?;
    let current_batch = batches::first_unfinished(&batch_statuses);
    if !matches!(status.state, TaskState::Running | TaskState::Done) {
        status.hints = batches::next_commands(pair, &batch_statuses)?;
    }
    let findings = current_batch
        .filter(|it| matches!(it.phase, BatchPhase::Ready | BatchPhase::Stuck))
        .map(|it| it.findings.clone());
    status.findings = findings.unwrap_or_default();

    let rows = Vec::from_iter(batch_statuses.iter().map(|it| [it.phase.to_string(), it.batch.names.join(", ")]));
    let mut screen = match rows.is_empty() {
        true => ScreenText::default().line("The cards are not in order yet."),
        false => ScreenText::default().table(["PHASE", "CARDS"], &rows),
    };
    if let Some(step) = status.step.as_ref().filter(|step| !step.live && made.is_some()) {
        screen = step.outputs.iter().fold(screen.field("prompt", step.prompt.display()), |screen, (name, path)| {
            screen.field(name, path.display())
        });
    }
    if let Some(failed) = current_batch.filter(|_| !status.findings.is_empty()) {
        screen = screen.line(format_args!("\nWhat went wrong with {}:", failed.batch.names.join(", ")));
    }
    screen = screen.items(status.findings.iter().map(|finding| abridged_finding(finding))).hints(&status.hints);
    let failure = (made.is_some() && !status.findings.is_empty())
        .then(|| Error { hints: status.hints.clone(), ..Error::new(ErrorCode::Invalid, "the batch is not finished") });
    Ok(CommandReply::new(&status, screen)?.with("batches", &batch_statuses).with_error(failure))
}

/// Runs `lyx webster run`, which implements the plan in the folder `plan` with no hub.
fn run_plan(context: &CommandContext, plan: &Path, verify: Option<String>, target: SoloFlags) -> Result<CommandReply> {
    let executed = target.into_solo(context, verify)?.run_plan(&plan.canonicalize().cannot("open the plan", plan)?)?;
    let cards = count(executed.finished_cards.len(), "card");
    let range = format!("{}..{}", executed.base.short(), executed.head.short());
    let screen = ScreenText::default().line(format_args!("Finished {cards} on {}: {range}", executed.branch));
    CommandReply::new(&executed, with_usage_and_cost(screen, &executed.bill))
}
