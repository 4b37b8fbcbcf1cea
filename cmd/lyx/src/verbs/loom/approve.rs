use loom::Status;
use sys::Result;

use super::status;
use crate::context::Context;
use crate::output::Reply;

pub fn run(context: &Context) -> Result<Reply> {
    let pair = context.pair()?;
    loom::operate::approve(&pair)?;
    status::brief(&Status::read(&pair)?)
}
