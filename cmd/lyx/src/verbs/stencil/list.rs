//! `lyx stencil list`, which lists the hub's stencils, and says which are edited or behind the shipped ones.

use serde_json::json;
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::{ScreenText, Tone};

pub fn run(context: &CommandContext) -> Result<CommandReply> {
    let hub = context.hub()?;
    let stencils = settings::stencil_list(&hub)?;
    let rows: Vec<_> = stencils
        .iter()
        .map(|it| [&it.name, it.role, it.state, it.version.as_deref().unwrap_or_default()].map(String::from))
        .collect();
    let screen = ScreenText::default().table(["NAME", "ROLE", "STATE", "VERSION"], &rows);
    let screen =
        screen.put(Tone::Dim, format_args!("They are in {}", hub.board_folder().join("stencils").display())).line("");
    let hint = stencils
        .iter()
        .any(|it| it.state.ends_with("behind"))
        .then(|| "lyx stencil diff, then: lyx stencil sync".to_owned());
    CommandReply::new(json!({ "stencils": stencils }), screen.hints(hint.as_slice()))
}
