//! `lyx ui`. The web server is in `views::web`.

use serde_json::json;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone};
use views::web::WebServer;

// The arguments of `lyx ui`, which serves a live web view of the hub's tasks on this machine.
#[derive(clap::Args)]
pub struct UiArguments {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

impl UiArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let task = context.listed_task()?;
        let server = WebServer::bind(context.machine.clone(), context.users_checkout()?, self.port.unwrap_or(0))?;
        let url = server.url(task.as_ref());
        let screen =
            ScreenText::default().put(Tone::Plain, "Open ").put(Tone::Strong, &url).line("").line(
                "Its secret lets you approve and resume, so keep it to yourself. Ctrl-C ends this; the tasks go on.",
            );
        let fields = json!({ "url": url, "port": server.port(), "secret": server.secret() });
        Ok(CommandReply::new(fields, screen)?.with_follow_up(|| server.serve()))
    }
}
