use serde_json::json;
use sys::Result;

use crate::context::Context;
use crate::output::Reply;
use crate::screen::{Screen, Tone};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List the stencils. An edit to one reaches the next step, even of a live run
    List,
}

impl Verb {
    pub fn run(self, context: &Context) -> Result<Reply> {
        let stencils = loom::stencil_list(context.place()?.require_hub()?)?;
        let screen = stencils.iter().fold(Screen::default(), |screen, stencil| {
            let tone = if stencil.state == "edited" { Tone::Warning } else { Tone::Dim };
            let screen = screen.put(Tone::Plain, format_args!("{:<10} ", stencil.role));
            screen.put(tone, format_args!("{:<10} ", stencil.state)).line(stencil.path.display())
        });
        Reply::new(json!({ "stencils": stencils }), screen)
    }
}
