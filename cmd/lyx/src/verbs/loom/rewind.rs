//! `lyx loom rewind`.

use status::TaskStatus;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

// The options of `lyx loom rewind`, which takes a task's code and weft back to an earlier row or step.
#[derive(clap::Args)]
pub struct LoomRewindArguments {
    /// The row or agent step to do next; a row means the first time that it was entered
    #[arg(long, alias = "at", value_name = "ROW|STEP")]
    to: String,
}

impl LoomRewindArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let pair = context.pair()?;
        let left = steering::course::rewind(&pair, &self.to)?;
        log::info!("the code that it left is kept as {}", left.code);
        left.weft.iter().for_each(|reference| log::info!("the record that it left is kept in the weft as {reference}"));
        Ok(super::status::summary_reply(&TaskStatus::read(&pair)?)?.with("left", left))
    }
}
