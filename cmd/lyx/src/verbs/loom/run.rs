use std::path::PathBuf;

use landing::Mode;
use loom::{Flags, Reach, Request, Status};
use sys::{Code, Error, Result};

use super::{drive, status};
use crate::cli::one_of;
use crate::context::Context;
use crate::output::Reply;
use crate::verbs::agent_flags::AgentFlags;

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
    #[command(flatten)]
    agents: AgentFlags,
    /// Talk the discussion through with the agent, and let later agents ask you too
    #[arg(long)]
    interactive: bool,
    /// Have the agents decide for themselves again, after --interactive
    #[arg(long, conflicts_with = "interactive")]
    unattended: bool,
    /// The most batches that may run side by side. This version runs them one at a time
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=64))]
    lanes: Option<u32>,
    /// `merge` lands one commit on the parent; `handoff` leaves it on the task's branch [default: merge]
    #[arg(long, value_name = "MODE", value_parser = one_of::<Mode>())]
    land: Option<Mode>,
    /// Take the task from another machine now, without waiting for its claim to lapse
    #[arg(long)]
    take_over: bool,
    /// Pause before this row. It is not stored with the task
    #[arg(long, value_name = "ROW", conflicts_with = "detach")]
    until: Option<String>,
    /// Go on in the background, and return at once
    #[arg(long)]
    detach: bool,
}

impl Run {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let intent = context.words(self.intent.as_deref(), self.file.as_deref(), "intent")?;
        let slug = self.slug.as_deref().map(str::parse).transpose()?;
        if slug.is_some() && context.task.is_some() && slug != context.task {
            return Err(Error::new(Code::Usage, "--slug and --task name different tasks").hint("give one of them"));
        }
        let Self { base, recipe, verify, allow_failing, lanes, land, .. } = self;
        let interactive = (self.interactive || self.unattended).then_some(self.interactive);
        let held = loom::prepare(&Request {
            machine: &context.machine,
            place: &context.place()?,
            folder: &context.folder,
            intent,
            slug: slug.or(context.task.clone()),
            flags: Flags { base, recipe, verify, allow_failing, interactive, lanes, land, ..self.agents.into() },
            until: self.until.as_deref(),
            takes_over: self.take_over,
        })?;

        if !self.detach {
            return drive::as_far_as(context, held, self.until.map(Reach::Row).unwrap_or_default());
        }
        let mut status = Status::read(&held.pair)?;
        if !status.is_done() {
            status.driver = Some(drive::in_background(context, held)?);
            status.hints.push(format!("lyx loom status --task {}", status.task));
        }
        status::brief(&status)
    }
}
