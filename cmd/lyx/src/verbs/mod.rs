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
use terminal::arguments::Named;
use terminal::context::Context;
use terminal::output::Reply;

pub use self::completions::COMPLETION_VARIABLE;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    #[command(flatten)]
    Public(Box<Public>),
    #[command(subcommand, hide = true)]
    Internal(internal::Helper),
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Public {
    /// Start a task, or go on with one (short for `lyx loom run`)
    Run(Box<loom::Run>),
    /// Show every task, those that need you first
    Status {
        /// Show only this one, as `lyx loom status` does
        #[arg(value_name = "SLUG")]
        slug: Option<String>,
    },
    /// Follow all tasks live in the terminal, and approve, answer and resume them
    Watch,
    /// Follow all tasks live in a browser, and approve, answer and resume them
    Ui(ui::Ui),
    /// Tell what has landed, what it assumed and cost, and what needs you
    Report(report::Report),
    /// Keep a list of tasks, and run them side by side
    Board(board::Board),
    /// Drain the board with many machines, through Temporal
    #[command(subcommand)]
    Fleet(fleet::Verb),
    /// Run, watch and steer a task
    #[command(subcommand)]
    Loom(loom::Verb),
    /// Watch a task's agent at work, and type to it. Ctrl-] detaches, and leaves it running
    Attach(attach::Attach),
    /// Show the tokens and the cost of each task; or of a task's steps and rows
    Cost(Named),
    /// Manage the folders in which tasks work, and share them between machines
    ///
    /// Your repository is the warp, and lyx keeps its state in a second one, the weft. A task is a pair of
    /// worktrees, one of each, in a hub: a folder beside your checkout.
    #[command(subcommand)]
    Fabric(fabric::Verb),
    /// Keep decisions, tie them to code, and see when the code has moved away
    ///
    /// A record is a requirement, a spec, a rule or the like. Agents are told of those about the code that they touch.
    #[command(subcommand)]
    Record(record::Verb),
    /// Keep what each unit of code promises, and run only the tests that a change can reach
    #[command(subcommand)]
    Contract(contract::Verb),
    /// Serve contracts, records and the board to a client, over stdio. For Claude Code: claude mcp add lyx -- lyx mcp
    Mcp(mcp::Mcp),
    /// Export, import and check bundles of the Open Knowledge Format
    #[command(subcommand)]
    Okf(okf::Verb),
    /// Show or change the hub's settings
    Config(config::Config),
    /// Read, edit and try the prompts that agents are given
    #[command(subcommand)]
    Stencil(stencil::Verb),
    /// Make, check and draw recipes, the lists of rows that runs walk
    #[command(subcommand)]
    Recipe(recipe::Verb),
    /// Read and steer the terminals of agents, without attaching
    #[command(subcommand)]
    Reed(reed::Verb),
    /// Implement a plan's cards: a task's, one move at a time, or any plan on any checkout
    #[command(subcommand)]
    Webster(webster::Verb),
    /// Review and mend work on any checkout
    #[command(subcommand)]
    Burler(burler::Verb),
    /// Run one agent on any checkout, or lift a usage limit
    #[command(subcommand)]
    Shuttle(shuttle::Verb),
    /// Watch a whole run on a small project in a temporary folder, with recorded answers in place of a model
    Demo,
    /// Check the machine, the project and the hub for all that could stop a run
    Doctor,
    /// Open a task's worktree in your editor
    Ide(ide::Ide),
    /// Word a bug report or a request about lyx, without secrets or paths, and file it if you confirm
    Selfreport(selfreport::Selfreport),
    /// Print the script that completes commands and slugs. For bash: source <(lyx completions bash)
    Completions(completions::Completions),
    /// Write the man pages
    Man(man::Man),
}

impl Verb {
    pub fn streams_events(&self) -> bool {
        let Self::Public(verb) = self else { return false };
        matches!(&**verb, Public::Run(run) | Public::Loom(loom::Verb::Run(run)) if run.events)
    }
}

impl Public {
    /// `describe_lyx` builds the description of the whole command line, from which the man pages are made.
    pub fn run(self, context: &Context, describe_lyx: fn() -> clap::Command) -> Result<Reply> {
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
            Self::Cost(task) => cost::run(&task.within(context)?),
            Self::Reed(verb) => verb.run(context),
            Self::Webster(verb) => verb.run(context),
            Self::Burler(verb) => verb.run(context),
            Self::Shuttle(verb) => verb.run(context),
            Self::Demo => demo::run(context),
            Self::Status { slug } => status::run(&context.about(slug.as_deref())?),
            Self::Watch => watch::run(context),
            Self::Ui(ui) => ui.run(context),
            Self::Report(report) => report.run(context),
            Self::Board(board) => board.verb.run(context),
            Self::Fleet(verb) => verb.run(context),
            Self::Recipe(verb) => verb.run(context),
            Self::Doctor => doctor::run(context),
            Self::Ide(ide) => ide.run(context),
            Self::Selfreport(report) => report.run(context),
            Self::Completions(completions) => completions.run(context),
            Self::Man(man) => man.run(context, describe_lyx()),
        }
    }
}
