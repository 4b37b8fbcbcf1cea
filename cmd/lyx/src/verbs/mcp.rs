use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;

#[derive(clap::Args)]
pub struct Mcp {
    /// Offer only the tools that read, and `verify`. Inside a step that is so in any case
    #[arg(long)]
    restricted: bool,
}

impl Mcp {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let folder = if context.task.is_some() { context.place_here()?.checkout } else { context.folder.clone() };
        let is_restricted = self.restricted || context.machine.has_variable("LYX_STEP");
        let served = mcp::Server { machine: context.machine.clone(), folder, is_restricted }.run();
        // Only the protocol may stand on stdout, and what fails after a reply goes to stderr.
        Ok(Reply::silence().then(|| served))
    }
}
