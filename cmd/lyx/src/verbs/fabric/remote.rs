//! `lyx fabric remote`.

use git::RemoteUrl;
use serde_json::json;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

// The arguments of `lyx fabric remote`, which shows or sets the git remotes that the hub pushes to.
#[derive(clap::Args)]
pub struct FabricRemoteArguments {
    /// The repository for lyx's state: an empty one, or this project's weft. From then on the hub pushes
    url: Option<String>,
    /// The project's remote, for tasks' commits and landings [default: the one that your branch follows]
    #[arg(long, value_name = "NAME", requires = "url")]
    warp_remote: Option<String>,
    /// Stop pushing
    #[arg(long, conflicts_with = "url")]
    unset: bool,
}

impl FabricRemoteArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let folder_context = context.folder_context()?;
        let hub = match self.url.map(|url| RemoteUrl::parse(&url, &context.folder)).transpose()? {
            Some(url) => {
                steering::topology::connect(&context.machine, &folder_context, &url, self.warp_remote.as_deref())?
            }
            None => folder_context.require_hub()?.clone(),
        };
        if self.unset {
            hub.disconnect()?;
        }
        let weft = hub.weft_url()?.map(|url| url.to_string());
        let name = hub.warp_remote()?;
        let warp = name.as_ref().map(|name| hub.warp().url_of(name)).transpose()?.flatten().map(|url| url.to_string());
        let screen = match &weft {
            Some(weft) => {
                ScreenText::default().line("The hub pushes its tasks as they run.").field("weft", weft).field(
                    "project",
                    name.as_ref().zip(warp.as_ref()).map_or("none; tasks land here".to_owned(), |(name, url)| {
                        format!("{url} ({name}), where tasks land too")
                    }),
                )
            }
            None => ScreenText::default().line("The hub pushes nothing.").hints(&["lyx fabric remote URL".to_owned()]),
        };
        CommandReply::new(json!({ "weft_url": weft, "warp_remote": name, "warp_url": warp }), screen)
    }
}
