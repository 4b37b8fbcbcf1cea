use sys::Result;

use crate::context::Context;
use crate::output::Reply;
use crate::verbs::fabric::removed;

pub fn run(context: &Context) -> Result<Reply> {
    let pair = context.pair()?;
    removed("Abandoned", &pair, &loom::steer::abandon(&pair)?)
}
