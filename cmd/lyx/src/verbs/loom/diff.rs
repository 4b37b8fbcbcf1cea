use serde_json::json;
use sys::Result;

use crate::context::Context;
use crate::output::Reply;
use crate::screen::{Screen, Tone};

pub fn run(context: &Context) -> Result<Reply> {
    let pair = context.pair()?;
    let diff = loom::history::diff(&pair)?;
    let text = String::from_utf8_lossy(&diff).into_owned();
    let screen = text.lines().fold(Screen::default(), |screen, line| {
        let tone = match line.bytes().next() {
            Some(b'+') => Tone::Good,
            Some(b'-') => Tone::Bad,
            Some(b'@' | b'd') => Tone::Strong,
            _ => Tone::Plain,
        };
        screen.put(tone, line).line("")
    });
    Ok(Reply::new(json!({ "task": pair.slug, "diff": text }), screen)?.piping(diff))
}
