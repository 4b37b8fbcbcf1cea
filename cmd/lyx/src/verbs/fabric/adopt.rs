//! `lyx fabric adopt`.

use std::path::PathBuf;

use fabric::Hub;
use serde_json::json;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

// The arguments of `lyx fabric adopt`, which makes a hub for an existing checkout.
#[derive(clap::Args)]
pub struct FabricAdoptArguments {
    /// Make the hub in this folder [default: beside the checkout, as NAME-hub]
    #[arg(long, value_name = "DIR")]
    hub: Option<PathBuf>,
}

impl FabricAdoptArguments {
    pub fn run(self, context: &CommandContext) -> Result<CommandReply> {
        let chosen = self.hub.map(|hub| context.folder.join(hub));
        hub_ready_reply(&steering::adopt::adopt_at(&context.machine, &context.folder_context()?, chosen)?, &[])
    }
}

/// Returns the reply that says where a hub and its board are, followed by `hints`.
pub fn hub_ready_reply(hub: &Hub, hints: &[String]) -> Result<CommandReply> {
    let weft = hub.prime_weft();
    let board = hub.board_folder();
    let screen = ScreenText::default()
        .line(format_args!("The hub of {} is ready.", hub.prime.display()))
        .field("hub", hub.root.display())
        .field("board", format_args!("{} (settings, prompts and recipes)", board.display()))
        .hints(hints);
    CommandReply::new(json!({ "hub": hub.root, "warp": hub.prime, "weft": weft, "board": board }), screen)
}
