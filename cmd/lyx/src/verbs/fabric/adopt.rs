use std::path::PathBuf;

use fabric::Hub;
use serde_json::json;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

#[derive(clap::Args)]
pub struct Adopt {
    /// Make the hub in this folder [default: beside the checkout, as NAME-hub]
    #[arg(long, value_name = "DIR")]
    hub: Option<PathBuf>,
}

impl Adopt {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let chosen = self.hub.map(|hub| context.folder.join(hub));
        ready(&steering::adopt::adopt_at(&context.machine, &context.place()?, chosen)?, &[])
    }
}

pub fn ready(hub: &Hub, hints: &[String]) -> Result<Reply> {
    let weft = hub.prime_weft();
    let board = hub.board_folder();
    let screen = Screen::default()
        .line(format_args!("The hub of {} is ready.", hub.prime.display()))
        .field("hub", hub.root.display())
        .field("board", format_args!("{} (settings, prompts and recipes)", board.display()))
        .hints(hints);
    Reply::new(json!({ "hub": hub.root, "warp": hub.prime, "weft": weft, "board": board }), screen)
}
