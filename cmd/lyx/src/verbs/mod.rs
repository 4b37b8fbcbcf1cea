//! The list of lyx's verbs, and the dispatch from each to its module.
//!
//! To follow `lyx run`, go from [`PublicVerb::run`] to `RunArguments::run` in `loom/run.rs`.
//!
//! Most modules are the verb of their name. `internal` has the hidden verbs of helper processes, one of which is
//! `status_pane`. `faults` and `updates` are shared by several verbs.
//!
//! clap makes help text of the doc comments on variants and fields. It would also show the doc comment of a struct of
//! arguments in place of its verb's help, so those structs have plain comments.

mod attach;
mod board;
mod burler;
mod completions;
mod config;
mod cost;
mod demo;
mod doctor;
mod fabric;
mod faults;
mod fleet;
mod ide;
mod internal;
mod loom;
mod man;
mod mcp;
mod recipe;
mod reed;
mod report;
mod selfreport;
mod shuttle;
mod status;
mod status_pane;
mod stencil;
mod ui;
mod updates;
mod watch;
mod webster;

use knowledge_verbs::{contract, okf, record};
use sys::Result;
use terminal::arguments::TaskArgument;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

pub use self::completions::COMPLETION_VARIABLE;

/// The subcommand that follows `lyx` on the command line: either one for users, or a hidden one for a helper process.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum TopLevelVerb {
    #[command(flatten)]
    Public(Box<PublicVerb>),
    #[command(subcommand, hide = true)]
    Internal(internal::InternalVerb),
}

/// A subcommand of `lyx` that is meant for users, and that `lyx --help` lists.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum PublicVerb {
    /// Start a task, or go on with one (short for `lyx loom run`)
    Run(Box<loom::RunArguments>),
    /// Show every task, those that need you first
    Status {
        /// Show only this one, as `lyx loom status` does
        #[arg(value_name = "SLUG")]
        slug: Option<String>,
    },
    /// Follow all tasks live in the terminal, and approve, answer and resume them
    Watch,
    /// Follow all tasks live in a browser, and approve, answer and resume them
    Ui(ui::UiArguments),
    /// Tell what has landed, what it assumed and cost, and what needs you
    Report(report::ReportArguments),
    /// Keep a list of tasks, and run them side by side
    Board(board::BoardArguments),
    /// Drain the board with many machines, through Temporal
    #[command(subcommand)]
    Fleet(fleet::FleetVerb),
    /// Run, watch and steer a task
    #[command(subcommand)]
    Loom(loom::LoomVerb),
    /// Watch a task's agent at work, and type to it. Ctrl-] detaches, and leaves it running
    Attach(attach::AttachArguments),
    /// Show the tokens and the cost of each task; or of a task's steps and rows
    Cost(TaskArgument),
    /// Manage the folders in which tasks work, and share them between machines
    ///
    /// Your repository is the warp, and lyx keeps its state in a second one, the weft. A task is a pair of
    /// worktrees, one of each, in a hub: a folder beside your checkout.
    #[command(subcommand)]
    Fabric(fabric::FabricVerb),
    /// Keep decisions, tie them to code, and see when the code has moved away
    ///
    /// A record is a requirement, a spec, a rule or the like. Agents are told of those about the code that they touch.
    #[command(subcommand)]
    Record(record::RecordVerb),
    /// Keep what each unit of code promises, and run only the tests that a change can reach
    #[command(subcommand)]
    Contract(contract::ContractVerb),
    /// Serve contracts, records and the board to a client, over stdio. For Claude Code: claude mcp add lyx -- lyx mcp
    Mcp(mcp::McpArguments),
    /// Export, import and check bundles of the Open Knowledge Format
    #[command(subcommand)]
    Okf(okf::OkfVerb),
    /// Show or change the hub's settings
    Config(config::ConfigArguments),
    /// Read, edit and try the prompts that agents are given
    #[command(subcommand)]
    Stencil(stencil::StencilVerb),
    /// Make, check and draw recipes, the lists of rows that runs walk
    #[command(subcommand)]
    Recipe(recipe::RecipeVerb),
    /// Read and steer the terminals of agents, without attaching
    #[command(subcommand)]
    Reed(reed::ReedVerb),
    /// Implement a plan's cards: a task's, one move at a time, or any plan on any checkout
    #[command(subcommand)]
    Webster(webster::WebsterVerb),
    /// Review and mend work on any checkout
    #[command(subcommand)]
    Burler(burler::BurlerVerb),
    /// Run one agent on any checkout, or lift a usage limit
    #[command(subcommand)]
    Shuttle(shuttle::ShuttleVerb),
    /// Watch a whole run on a small project in a temporary folder, with recorded answers in place of a model
    Demo,
    /// Check the machine, the project and the hub for all that could stop a run
    Doctor(doctor::DoctorArguments),
    /// Open a task's worktree in your editor
    Ide(ide::IdeArguments),
    /// Word a bug report or a request about lyx, without secrets or paths, and file it if you confirm
    Selfreport(selfreport::SelfreportArguments),
    /// Print the script that completes commands and slugs. For bash: source <(lyx completions bash)
    Completions(completions::CompletionsArguments),
    /// Write the man pages
    Man(man::ManArguments),
}

impl TopLevelVerb {
    /// Whether the command is `lyx run` or `lyx loom run` with `--events`.
    pub fn streams_events(&self) -> bool {
        let Self::Public(verb) = self else { return false };
        matches!(&**verb, PublicVerb::Run(run) | PublicVerb::Loom(loom::LoomVerb::Run(run)) if run.events)
    }
}

impl PublicVerb {
    /// Runs the verb, and returns its reply. `describe_lyx` builds the description of the whole command line, from
    /// which the man pages are made.
    pub fn run(self, context: &CommandContext, describe_lyx: fn() -> clap::Command) -> Result<CommandReply> {
        match self {
            Self::Run(run) => run.run(context),
            Self::Loom(verb) => verb.run(context),
            Self::Fabric(verb) => verb.run(context),
            Self::Record(verb) => verb.run(context),
            Self::Contract(verb) => verb.run(context),
            Self::Mcp(mcp) => mcp.run(context),
            Self::Okf(verb) => verb.run(context),
            Self::Config(config) => config.run(context),
            Self::Stencil(verb) => verb.run(context),
            Self::Attach(attach) => attach.run(context),
            Self::Cost(task) => cost::run(&task.apply_to(context)?),
            Self::Reed(verb) => verb.run(context),
            Self::Webster(verb) => verb.run(context),
            Self::Burler(verb) => verb.run(context),
            Self::Shuttle(verb) => verb.run(context),
            Self::Demo => demo::run(context),
            Self::Status { slug } => status::run(&context.with_task(slug.as_deref())?),
            Self::Watch => watch::run(context),
            Self::Ui(ui) => ui.run(context),
            Self::Report(report) => report.run(context),
            Self::Board(board) => board.verb.run(context),
            Self::Fleet(verb) => verb.run(context),
            Self::Recipe(verb) => verb.run(context),
            Self::Doctor(doctor) => doctor.run(context),
            Self::Ide(ide) => ide.run(context),
            Self::Selfreport(report) => report.run(context),
            Self::Completions(completions) => completions.run(context),
            Self::Man(man) => man.run(context, describe_lyx()),
        }
    }
}
