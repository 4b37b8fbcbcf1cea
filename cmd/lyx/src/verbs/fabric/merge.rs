use fabric::Pair;
use steering::merging::{self, Concluded};
use sys::Result;
use terminal::arguments::Named;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

use crate::verbs::loom::to_the_end;

#[derive(clap::Args)]
pub struct Merge {
    #[command(flatten)]
    task: Named,
    /// The message of the commit that lands [default: the plan's title, or else the task's last message]
    #[arg(short, long, allow_hyphen_values = true, value_parser = terminal::arguments::message)]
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

impl Merge {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let pair = self.task.within(context)?.pair()?;
        if self.abort {
            return report(&pair, merging::abort(&pair)?, "is as it was before the merge");
        }
        if !self.concludes {
            return to_the_end(context, merging::land(&pair, self.message.as_deref(), self.verify.as_deref())?);
        }
        match merging::conclude(&pair)? {
            Concluded::Merge(merge) => report(&pair, merge, "has concluded its merge"),
            Concluded::Landing(held) => to_the_end(context, *held),
        }
    }
}

/// `outcome` is what is said of the task once no merge is in progress.
pub fn report(pair: &Pair, merge: merging::Merge, outcome: &str) -> Result<Reply> {
    let task = &pair.slug;
    let screen = Screen::default();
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
    Ok(Reply::new(&merge, screen)?.with("task", task).failing(merge.fault))
}
