use std::path::{Path, PathBuf};

use clap::builder::NonEmptyStringValueParser;
use landing::Mode;
use loom::{Flags, Request, Status};
use shuttle::EngineName;
use sys::{Code, Error, Result, fs};

use super::{drive, status};
use crate::cli::one_of;
use crate::context::Context;
use crate::output::Reply;

#[derive(clap::Args)]
pub struct Run {
    /// What to do, in a sentence or more. Leave it out to resume a task
    intent: Option<String>,
    /// Read the intent from a file, or from stdin with `-`
    #[arg(long, value_name = "PATH", conflicts_with = "intent")]
    file: Option<PathBuf>,
    /// The task's name [default: made from the intent]
    #[arg(long)]
    slug: Option<String>,
    /// The branch to start from and land on [default: the current branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// `loom`, `quick` (no discussion or plan), one of your own, or a YAML file [default: loom]
    #[arg(long, value_name = "NAME|FILE")]
    recipe: Option<String>,
    /// The command that must pass before anything lands [default: proposed from the project's files]
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// Start even if the verify command fails on the base; what lands must still pass
    #[arg(long)]
    allow_failing: bool,
    /// Who answers the prompts; with `manual`, you do [default: claude]
    #[arg(long, value_parser = one_of::<EngineName>())]
    engine: Option<EngineName>,
    /// Use this shell command as the agent, in place of Claude Code
    #[arg(long, value_name = "CMD", value_parser = NonEmptyStringValueParser::new())]
    agent_cmd: Option<String>,
    /// The most batches that may run side by side. This version runs them one at a time
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64))]
    lanes: Option<u32>,
    /// `merge` lands one commit on the parent; `handoff` leaves it on the task's branch [default: merge]
    #[arg(long, value_name = "MODE", value_parser = one_of::<Mode>())]
    land: Option<Mode>,
    /// Take the task from another machine now, without waiting for its claim to lapse
    #[arg(long)]
    take_over: bool,
    /// Go on in the background, and return at once
    #[arg(long)]
    detach: bool,
}

impl Run {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let intent = self.intent(context)?;
        let slug = self.slug.as_deref().map(str::parse).transpose()?;
        if slug.is_some() && context.task.is_some() && slug != context.task {
            return Err(Error::new(Code::Usage, "--slug and --task name different tasks").hint("give one of them"));
        }
        let Self { base, recipe, verify, allow_failing, engine, agent_cmd, lanes, land, .. } = self;
        let held = loom::prepare(&Request {
            machine: &context.machine,
            place: &context.place()?,
            folder: &context.folder,
            intent,
            slug: slug.or(context.task.clone()),
            flags: Flags { base, recipe, verify, allow_failing, engine, agent_cmd, lanes, land },
            takes_over: self.take_over,
        })?;

        if !self.detach {
            return drive::to_the_end(context, held);
        }
        let mut status = Status::read(&held.pair)?;
        if !status.is_done() {
            status.driver = Some(drive::in_background(context, held)?);
            status.hints.push(format!("lyx loom status --task {}", status.task));
        }
        status::brief(&status)
    }

    fn intent(&self, context: &Context) -> Result<Option<String>> {
        let text = match &self.file {
            Some(path) if path == Path::new("-") => Some(fs::read_text_from(std::io::stdin(), Path::new("stdin"))?),
            Some(path) => Some(fs::read_text(&context.folder.join(path))?),
            None => self.intent.clone(),
        };
        match text.as_deref().map(str::trim) {
            Some("") => Err(Error::new(Code::Usage, "the intent is empty").hint("lyx run \"WHAT TO DO\"")),
            Some(text) if text.contains('\0') => {
                Err(Error::new(Code::BadInput, "the intent holds NUL characters").hint("save it as UTF-8 text"))
            }
            text => Ok(text.map(String::from)),
        }
    }
}
