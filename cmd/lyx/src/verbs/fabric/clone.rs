//! `lyx fabric clone`.

use std::path::PathBuf;

use git::RemoteUrl;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;

// The arguments of `lyx fabric clone`, which makes a hub by cloning a weft and its project from URLs.
#[derive(clap::Args)]
pub struct FabricCloneArguments {
    /// The repository for lyx's state: an empty one, or one that another hub pushes to
    weft_url: String,
    /// The project's repository [default: the one that the weft remembers]
    warp_url: Option<String>,
    /// A new folder for the hub. The project is checked out inside it
    #[arg(long, value_name = "HUB")]
    into: PathBuf,
}

impl FabricCloneArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let parse = |typed: &String| RemoteUrl::parse(typed, &context.folder);
        let weft = parse(&self.weft_url)?;
        let warp = self.warp_url.as_ref().map(parse).transpose()?;
        let hub = steering::topology::clone(&context.machine, &weft, warp.as_ref(), &context.folder.join(self.into))?;
        let next = if hub.slugs()?.is_empty() { "lyx run \"WHAT TO DO\"" } else { "lyx fabric list" };
        super::adopt::hub_ready_reply(&hub, &[format!("in {}: {next}", hub.prime.display())])
    }
}
