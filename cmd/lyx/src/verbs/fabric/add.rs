//! `lyx fabric add`.

use fabric::Pair;
use serde_json::json;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

// The arguments of `lyx fabric add`, which makes a task's worktrees without starting a run.
#[derive(clap::Args)]
pub struct FabricAddArguments {
    /// The task's name
    slug: String,
    /// The branch to start from and land on [default: the current branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
}

impl FabricAddArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        new_pair_reply(&steering::topology::add(
            &context.machine,
            &context.folder_context()?,
            &self.slug.parse()?,
            self.base.as_deref(),
        )?)
    }
}

/// Returns the reply that says where a new task's worktrees are, and how to run the task.
pub fn new_pair_reply(pair: &Pair) -> Result<CommandReply> {
    let intent = if task::weft::require_run(pair).is_ok() { "" } else { "\"WHAT TO DO\" " };
    let screen = ScreenText::default()
        .line(format_args!("Made {}, on the branch {}.", pair.slug, pair.branch()))
        .field("worktree", pair.warp.display())
        .field("record", pair.weft.display())
        .hints(&[format!("lyx run {intent}--task {}", pair.slug)]);
    CommandReply::new(
        json!({ "task": pair.slug, "warp": pair.warp, "weft": pair.weft, "branch": pair.branch() }),
        screen,
    )
}
