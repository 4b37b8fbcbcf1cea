//! `lyx loom reject`.

use std::path::PathBuf;

use status::TaskStatus;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

// The arguments of `lyx loom reject`, which sends a task's code back to an agent with the user's reason.
#[derive(clap::Args)]
pub struct LoomRejectArguments {
    /// What is wrong with the change
    #[arg(required_unless_present = "file")]
    why: Option<String>,
    /// Read it from a file, or from stdin with `-`
    #[arg(long, value_name = "PATH", conflicts_with = "why")]
    file: Option<PathBuf>,
}

impl LoomRejectArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let why = context.text_argument(self.why.as_deref(), self.file.as_deref(), "reason")?.unwrap_or_default();
        let pair = context.pair()?;
        context.require_operator(&pair.hub)?;
        steering::approval::reject(&pair, &why)?;
        super::status::summary_reply(&TaskStatus::read(&pair)?)
    }
}
