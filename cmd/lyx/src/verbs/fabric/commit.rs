//! `lyx fabric commit` and `sync`.

use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

use super::action_list;

// The arguments of `lyx fabric commit` and `lyx fabric sync`, which commit the user's edits to the weft, the board and
// a task's code.
#[derive(clap::Args)]
pub struct FabricCommitArguments {
    /// The commits' message. In a task, giving one commits its code too
    #[arg(short, long, allow_hyphen_values = true, value_parser = terminal::arguments::parse_message)]
    message: Option<String>,
}

impl FabricCommitArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context_of_local_task()?;
        let if_none = match (&folder_context.task, &self.message) {
            (Some(_), Some(_)) => "Nothing to commit.",
            (Some(_), None) => "Nothing to commit in the weft. To commit the task's code too, give -m MESSAGE.",
            (None, _) => "Nothing to commit in the weft. The code in your own checkout is yours to commit.",
        };
        action_list::actions_reply(steering::exchange::commit(&folder_context, self.message.as_deref())?, if_none)
    }

    /// Runs `lyx fabric sync`, which commits, pulls and pushes.
    pub fn sync(self, context: &CommandContext) -> Result<CommandReply> {
        action_list::actions_reply(
            steering::exchange::sync(&context.folder_context_of_local_task()?, self.message.as_deref())?,
            "Nothing to commit, pull or push.",
        )
    }
}
