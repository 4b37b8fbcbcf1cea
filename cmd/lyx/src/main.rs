//! `lyx`: arguments in, rendering out. Each verb is one file under `verbs/`, and calls one library function.
//!
//! `cli` is the command line as a whole, `completion` answers a shell's requests, and `this_process` reads the
//! environment. What verbs share is in the crate `terminal`, and `record`, `contract` and `okf` are in
//! `knowledge-verbs`.

mod cli;
mod completion;
mod this_process;
mod verbs;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use terminal::context::Context;
use terminal::output::{self, Format};
use terminal::progress;

use crate::cli::Cli;

fn main() -> ExitCode {
    completion::answer();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return output::usage(&error, &Vec::from_iter(std::env::args_os())),
    };
    let format =
        if cli.verb.streams_events() { Format::events() } else { Format::choose(cli.globals.json, cli.globals.human) };
    progress::install();
    match cli.verb {
        verbs::Verb::Internal(helper) => helper.run(),
        verbs::Verb::Public(verb) => {
            let run = |context: Context| {
                // The demo plays a recording, which fits only the default settings.
                if !matches!(*verb, verbs::Public::Demo) {
                    settings::config::use_users_settings(&context.machine);
                }
                verb.run(&context, Cli::command)
            };
            output::finish(format, cli.globals.into_context(format).and_then(run))
        }
    }
}
