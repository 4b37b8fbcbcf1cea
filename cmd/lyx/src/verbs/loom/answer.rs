//! `lyx loom answer`.

use std::path::PathBuf;

use status::{TaskState, TaskStatus};
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

// The arguments of `lyx loom answer`, which answers the question that a task's agent has asked.
#[derive(clap::Args)]
pub struct LoomAnswerArguments {
    /// Your answer
    #[arg(required_unless_present = "file", allow_hyphen_values = true)]
    text: Option<String>,
    /// Read it from a file, or from stdin with `-`
    #[arg(long, value_name = "PATH", conflicts_with = "text")]
    file: Option<PathBuf>,
}

impl LoomAnswerArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let pair = context.pair_or_only_active_task(None)?;
        let text = context.text_argument(self.text.as_deref(), self.file.as_deref(), "answer")?;
        steering::operate::answer(&pair, &text.unwrap_or_default())?;
        let status = TaskStatus::read(&pair)?;
        if status.state == TaskState::Running {
            return CommandReply::new(&status, ScreenText::default().line("The agent has your answer."));
        }
        super::status::summary_reply(&status)
    }
}
