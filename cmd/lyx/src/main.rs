//! `lyx`: arguments in, rendering out. Each verb is one file under `verbs/`, and calls one library function.

mod cli;
mod completion;
mod context;
mod editor;
mod events;
mod output;
mod progress;
mod screen;
mod status_pane;
mod verbs;

use std::process::ExitCode;

use clap::Parser;

use crate::cli::Cli;
use crate::context::Context;
use crate::output::Format;

fn main() -> ExitCode {
    completion::answer();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return output::usage(&error),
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
                verb.run(&context)
            };
            output::finish(format, Context::new(cli.globals, format).and_then(run))
        }
    }
}
