//! `lyx loom fork`.

use status::TaskStatus;
use sys::Result;
use task::LandingMode;
use terminal::arguments::one_of;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

// The options of `lyx loom fork`, which makes a new task from an earlier point of an existing task's run.
#[derive(clap::Args)]
pub struct LoomForkArguments {
    /// The row or agent step that the new task does first; a row means the first time that it was entered
    #[arg(long, alias = "to", value_name = "ROW|STEP")]
    at: String,
    /// The new task's name [default: this task's, with -fork]
    #[arg(long)]
    slug: Option<String>,
    /// How the new task lands
    #[arg(long, value_name = "MODE", value_parser = one_of::<LandingMode>(), default_value = "handoff")]
    land: LandingMode,
}

impl LoomForkArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let slug = self.slug.map(|slug| slug.parse()).transpose()?;
        let fork = steering::course::fork(&context.pair()?, &self.at, slug, self.land)?;
        super::status::summary_reply(&TaskStatus::read(&fork)?)
    }
}
