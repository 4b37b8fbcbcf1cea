use std::rc::Rc;

use sys::{Error, ErrorCode, Result};
use terminal::context::Context;
use terminal::output::Reply;
use terminal::progress::RunProgress;
use terminal::screen::{Screen, Tone};

pub fn run(context: &Context) -> Result<Reply> {
    let pair = context.pair()?;
    let replayed = loom::replay(&context.machine, &pair, Rc::new(RunProgress::start()))?;
    let error = replayed.differs.as_ref().map(|differs| {
        Error::new(ErrorCode::Differs, format!("the replay differs at {}: {}", differs.step, differs.reason))
            .hint(format!("lyx loom log --task {}", pair.slug))
    });
    let screen = match &error {
        Some(error) => Screen::default().error(error),
        None => Screen::default().put(Tone::Good, "identical").line(format_args!(
            ", with {} answered from the record",
            sys::text::count(replayed.answered, "agent attempt")
        )),
    };
    Ok(Reply::new(&replayed, screen)?.failing(error))
}
