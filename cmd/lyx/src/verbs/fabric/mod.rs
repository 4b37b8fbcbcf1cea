mod add;
mod adopt;
mod remove;

use sys::Result;

pub use self::remove::removed;
use crate::context::Context;
use crate::output::Reply;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Build a hub beside this checkout, which stays where it is. The first `lyx run` does this too
    Adopt,
    /// Make a task's pair of worktrees, without starting a run
    Add(add::Add),
    /// Remove a task's worktrees and branch, and archive its record
    Remove(remove::Remove),
}

impl Verb {
    pub fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::Adopt => adopt::run(context),
            Self::Add(add) => add.run(context),
            Self::Remove(remove) => remove.run(context),
        }
    }
}
