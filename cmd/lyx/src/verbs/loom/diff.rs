use serde_json::json;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

pub fn run(context: &Context) -> Result<Reply> {
    let pair = context.pair()?;
    let diff = status::history::diff(&pair)?;
    let text = String::from_utf8_lossy(&diff).into_owned();
    let screen = Screen::default().patch(&text);
    Ok(Reply::new(json!({ "task": pair.slug, "diff": text }), screen)?.piping(diff))
}
