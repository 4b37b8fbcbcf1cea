use status::Status;
use sys::Result;
use task::Mode;
use terminal::arguments::one_of;
use terminal::context::Context;
use terminal::output::Reply;

#[derive(clap::Args)]
pub struct Fork {
    /// The row or agent step that the new task does first; a row means the first time that it was entered
    #[arg(long, alias = "to", value_name = "ROW|STEP")]
    at: String,
    /// The new task's name [default: this task's, with -fork]
    #[arg(long)]
    slug: Option<String>,
    /// How the new task lands
    #[arg(long, value_name = "MODE", value_parser = one_of::<Mode>(), default_value = "handoff")]
    land: Mode,
}

impl Fork {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let slug = self.slug.map(|slug| slug.parse()).transpose()?;
        let fork = steering::course::fork(&context.pair()?, &self.at, slug, self.land)?;
        super::status::brief(&Status::read(&fork)?)
    }
}
