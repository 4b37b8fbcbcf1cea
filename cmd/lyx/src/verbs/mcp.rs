//! `lyx mcp`. The server is in the crate `mcp`.

use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

// The arguments of `lyx mcp`, which serves lyx's tools to an agent client by the Model Context Protocol.
#[derive(clap::Args)]
pub struct McpArguments {
    /// Offer only the tools that read, and `verify`. Inside a step that is so in any case
    #[arg(long)]
    restricted: bool,
}

impl McpArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder = if context.task.is_some() {
            context.folder_context_of_local_task()?.checkout
        } else {
            context.folder.clone()
        };
        let is_restricted = self.restricted || context.machine.has_variable("LYX_STEP");
        let served = mcp::McpServer { machine: context.machine.clone(), folder, is_restricted }.run();
        // Stdout is reserved for the protocol. The server's result is returned as the reply's follow-up, because an
        // error of a follow-up goes to stderr.
        Ok(CommandReply::silent().with_follow_up(|| served))
    }
}
