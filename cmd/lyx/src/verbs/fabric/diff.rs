use serde_json::json;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

#[derive(clap::Args)]
pub struct Diff {
    /// A commit of the project. The weft is compared with what it was then [default: what is not committed]
    commit: Option<String>,
}

impl Diff {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let place = context.place_here()?;
        let difference = place.require_hub()?.diff(&place, self.commit.as_deref())?;
        let text = String::from_utf8_lossy(&difference.patch).into_owned();
        let changed = json!({ "warp": difference.warp, "weft": difference.weft });
        let reply = Reply::new(
            json!({ "task": place.task, "changed": changed, "diff": text }),
            Screen::default().patch(&text),
        )?;
        Ok(reply.piping(difference.patch))
    }
}
