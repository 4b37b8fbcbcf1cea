//! `lyx loom diff`, which prints a task's change as a patch.

use serde_json::json;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

pub fn run(context: &CommandContext) -> Result<CommandReply> {
    let pair = context.pair()?;
    let diff = status::history::diff(&pair)?;
    let text = String::from_utf8_lossy(&diff).into_owned();
    let screen = ScreenText::default().patch(&text);
    Ok(CommandReply::new(json!({ "task": pair.slug, "diff": text }), screen)?.with_piped_document(diff))
}
