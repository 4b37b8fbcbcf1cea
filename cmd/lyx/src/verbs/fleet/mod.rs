//! The verbs and arguments of `lyx fleet`. Every build has these, so that it has their help. The code that runs them is
//! in `commands`, which only a build with the feature `fleet` has.
#![cfg_attr(not(feature = "fleet"), allow(dead_code))]

#[cfg(feature = "fleet")]
mod commands;

use std::path::PathBuf;

use task::TaskFlags;
use terminal::run_flags::RunFlags;

use super::board::run::DrainLimitFlags;

/// A subcommand of `lyx fleet`, which runs the board's tasks on many machines through Temporal.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum FleetVerb {
    /// Have the workers drain the board, and follow that. It goes on if you leave
    Run(Box<FleetRunArguments>),
    /// Show each task, and which worker has it
    Status,
    /// Pause tasks after their current steps, until the next `fleet run`
    Pause(FleetPauseArguments),
    /// As `pause`, but end their agents at once. Nothing is removed
    Cancel(FleetPauseArguments),
    /// Take tasks, until SIGTERM or Ctrl-C hands them back
    Worker(FleetWorkerArguments),
    /// Run a development server of Temporal's and some workers on this machine, until Ctrl-C
    Dev(FleetDevArguments),
}

// The arguments of `lyx fleet run`, which has the fleet's workers drain the board.
#[derive(clap::Args)]
pub struct FleetRunArguments {
    #[command(flatten)]
    bounds: DrainLimitFlags,
    /// Return once the fleet has its orders
    #[arg(long)]
    detach: bool,
    #[command(flatten, next_help_heading = "Options of each task's run")]
    flags: RunFlags,
}

// The arguments of `lyx fleet pause` and `lyx fleet cancel`: the tasks to keep from running.
#[derive(clap::Args)]
pub struct FleetPauseArguments {
    /// Only these tasks [default: the whole fleet]
    #[arg(value_name = "SLUG")]
    slugs: Vec<String>,
}

// The arguments of `lyx fleet worker`, which makes this process a worker that runs the fleet's tasks.
#[derive(clap::Args)]
pub struct FleetWorkerArguments {
    /// The weft to clone [default: work in the hub that you are in]
    #[arg(requires = "into")]
    weft_url: Option<String>,
    /// The folder of its hub, which is reused if it is there
    #[arg(long, value_name = "HUB", requires = "weft_url")]
    into: Option<PathBuf>,
    /// How many tasks it runs at once
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: u16,
    /// What it has, for tasks that name it under --needs. Each client that is installed is a label too
    #[arg(long, value_name = "LABELS", value_parser = |text: &str| TaskFlags::parse_labels(text).map(|it| it.join(",")))]
    label: Vec<String>,
    /// The name that the status shows [default: this machine's]
    #[arg(long)]
    name: Option<String>,
}

// The arguments of `lyx fleet dev`, which runs a Temporal server and some workers on this machine, for trying a fleet.
#[derive(clap::Args)]
pub struct FleetDevArguments {
    /// How many workers to start
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=32))]
    workers: u16,
    /// How many tasks each runs at once
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: u16,
    /// The server's port, on 127.0.0.1
    #[arg(long, value_name = "N", default_value_t = 7233, value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
}

#[cfg(not(feature = "fleet"))]
impl FleetVerb {
    pub fn run(self, _: &terminal::context::CommandContext) -> sys::Result<terminal::output::CommandReply> {
        Err(sys::Error::new(sys::ErrorCode::Fleet, "this lyx was built without the fleet")
            .hint("in its source: cargo install --locked --path cmd/lyx --features fleet")
            .hint("or on one machine: lyx board run -j N"))
    }
}
