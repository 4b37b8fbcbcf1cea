//! `lyx loom replay`, which runs a task again with its recorded answers in place of agents, and reports any difference.

use std::rc::Rc;

use sys::{Error, ErrorCode, Result};
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::progress::RunProgress;
use terminal::screen::{ScreenText, Tone};

pub fn run(context: &CommandContext) -> Result<CommandReply> {
    let pair = context.pair()?;
    let replayed = loom::replay(&context.machine, &pair, Rc::new(RunProgress::start()))?;
    let error = replayed.differs.as_ref().map(|differs| {
        Error::new(ErrorCode::Differs, format!("the replay differs at {}: {}", differs.step, differs.reason))
            .hint(format!("lyx loom log --task {}", pair.slug))
    });
    let screen = match &error {
        Some(error) => ScreenText::default().error(error),
        None => ScreenText::default().put(Tone::Good, "identical").line(format_args!(
            ", with {} answered from the record",
            sys::text::count(replayed.answered, "agent attempt")
        )),
    };
    Ok(CommandReply::new(&replayed, screen)?.with_error(error))
}
