use fabric::{Pair, Removed};
use serde_json::json;
use sys::Result;

use crate::context::Context;
use crate::output::Reply;
use crate::screen::Screen;

#[derive(clap::Args)]
pub struct Remove {
    /// The task's name
    slug: String,
    /// Remove it even with unmerged work, which is first saved under a rescue ref
    #[arg(long)]
    force: bool,
}

impl Remove {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let pair = context.place()?.require_hub()?.pair(&self.slug.parse()?);
        removed("Removed", &pair, &loom::operate::remove(&pair, self.force)?)
    }
}

pub fn removed(how: &str, pair: &Pair, removed: &Removed) -> Result<Reply> {
    let screen = Screen::default().line(format_args!("{how} {}.", pair.slug));
    let screen = removed.rescued.iter().fold(screen, |screen, reference| screen.field("saved", reference));
    Reply::new(json!({ "task": pair.slug, "rescued": removed.rescued, "archived": removed.archived }), screen)
}
