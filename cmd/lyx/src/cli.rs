//! The command line as a whole: a verb, and the options of every command. The verbs are in `verbs/mod.rs`, which is the
//! file to read next.

use std::path::PathBuf;

use sys::{IoContext, Result};
use terminal::context::CommandContext;
use terminal::output::OutputFormat;

use crate::this_process;
use crate::verbs::TopLevelVerb;

// The parsed command line of `lyx`: a verb, and the global options. The doc comment below is the text of `lyx --help`.
/// Takes a coding task from one sentence to a merged change, unattended.
///
/// Each task gets a git worktree of its own. lyx walks a recipe (discuss, plan, implement, review, land), asks a
/// model only for judgment, and runs your tests itself. Start with: lyx run "Add JSON export" --verify "make test"
#[derive(clap::Parser)]
#[command(name = "lyx", bin_name = "lyx", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub verb: TopLevelVerb,
    #[command(flatten)]
    pub globals: GlobalOptions,
}

// The options that every command accepts: the folder to run in, the task to act on, and the output format.
#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct GlobalOptions {
    /// Run as if started in DIR
    #[arg(id = "C", short = 'C', value_name = "DIR", global = true)]
    pub folder: Option<PathBuf>,
    /// The task to act on [default: the task of the current worktree]
    #[arg(long, value_name = "SLUG", global = true)]
    pub task: Option<String>,
    /// Print one JSON object [default when stdout is not a terminal]
    #[arg(long, global = true, conflicts_with = "human")]
    pub json: bool,
    /// Print for people [default on a terminal]
    #[arg(long, global = true)]
    pub human: bool,
}

impl GlobalOptions {
    /// Returns the context that a verb runs in, made of these options and this process's environment.
    pub fn into_context(self, format: OutputFormat) -> Result<CommandContext> {
        let machine = this_process::machine()?;
        let folder = self.folder.unwrap_or_else(|| ".".into());
        let folder = folder.canonicalize().cannot("open the folder", &folder)?;
        let task = self.task.map(|slug| slug.parse()).transpose()?;
        Ok(CommandContext::new(machine, folder, task, format))
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    fn unexplained(command: &clap::Command) -> Vec<String> {
        let is_bare = |arg: &&clap::Arg| arg.get_help().is_none_or(|help| help.to_string().starts_with('['));
        let own = command
            .get_arguments()
            .filter(|arg| !arg.is_hide_set())
            .filter(is_bare)
            .map(|arg| arg.get_id().to_string());
        let below = command.get_subcommands().filter(|verb| !verb.is_hide_set()).flat_map(unexplained);
        own.chain(below).map(|name| format!("{} {name}", command.get_name())).collect()
    }

    #[test]
    fn every_argument_says_what_it_is() {
        let mut lyx = super::Cli::command();
        lyx.build();
        assert_eq!(unexplained(&lyx), [""; 0]);
    }
}
