use std::path::{Path, PathBuf};

use fabric::Pair;
use loom::Reach;
use status::{Status, TaskState};
use steering::batches;
use sys::text::count;
use sys::{Error, ErrorCode, IoContext, Result};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;
use terminal::solo_target::{Target, with_bill};
use views::wording::abridged;
use webster::{Move, Phase};

use super::loom::{drive_here, resume, summary};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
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
        target: Target,
    },
}

impl Verb {
    pub fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::Status => report(&context.pair()?, None),
            Self::BeginBatch => make(context, Move::Begin, false),
            Self::AwaitBatch => make(context, Move::Await, false),
            Self::RecordBatch => make(context, Move::Record, false),
            Self::RecoverBatch => make(context, Move::Begin, true),
            Self::Run { plan, verify, target } => run_plan(context, &context.folder.join(plan), verify, target),
        }
    }
}

fn make(context: &Context, next: Move, recovers: bool) -> Result<Reply> {
    let pair = context.pair()?;
    batches::require_turn(&pair, next, recovers)?;
    let held = resume(context)?;
    if recovers {
        batches::call_recovery(&held)?;
    }
    let status = drive_here(&context.machine, held, Reach::Move(next))?;
    if !status.has_made_its_move || status.state != TaskState::Waiting {
        return Ok(Reply::new(&status, summary(&status))?
            .with("batches", batches::standings(&pair)?)
            .failing(status.error()));
    }
    report(&pair, Some(next))
}

fn report(pair: &Pair, made: Option<Move>) -> Result<Reply> {
    let standings = batches::standings(pair)?;
    let mut status = Status::read(pair)?;
    let in_hand = batches::in_hand(&standings);
    if !matches!(status.state, TaskState::Running | TaskState::Done) {
        status.hints = batches::next_commands(pair, &standings)?;
    }
    let findings = in_hand.filter(|it| matches!(it.phase, Phase::Ready | Phase::Stuck)).map(|it| it.findings.clone());
    status.findings = findings.unwrap_or_default();

    let rows = Vec::from_iter(standings.iter().map(|it| [it.phase.to_string(), it.batch.names.join(", ")]));
    let mut screen = match rows.is_empty() {
        true => Screen::default().line("The cards are not in order yet."),
        false => Screen::default().table(["PHASE", "CARDS"], &rows),
    };
    if let Some(step) = status.step.as_ref().filter(|step| !step.live && made.is_some()) {
        screen = step.outputs.iter().fold(screen.field("prompt", step.prompt.display()), |screen, (name, path)| {
            screen.field(name, path.display())
        });
    }
    if let Some(failed) = in_hand.filter(|_| !status.findings.is_empty()) {
        screen = screen.line(format_args!("\nWhat went wrong with {}:", failed.batch.names.join(", ")));
    }
    screen = screen.items(status.findings.iter().map(|finding| abridged(finding))).hints(&status.hints);
    let failure = (made.is_some() && !status.findings.is_empty())
        .then(|| Error { hints: status.hints.clone(), ..Error::new(ErrorCode::Invalid, "the batch is not finished") });
    Ok(Reply::new(&status, screen)?.with("batches", &standings).failing(failure))
}

fn run_plan(context: &Context, plan: &Path, verify: Option<String>, target: Target) -> Result<Reply> {
    let executed = target.open(context, verify)?.run_plan(&plan.canonicalize().cannot("open the plan", plan)?)?;
    let cards = count(executed.finished_cards.len(), "card");
    let range = format!("{}..{}", executed.base.short(), executed.head.short());
    let screen = Screen::default().line(format_args!("Finished {cards} on {}: {range}", executed.branch));
    Reply::new(&executed, with_bill(screen, &executed.bill))
}
