//! `lyx fabric checkout`.

use git::Branch;
use serde_json::json;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

// The arguments of `lyx fabric checkout`, which switches a checkout and its weft to a branch together.
#[derive(clap::Args)]
pub struct FabricCheckoutArguments {
    /// A local branch, or one of the remote's
    branch: String,
}

impl FabricCheckoutArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context_of_local_task()?;
        let branch = Branch::new(self.branch);
        let hub = steering::topology::check_out(&context.machine, &folder_context, &branch)?;
        let pair = folder_context.task.map(|slug| hub.pair(&slug));
        let (warp, weft) = pair.map_or((hub.prime.clone(), hub.prime_weft()), |pair| (pair.warp, pair.weft));
        let screen = ScreenText::default().line(format_args!("{} and its weft are on {branch}.", warp.display()));
        CommandReply::new(json!({ "branch": branch, "warp": warp, "weft": weft }), screen)
    }
}
