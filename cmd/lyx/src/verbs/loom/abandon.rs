//! `lyx loom abandon`, which ends a task and removes its worktrees, after saving its work under a rescue ref.

use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

use crate::verbs::fabric::DryRunFlag;

pub fn run(context: &CommandContext, dry_run: DryRunFlag) -> Result<CommandReply> {
    dry_run.removal_reply(steering::course::abandon(&context.pair()?, dry_run.apply_mode())?)
}
