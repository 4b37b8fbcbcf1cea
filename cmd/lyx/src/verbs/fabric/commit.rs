use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;

use super::items;

#[derive(clap::Args)]
pub struct Commit {
    /// The commits' message. In a task, giving one commits its code too
    #[arg(short, long, allow_hyphen_values = true, value_parser = terminal::arguments::message)]
    message: Option<String>,
}

impl Commit {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let place = context.place_here()?;
        let if_none = match (&place.task, &self.message) {
            (Some(_), Some(_)) => "Nothing to commit.",
            (Some(_), None) => "Nothing to commit in the weft. To commit the task's code too, give -m MESSAGE.",
            (None, _) => "Nothing to commit in the weft. The code in your own checkout is yours to commit.",
        };
        items::report(steering::exchange::commit(&place, self.message.as_deref())?, if_none)
    }

    pub fn sync(self, context: &Context) -> Result<Reply> {
        items::report(
            steering::exchange::sync(&context.place_here()?, self.message.as_deref())?,
            "Nothing to commit, pull or push.",
        )
    }
}
