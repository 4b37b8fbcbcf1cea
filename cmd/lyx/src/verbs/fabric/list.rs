use serde_json::json;
use steering::topology::{self, Listed};
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::Screen;

pub fn run(context: &Context) -> Result<Reply> {
    let place = context.place()?;
    let hub = place.require_hub()?;
    let mut screen = Screen::default();
    let pairs = topology::list(hub)?;
    screen = match pairs.as_slice() {
        [] => screen.line("There are no tasks.").hints(&["lyx run \"WHAT TO DO\"".to_owned()]),
        _ => screen.table(["TASK", "STATE", "LANDS ON", "WHERE"], &Vec::from_iter(pairs.iter().map(row))),
    };
    if pairs.iter().any(|pair| !pair.drift.is_empty()) {
        screen = screen.hints(&["lyx fabric reconcile".to_owned()]);
    }
    Reply::new(json!({ "hub": hub.root, "prime": hub.prime, "pairs": pairs }), screen)
}

fn row(pair: &Listed) -> [String; 4] {
    let place = match &pair.claimed_by {
        Some(holder) => holder.clone(),
        None if !pair.here => "on the remote".to_owned(),
        None if !pair.drift.is_empty() => pair.drift.join(", "),
        None => pair.warp.display().to_string(),
    };
    [pair.task.to_string(), state_of(pair), pair.parent.as_ref().map(ToString::to_string).unwrap_or_default(), place]
}

pub fn state_of(pair: &Listed) -> String {
    let state = match pair.state.zip(pair.row.as_ref()) {
        Some((state @ status::TaskState::Done, _)) => state.to_string(),
        Some((state, row)) => format!("{state} at {row}"),
        None => "no run".to_owned(),
    };
    if pair.unpushed { format!("{state}, not pushed") } else { state }
}
