use std::path::PathBuf;

use fabric::Hub;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;

use super::DryRun;

#[derive(clap::Args)]
pub struct Reconcile {
    /// Where the hub is now, if you have moved it out of lyx's sight
    #[arg(long, value_name = "DIR")]
    hub: Option<PathBuf>,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Reconcile {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let hub = Hub::relocate(&context.folder, self.hub.map(|hub| context.folder.join(hub)).as_deref())?;
        let items = steering::topology::reconcile(&context.machine, &hub, self.dry_run.pass())?;
        self.dry_run.report(items, "The hub is as it should be.")
    }
}
