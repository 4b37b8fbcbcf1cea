use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;

use super::DryRun;

#[derive(clap::Args)]
pub struct Unwire {
    /// Go ahead even with unmerged work, which is first saved under rescue refs
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Unwire {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let place = context.place()?;
        let hub = place.require_hub()?;
        let items = steering::removal::unwire(hub, self.force, self.dry_run.pass())?;
        let mut left = format!("{} stays, with the board and the tasks' records.", hub.root.display());
        if hub.rescued()?.iter().any(|rescued| rescued.name.starts_with("refs/lyx/")) {
            left += "\nSaved work stays in the repository: git for-each-ref refs/lyx/rescue";
        }
        Ok(self.dry_run.report_with(items, "", &left)?.with("hub", &hub.root))
    }
}
