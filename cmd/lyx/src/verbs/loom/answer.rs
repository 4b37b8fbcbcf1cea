use std::path::PathBuf;

use status::{Status, TaskState};
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

#[derive(clap::Args)]
pub struct Answer {
    /// Your answer
    #[arg(required_unless_present = "file", allow_hyphen_values = true)]
    text: Option<String>,
    /// Read it from a file, or from stdin with `-`
    #[arg(long, value_name = "PATH", conflicts_with = "text")]
    file: Option<PathBuf>,
}

impl Answer {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let pair = context.pair_at_work(None)?;
        let text = context.words(self.text.as_deref(), self.file.as_deref(), "answer")?;
        steering::operate::answer(&pair, &text.unwrap_or_default())?;
        let status = Status::read(&pair)?;
        if status.state == TaskState::Running {
            return Reply::new(&status, Screen::default().line("The agent has your answer."));
        }
        super::status::brief(&status)
    }
}
