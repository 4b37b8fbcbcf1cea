use sys::Result;

use super::DryRun;
use crate::context::Context;
use crate::output::Reply;

#[derive(clap::Args)]
pub struct Remove {
    /// The task's name
    slug: String,
    /// Remove it even with unmerged work, which is first saved under a rescue ref
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Remove {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let pair = context.place()?.require_hub()?.pair(&self.slug.parse()?);
        self.dry_run.report_one(loom::removal::remove(&pair, self.force, self.dry_run.pass())?)
    }
}
