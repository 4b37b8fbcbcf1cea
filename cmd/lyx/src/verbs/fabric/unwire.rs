//! `lyx fabric unwire`.

use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

use super::DryRunFlag;

// The arguments of `lyx fabric unwire`, which removes every task, and detaches the repository from its hub.
#[derive(clap::Args)]
pub struct FabricUnwireArguments {
    /// Go ahead even with unmerged work, which is first saved under rescue refs
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    dry_run: DryRunFlag,
}

impl FabricUnwireArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context()?;
        let hub = folder_context.require_hub()?;
        let items = steering::removal::unwire(hub, self.force, self.dry_run.apply_mode())?;
        let mut left = format!("{} stays, with the board and the tasks' records.", hub.root.display());
        if hub.rescued()?.iter().any(|rescued| rescued.name.starts_with("refs/lyx/")) {
            left += "\nSaved work stays in the repository: git for-each-ref refs/lyx/rescue";
        }
        Ok(self.dry_run.reply_with_note(items, "", &left)?.with("hub", &hub.root))
    }
}
