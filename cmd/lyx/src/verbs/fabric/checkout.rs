use git::Branch;
use serde_json::json;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

#[derive(clap::Args)]
pub struct Checkout {
    /// A local branch, or one of the remote's
    branch: String,
}

impl Checkout {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let place = context.place_here()?;
        let branch = Branch::new(self.branch);
        let hub = steering::topology::check_out(&context.machine, &place, &branch)?;
        let pair = place.task.map(|slug| hub.pair(&slug));
        let (warp, weft) = pair.map_or((hub.prime.clone(), hub.prime_weft()), |pair| (pair.warp, pair.weft));
        let screen = Screen::default().line(format_args!("{} and its weft are on {branch}.", warp.display()));
        Reply::new(json!({ "branch": branch, "warp": warp, "weft": weft }), screen)
    }
}
