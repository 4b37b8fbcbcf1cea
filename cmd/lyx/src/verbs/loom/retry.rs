use status::Status;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;

pub fn run(context: &Context) -> Result<Reply> {
    let pair = context.pair()?;
    steering::operate::retry(&pair)?;
    super::status::brief(&Status::read(&pair)?)
}
