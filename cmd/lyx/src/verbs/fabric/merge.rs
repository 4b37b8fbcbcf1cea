//! `lyx fabric merge`, and the reply that `merge-in` and `merge-stage` share with it.

use fabric::Pair;
use steering::merging::{self, MergeContinuation};
use sys::Result;
use terminal::arguments::TaskArgument;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

use crate::verbs::loom::drive_to_the_end;

// The arguments of `lyx fabric merge`, which lands a task by hand, or concludes or aborts a merge that is in progress.
#[derive(clap::Args)]
pub struct FabricMergeArguments {
    #[command(flatten)]
    task: TaskArgument,
    /// The message of the commit that lands [default: the plan's title, or else the task's last message]
    #[arg(short, long, allow_hyphen_values = true, value_parser = terminal::arguments::parse_message)]
    message: Option<String>,
    /// The command that must pass before it lands [default: the task's, or else the hub's]
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// Conclude the merge whose conflicts you have resolved, and go on with its landing if it has one
    #[arg(long = "continue", conflicts_with_all = ["abort", "message", "verify"])]
    concludes: bool,
    /// Go back to before the merge. What you have resolved or changed since is saved under a rescue ref
    #[arg(long, conflicts_with_all = ["message", "verify"])]
    abort: bool,
}

impl FabricMergeArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let pair = self.task.apply_to(context)?.pair()?;
        if self.abort {
            return merge_reply(&pair, merging::abort(&pair)?, "is as it was before the merge");
        }
        if !self.concludes {
            return drive_to_the_end(
                context,
                merging::prepare_landing(&pair, self.message.as_deref(), self.verify.as_deref())?,
            );
        }
        match merging::conclude(&pair)? {
            MergeContinuation::Merge(merge) => merge_reply(&pair, merge, "has concluded its merge"),
            MergeContinuation::Landing(locked_task) => drive_to_the_end(context, *locked_task),
        }
    }
}

/// Returns the reply that shows the state of `merge`. If no merge is in progress, it says the task's slug followed by
/// `outcome`, such as "has concluded its merge".
pub fn merge_reply(pair: &Pair, merge: merging::MergeStatus, outcome: &str) -> Result<CommandReply> {
    let task = &pair.slug;
    let screen = ScreenText::default();
    let screen = match &merge.fault {
        Some(fault) => screen.error(fault),
        None if !merge.in_progress => screen.line(format_args!("{task} {outcome}, at {}.", merge.head.short())),
        None if merge.conflicts.is_empty() => {
            screen.line("Every conflict is resolved.").hints(&[format!("lyx fabric merge --continue --task {task}")])
        }
        None => screen.line("Still in conflict:").items(&merge.conflicts),
    };
    let screen = merge.rescued.iter().fold(screen, |screen, reference| {
        screen.field("saved", reference).hints(&[format!("to get that back: lyx fabric rescued --restore {reference}")])
    });
    Ok(CommandReply::new(&merge, screen)?.with("task", task).with_error(merge.fault))
}
