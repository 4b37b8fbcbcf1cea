//! `lyx loom pause`, which stops a task once its current agent step is finished.

use status::TaskStatus;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

/// Asks the task to pause. If its agent has outlived its driver, starts a detached driver to see that step through.
pub fn run(context: &CommandContext) -> Result<CommandReply> {
    let pair = context.pair()?;
    if let Some(locked_task) = steering::operate::pause(&pair)? {
        locked_task.detach(&context.machine)?;
    }
    super::status::summary_reply(&TaskStatus::read(&pair)?)
}
