use loom::{Status, TaskState};
use sys::Result;

use super::status;
use crate::context::Context;
use crate::output::Reply;
use crate::screen::Screen;

#[derive(clap::Args)]
pub struct Answer {
    /// Your answer
    #[arg(allow_hyphen_values = true)]
    text: String,
}

impl Answer {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let (pair, text) = (context.pair_at_work(None)?, context.words(Some(&self.text), None, "answer")?);
        loom::operate::answer(&pair, &text.unwrap_or_default())?;
        let status = Status::read(&pair)?;
        if status.state == TaskState::Running {
            return Reply::new(&status, Screen::default().line("The agent has your answer."));
        }
        status::brief(&status)
    }
}
