use fabric::{Hub, Slug};
use status::Item;
use sys::Result;
use terminal::output::Reply;
use terminal::screen::Screen;
use terminal::task_list;

pub fn whole(hub: &Hub, slug: &Slug) -> Result<Reply> {
    let (item, body) = Item::read(hub, slug)?;
    let after = Vec::from_iter(item.after.iter().map(Slug::as_str)).join(", ");
    let own = [("title", item.title.clone()), ("priority", item.priority.to_string()), ("after", after)];
    let flags = item.flags.iter().map(|(key, text)| ("flag", format!("{key}: {text}")));
    let file = item.path.iter().map(|path| ("file", path.display().to_string()));
    let fields = own.into_iter().chain(flags).chain(file).filter(|(_, text)| !text.is_empty());
    let screen =
        fields.fold(task_list::line(Screen::default(), &item, 0), |screen, (label, text)| screen.field(label, text));
    let screen = if body.is_empty() { screen } else { screen.line("").line(&body) };
    Ok(Reply::new(&item, task_list::with_needs(screen, std::slice::from_ref(&item)))?.with("body", body))
}
