//! `lyx loom approve`.

use std::time::Duration;

use status::TaskStatus;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

// The options of `lyx loom approve`, which records the user's approval of a task's code, or of what an Approval row
// presents.
#[derive(clap::Args)]
pub struct LoomApproveArguments {
    /// Approve only if the task's files are still this git tree
    #[arg(long, value_name = "ID")]
    tree: Option<String>,
    /// Let the approval lapse if the change has not landed after this time, such as 2h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    expires: Option<Duration>,
}

impl LoomApproveArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let pair = context.pair()?;
        context.require_operator(&pair.hub)?;
        steering::approval::approve(&pair, self.tree.as_deref(), self.expires)?;
        super::status::summary_reply(&TaskStatus::read(&pair)?)
    }
}
