use std::path::{Path, PathBuf};

use loom::Reach;
use status::Status;
use steering::Request;
use sys::Result;
use task::Flags;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::run_flags::RunFlags;

use super::drive;

#[derive(clap::Args)]
pub struct Run {
    /// What to do, in a sentence or more. Leave it out to resume a task, or to start one from the board
    intent: Option<String>,
    /// Read the intent from a file, from the URL of a GitHub issue, or from stdin with `-`
    #[arg(long, value_name = "PATH|URL", conflicts_with = "intent")]
    file: Option<PathBuf>,
    /// The task's name [default: made from the intent]
    #[arg(long)]
    slug: Option<String>,
    #[command(flatten)]
    flags: RunFlags,
    /// Talk the discussion through with the agent, and let later agents ask you too
    #[arg(long)]
    interactive: bool,
    /// Have the agents decide for themselves again, after --interactive
    #[arg(long, conflicts_with = "interactive")]
    unattended: bool,
    /// Take the task from another machine now, without waiting for its claim to lapse
    #[arg(long)]
    take_over: bool,
    /// Pause before this row. It is not stored with the task
    #[arg(long, value_name = "ROW", conflicts_with = "detach")]
    until: Option<String>,
    /// Go on in the background, and return at once
    #[arg(long)]
    detach: bool,
    /// Print a line of JSON for each event. The last says why the run stopped
    #[arg(long, conflicts_with_all = ["detach", "human"])]
    pub events: bool,
}

impl Run {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let is_url = |name: &&str| name.starts_with("https://") || name.starts_with("http://");
        let issue = self.file.as_deref().and_then(Path::to_str).filter(is_url).map(git::without_secrets);
        let intent = match &issue {
            Some(url) => Some(steering::issues::intent_of_issue(&context.machine, &context.place()?, url)?),
            None => context.words(self.intent.as_deref(), self.file.as_deref(), "intent")?,
        };
        let slug = context.about(self.slug.as_deref())?.task;
        let interactive = (self.interactive || self.unattended).then_some(self.interactive);
        let held = steering::prepare(&Request {
            machine: &context.machine,
            place: &context.place()?,
            folder: &context.folder,
            intent,
            slug,
            flags: Flags { interactive, issue, ..self.flags.into() },
            until: self.until.as_deref(),
            takes_over: self.take_over,
        })?;

        if !self.detach {
            return drive::as_far_as(context, held, self.until.map(Reach::Row).unwrap_or_default());
        }
        let mut status = Status::read(&held.pair)?;
        if !status.is_done() {
            status.driver = Some(held.detach(&context.machine)?);
            status.hints.push(format!("lyx loom status --task {}", status.task));
        }
        super::status::brief(&status)
    }
}
