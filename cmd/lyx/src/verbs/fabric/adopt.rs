use fabric::Hub;
use serde_json::json;
use sys::Result;

use crate::context::Context;
use crate::output::Reply;
use crate::screen::Screen;

pub fn run(context: &Context) -> Result<Reply> {
    ready(&loom::adopt(&context.machine, &context.place()?)?, &[])
}

pub fn ready(hub: &Hub, hints: &[String]) -> Result<Reply> {
    let (weft, board) = (hub.prime_weft(), hub.board_folder());
    let screen = Screen::default()
        .line(format_args!("The hub of {} is ready.", hub.prime.display()))
        .field("hub", hub.root.display())
        .field("board", format_args!("{} (settings, prompts and recipes)", board.display()))
        .hints(hints);
    Reply::new(json!({ "hub": hub.root, "warp": hub.prime, "weft": weft, "board": board }), screen)
}
