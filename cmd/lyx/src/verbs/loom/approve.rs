use std::time::Duration;

use status::Status;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;

#[derive(clap::Args)]
pub struct Approve {
    /// Approve only if the task's files are still this git tree
    #[arg(long, value_name = "ID")]
    tree: Option<String>,
    /// Let the approval lapse if the change has not landed after this time, such as 2h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    expires: Option<Duration>,
}

impl Approve {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let pair = context.pair()?;
        context.require_operator(&pair.hub)?;
        steering::approval::approve(&pair, self.tree.as_deref(), self.expires)?;
        super::status::brief(&Status::read(&pair)?)
    }
}
