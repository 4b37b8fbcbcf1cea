use std::path::PathBuf;

use git::RemoteUrl;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;

#[derive(clap::Args)]
pub struct Clone {
    /// The repository for lyx's state: an empty one, or one that another hub pushes to
    weft_url: String,
    /// The project's repository [default: the one that the weft remembers]
    warp_url: Option<String>,
    /// A new folder for the hub. The project is checked out inside it
    #[arg(long, value_name = "HUB")]
    into: PathBuf,
}

impl Clone {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let parse = |typed: &String| RemoteUrl::parse(typed, &context.folder);
        let weft = parse(&self.weft_url)?;
        let warp = self.warp_url.as_ref().map(parse).transpose()?;
        let hub = steering::topology::clone(&context.machine, &weft, warp.as_ref(), &context.folder.join(self.into))?;
        let next = if hub.slugs()?.is_empty() { "lyx run \"WHAT TO DO\"" } else { "lyx fabric list" };
        super::adopt::ready(&hub, &[format!("in {}: {next}", hub.prime.display())])
    }
}
