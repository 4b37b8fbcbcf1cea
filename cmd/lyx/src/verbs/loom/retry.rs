use status::Status;
use sys::Result;

use crate::context::Context;
use crate::output::Reply;

pub fn run(context: &Context) -> Result<Reply> {
    let pair = context.pair()?;
    steering::operate::retry(&pair)?;
    super::status::brief(&Status::read(&pair)?)
}
