use loom::content;
use sys::Result;

use super::items;
use crate::context::Context;
use crate::output::Reply;

#[derive(clap::Args)]
pub struct Commit {
    /// The commits' message. In a task, giving one commits its code too
    #[arg(short, long, allow_hyphen_values = true, value_parser = crate::cli::message)]
    message: Option<String>,
}

impl Commit {
    pub fn run(self, context: &Context) -> Result<Reply> {
        items::report(content::commit(&context.place_here()?, self.message.as_deref())?, "Nothing to commit.")
    }

    pub fn sync(self, context: &Context) -> Result<Reply> {
        items::report(
            content::sync(&context.place_here()?, self.message.as_deref())?,
            "Nothing to commit, pull or push.",
        )
    }
}
