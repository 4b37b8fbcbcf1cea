//! The `lyx` program: it parses the command line, runs one subcommand, and prints the result.
//!
//! A subcommand is called a verb. Each is a file or a folder under `verbs`, and leaves the real work to a library
//! crate.
//!
//! - `cli` is the command line as a whole, and `verbs` lists the verbs and dispatches to them.
//! - `completion` answers a shell's requests to complete a command line.
//! - `this_process` reads the environment.
//! - The crate `terminal` has what the verbs share, and `knowledge-verbs` has `record`, `contract` and `okf`.
//!
//! To follow `lyx run` from here, read in this order:
//!
//! - [`main`] parses a [`Cli`], and calls `PublicVerb::run` in `verbs/mod.rs`.
//! - `RunArguments::run` in `verbs/loom/run.rs` has `steering::prepare` make or find the task, and lock it.
//! - `drive_in_this_process` in `verbs/loom/drive.rs` calls `steering::drive`, and that calls `loom::drive`, which
//!   walks the task's recipe.
//! - `terminal::output::print_result` prints the reply, and chooses the exit code.

mod cli;
mod completion;
mod this_process;
mod verbs;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use terminal::context::CommandContext;
use terminal::output::{self, OutputFormat};
use terminal::progress;

use crate::cli::Cli;

fn main() -> ExitCode {
    shuttle::register_client_footprints();
    completion::complete_if_requested();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return output::print_parse_error(&error, &Vec::from_iter(std::env::args_os())),
    };
    let format = if cli.verb.streams_events() {
        OutputFormat::start_events()
    } else {
        OutputFormat::choose(cli.globals.json, cli.globals.human)
    };
    progress::install_logger();
    match cli.verb {
        verbs::TopLevelVerb::Internal(verb) => verb.run(),
        verbs::TopLevelVerb::Public(verb) => {
            let run = |context: CommandContext| {
                // The demo plays a recording, which fits only the default settings.
                if !matches!(*verb, verbs::PublicVerb::Demo) {
                    settings::config::use_users_settings(&context.machine);
                }
                verb.run(&context, Cli::command)
            };
            output::print_result(format, cli.globals.into_context(format).and_then(run))
        }
    }
}
