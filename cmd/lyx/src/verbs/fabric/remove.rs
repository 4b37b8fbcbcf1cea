use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;

use super::DryRun;

#[derive(clap::Args)]
pub struct Remove {
    /// The task
    #[arg(value_name = "SLUG")]
    slug: Option<String>,
    /// Remove it even with unmerged work, which is first saved under a rescue ref
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Remove {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let slug = context.named(self.slug.as_deref())?;
        let hub = context.hub()?;
        let pair = hub.pair(&slug);
        self.dry_run.report_one(steering::removal::remove(&pair, self.force, self.dry_run.pass())?)
    }
}
