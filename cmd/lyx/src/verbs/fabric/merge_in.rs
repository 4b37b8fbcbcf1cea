use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;

#[derive(clap::Args)]
pub struct MergeIn {
    /// A branch or a commit [default: the branch that the task lands on]
    branch: Option<String>,
}

impl MergeIn {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let pair = context.pair()?;
        super::merge::report(&pair, steering::merging::merge_in(&pair, self.branch.as_deref())?, "has taken it in")
    }
}
