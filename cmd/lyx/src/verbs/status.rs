use serde_json::json;
use status::Agenda;
use sys::Result;
use terminal::context::Context;
use terminal::output::Reply;
use terminal::screen::{Screen, Tone};
use terminal::task_list::{list, with_needs};

/// The JSON has all of them.
const DONE_LIMIT: usize = 20;

pub fn run(context: &Context) -> Result<Reply> {
    if context.task.is_some() && context.pair().is_ok_and(|pair| task::weft::require_run(&pair).is_ok()) {
        return super::loom::show_status(context);
    }
    let Agenda { mut tasks, faults, .. } =
        context.place()?.hub.as_ref().map(Agenda::of_hub).transpose()?.unwrap_or_default();
    tasks.retain(|item| context.task.as_ref().is_none_or(|slug| *slug == item.slug));
    if tasks.is_empty() && context.task.is_some() {
        return Err(context.pair()?.not_found_error());
    }
    let hidden = tasks.iter().filter(|item| item.is_done()).count().saturating_sub(DONE_LIMIT);
    let shown = tasks.get(..tasks.len() - hidden).unwrap_or_default();
    let mut screen = with_needs(list(Screen::default(), shown), shown);
    if hidden > 0 {
        screen = screen.put(Tone::Dim, format_args!("And {hidden} more that are done.")).line("");
    }
    Reply::new(json!({ "tasks": tasks, "faults": faults }), faults.iter().fold(screen, Screen::line))
}
