//! `lyx watch`, the full-screen console that follows all tasks. The console itself is in `views::watch`.

use serde_json::json;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::progress;
use terminal::screen::ScreenText;
use views::watch::ConsoleSession;

pub fn run(context: &CommandContext) -> Result<CommandReply> {
    let task = context.listed_task()?.or(context.folder_context()?.task);
    ConsoleSession {
        machine: &context.machine,
        folder: &context.users_checkout()?,
        task,
        notes: progress::divert_notes(),
    }
    .run()?;
    CommandReply::new(json!({}), ScreenText::default())
}
