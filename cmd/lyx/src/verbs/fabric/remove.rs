//! `lyx fabric remove`.

use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

use super::DryRunFlag;

// The arguments of `lyx fabric remove`, which removes a task's worktrees and branch, and archives its weft.
#[derive(clap::Args)]
pub struct FabricRemoveArguments {
    /// The task
    #[arg(value_name = "SLUG")]
    slug: Option<String>,
    /// Remove it even with unmerged work, which is first saved under a rescue ref
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    dry_run: DryRunFlag,
}

impl FabricRemoveArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let slug = context.require_named_task(self.slug.as_deref())?;
        let hub = context.hub()?;
        let pair = hub.pair(&slug);
        self.dry_run.removal_reply(steering::removal::remove(&pair, self.force, self.dry_run.apply_mode())?)
    }
}
