//! `lyx shuttle`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;
use sys::{Error, ErrorCode, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;
use terminal::solo_target::{SoloFlags, with_usage_and_cost};

/// A subcommand of `lyx shuttle`, which runs one agent outside any task, or lifts the hub's usage limits.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum ShuttleVerb {
    /// Give one agent one prompt, with no hub. What it changes stays uncommitted
    Run(ShuttleRunArguments),
    /// Forget the usage limits that the hub's tasks are waiting out, so that they try again now
    Unpark,
}

// The arguments of `lyx shuttle run`, which gives one agent one prompt in any checkout.
#[derive(clap::Args)]
pub struct ShuttleRunArguments {
    /// What to do
    #[arg(required_unless_present = "file")]
    prompt: Option<String>,
    /// Read the prompt from a file, or from stdin with `-`
    #[arg(long, value_name = "PATH", conflicts_with = "prompt")]
    file: Option<PathBuf>,
    /// A file that the agent must write, and where to put it. Repeat it for more [default name: the file's]
    #[arg(long, value_name = "[NAME=]PATH", value_parser = parse_output)]
    output: Vec<(String, PathBuf)>,
    #[command(flatten)]
    target: SoloFlags,
}

impl ShuttleVerb {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        match self {
            Self::Run(run) => run.run(context),
            Self::Unpark => {
                let lifted = status::cost::meter_of(&context.hub()?).lift_limits()?;
                let screen =
                    ScreenText::default().line(if lifted.is_empty() { "No limit is in force." } else { "Forgotten:" });
                CommandReply::new(json!({ "lifted": lifted }), screen.items(&lifted))
            }
        }
    }
}

impl ShuttleRunArguments {
    fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let prompt = context.text_argument(self.prompt.as_deref(), self.file.as_deref(), "prompt")?.unwrap_or_default();
        let outputs: BTreeMap<_, _> =
            self.output.iter().map(|(name, path)| (name.clone(), context.folder.join(path))).collect();
        if std::collections::BTreeSet::from_iter(outputs.values()).len() < self.output.len() {
            return Err(
                Error::new(ErrorCode::Usage, "two outputs have one name or one path").hint("--output NAME=PATH")
            );
        }
        let bill = self.target.into_solo(context, None)?.run_prompt(&prompt, &outputs)?;
        let screen = ScreenText::default().line("Done.").items(outputs.values().map(|path| path.display()));
        Ok(CommandReply::new(&bill, with_usage_and_cost(screen, &bill))?.with("outputs", outputs))
    }
}

/// Parses `[NAME=]PATH` into an output's name and path. The name defaults to the file's.
fn parse_output(text: &str) -> Result<(String, PathBuf), &'static str> {
    let named = text.split_once('=').filter(|(name, _)| !name.contains('/'));
    let (name, path) = named.map_or((sys::fs::name_of(text.as_ref()), text), |(name, path)| (name.to_owned(), path));
    if ["", ".", ".."].contains(&name.as_str()) || path.is_empty() {
        return Err("write it as PATH or NAME=PATH");
    }
    Ok((name, path.into()))
}
