//! `lyx fabric reconcile`.

use std::path::PathBuf;

use fabric::Hub;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

use super::DryRunFlag;

// The arguments of `lyx fabric reconcile`, which repairs a hub after its folders were moved or deleted.
#[derive(clap::Args)]
pub struct FabricReconcileArguments {
    /// Where the hub is now, if you have moved it out of lyx's sight
    #[arg(long, value_name = "DIR")]
    hub: Option<PathBuf>,
    #[command(flatten)]
    dry_run: DryRunFlag,
}

impl FabricReconcileArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let hub = Hub::relocate(&context.folder, self.hub.map(|hub| context.folder.join(hub)).as_deref())?;
        let items = steering::topology::reconcile(&context.machine, &hub, self.dry_run.apply_mode())?;
        self.dry_run.reply(items, "The hub is as it should be.")
    }
}
