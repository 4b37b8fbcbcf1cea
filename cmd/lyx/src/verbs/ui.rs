use serde_json::json;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::{Screen, Tone};
use views::web::Server;

#[derive(clap::Args)]
pub struct Ui {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

impl Ui {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let task = context.listed_task()?;
        let server = Server::bind(context.machine.clone(), context.lasting_folder()?, self.port.unwrap_or(0))?;
        let url = server.url(task.as_ref());
        let screen =
            Screen::default().put(Tone::Plain, "Open ").put(Tone::Strong, &url).line("").line(
                "Its secret lets you approve and resume, so keep it to yourself. Ctrl-C ends this; the tasks go on.",
            );
        let fields = json!({ "url": url, "port": server.port(), "secret": server.secret() });
        Ok(Reply::new(fields, screen)?.then(|| server.serve()))
    }
}
