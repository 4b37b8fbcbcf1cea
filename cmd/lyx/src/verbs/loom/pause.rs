use status::Status;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;

pub fn run(context: &Context) -> Result<Reply> {
    let pair = context.pair()?;
    if let Some(held) = steering::operate::pause(&pair)? {
        held.detach(&context.machine)?;
    }
    super::status::brief(&Status::read(&pair)?)
}
