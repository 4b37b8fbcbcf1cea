//! `lyx fleet`. Every build has its help, and one with the feature `fleet` has its work.
#![cfg_attr(not(feature = "fleet"), allow(dead_code))]

#[cfg(feature = "fleet")]
mod work;

use std::path::PathBuf;

use task::Flags;
use terminal::run_flags::RunFlags;

use super::board::run::Bounds;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Have the workers drain the board, and follow that. It goes on if you leave
    Run(Box<Run>),
    /// Show each task, and which worker has it
    Status,
    /// Pause tasks after their current steps, until the next `fleet run`
    Pause(Which),
    /// As `pause`, but end their agents at once. Nothing is removed
    Cancel(Which),
    /// Take tasks, until SIGTERM or Ctrl-C hands them back
    Worker(Worker),
    /// Run a development server of Temporal's and some workers on this machine, until Ctrl-C
    Dev(Dev),
}

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    bounds: Bounds,
    /// Return once the fleet has its orders
    #[arg(long)]
    detach: bool,
    #[command(flatten, next_help_heading = "Options of each task's run")]
    flags: RunFlags,
}

#[derive(clap::Args)]
pub struct Which {
    /// Only these tasks [default: the whole fleet]
    #[arg(value_name = "SLUG")]
    slugs: Vec<String>,
}

#[derive(clap::Args)]
pub struct Worker {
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
    #[arg(long, value_name = "LABELS", value_parser = |text: &str| Flags::labels(text).map(|it| it.join(",")))]
    label: Vec<String>,
    /// The name that the status shows [default: this machine's]
    #[arg(long)]
    name: Option<String>,
}

#[derive(clap::Args)]
pub struct Dev {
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
impl Verb {
    pub fn run(self, _: &terminal::context::Context) -> sys::Result<terminal::output::Reply> {
        Err(sys::Error::new(sys::ErrorCode::Fleet, "this lyx was built without the fleet")
            .hint("in its source: cargo install --locked --path cmd/lyx --features fleet")
            .hint("or on one machine: lyx board run -j N"))
    }
}
