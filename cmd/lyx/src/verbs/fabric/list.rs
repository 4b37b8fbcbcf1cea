//! `lyx fabric list`, which lists the hub's tasks and where each is checked out.

use serde_json::json;
use steering::topology::{self, ListedPair};
use sys::Result;
use terminal::context::CommandContext;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;

pub fn run(context: &CommandContext) -> Result<CommandReply> {
    let folder_context = context.folder_context()?;
    let hub = folder_context.require_hub()?;
    let mut screen = ScreenText::default();
    let pairs = topology::list(hub)?;
    screen = match pairs.as_slice() {
        [] => screen.line("There are no tasks.").hints(&["lyx run \"WHAT TO DO\"".to_owned()]),
        _ => screen.table(["TASK", "STATE", "LANDS ON", "WHERE"], &Vec::from_iter(pairs.iter().map(row))),
    };
    if pairs.iter().any(|pair| !pair.drift.is_empty()) {
        screen = screen.hints(&["lyx fabric reconcile".to_owned()]);
    }
    CommandReply::new(json!({ "hub": hub.root, "prime": hub.prime, "pairs": pairs }), screen)
}

/// Returns a task's cells in the table: its slug, its state, the branch that it lands on, and where it is.
fn row(pair: &ListedPair) -> [String; 4] {
    let location = match &pair.claimed_by {
        Some(holder) => holder.clone(),
        None if !pair.here => "on the remote".to_owned(),
        None if !pair.drift.is_empty() => pair.drift.join(", "),
        None => pair.warp.display().to_string(),
    };
    [pair.task.to_string(), state_of(pair), pair.parent.as_ref().map(ToString::to_string).unwrap_or_default(), location]
}

/// Returns a task's state in words, with its current row, and with a note if it has work that is not pushed.
pub fn state_of(pair: &ListedPair) -> String {
    let state = match pair.state.zip(pair.row.as_ref()) {
        Some((state @ status::TaskState::Done, _)) => state.to_string(),
        Some((state, row)) => format!("{state} at {row}"),
        None => "no run".to_owned(),
    };
    if pair.unpushed { format!("{state}, not pushed") } else { state }
}
