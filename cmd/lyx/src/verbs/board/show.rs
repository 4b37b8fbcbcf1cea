//! `lyx board show`.

use fabric::{Hub, Slug};
use status::ListedTask;
use sys::Result;
use terminal::output::CommandReply;
use terminal::screen::ScreenText;
use terminal::task_list;

/// Returns the reply that shows all of the entry `slug`: its status, its fields and its body.
pub fn show_entry(hub: &Hub, slug: &Slug) -> Result<CommandReply> {
    let (item, body) = ListedTask::read(hub, slug)?;
    let after = Vec::from_iter(item.after.iter().map(Slug::as_str)).join(", ");
    let own = [("title", item.title.clone()), ("priority", item.priority.to_string()), ("after", after)];
    let flags = item.flags.iter().map(|(key, text)| ("flag", format!("{key}: {text}")));
    let file = item.path.iter().map(|path| ("file", path.display().to_string()));
    let fields = own.into_iter().chain(flags).chain(file).filter(|(_, text)| !text.is_empty());
    let screen = fields
        .fold(task_list::line(ScreenText::default(), &item, 0), |screen, (label, text)| screen.field(label, text));
    let screen = if body.is_empty() { screen } else { screen.line("").line(&body) };
    Ok(CommandReply::new(&item, task_list::with_required_actions(screen, std::slice::from_ref(&item)))?
        .with("body", body))
}
