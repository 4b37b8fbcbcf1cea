use loom::Status;
use sys::Result;

use super::{drive, status};
use crate::context::Context;
use crate::output::Reply;

pub fn run(context: &Context) -> Result<Reply> {
    let pair = context.pair()?;
    if let Some(held) = loom::operate::pause(&pair)? {
        drive::in_background(context, held)?;
    }
    status::brief(&Status::read(&pair)?)
}
