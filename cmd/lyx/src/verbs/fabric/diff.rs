//! `lyx fabric diff`.

use serde_json::json;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

// The arguments of `lyx fabric diff`, which prints what has changed in the project's checkout and in its weft.
#[derive(clap::Args)]
pub struct FabricDiffArguments {
    /// A commit of the project. The weft is compared with what it was then [default: what is not committed]
    commit: Option<String>,
}

impl FabricDiffArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context_of_local_task()?;
        let difference = folder_context.require_hub()?.diff(&folder_context, self.commit.as_deref())?;
        let text = String::from_utf8_lossy(&difference.patch).into_owned();
        let changed = json!({ "warp": difference.warp, "weft": difference.weft });
        let reply = CommandReply::new(
            json!({ "task": folder_context.task, "changed": changed, "diff": text }),
            ScreenText::default().patch(&text),
        )?;
        Ok(reply.with_piped_document(difference.patch))
    }
}
