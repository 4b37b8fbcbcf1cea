//! `lyx fabric merge-in`.

use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

// The arguments of `lyx fabric merge-in`, which merges the parent or another branch into a task.
#[derive(clap::Args)]
pub struct FabricMergeInArguments {
    /// A branch or a commit [default: the branch that the task lands on]
    branch: Option<String>,
}

impl FabricMergeInArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let pair = context.pair()?;
        super::merge::merge_reply(&pair, steering::merging::merge_in(&pair, self.branch.as_deref())?, "has taken it in")
    }
}
