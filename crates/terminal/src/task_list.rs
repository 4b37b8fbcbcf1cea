//! Showing a list of tasks, for `lyx status` and for the board.

use status::Item;
use sys::text::list_first_few;

use crate::screen::{Screen, Tone, columns, printable};

/// A longer slug does not widen the column for all the others.
const SLUG_WIDTH: usize = 24;

/// A line for each, that fits the terminal.
pub fn list(screen: Screen, items: &[Item]) -> Screen {
    if items.is_empty() {
        return screen
            .line("There is no task.")
            .hints(&["lyx run \"WHAT TO DO\", or for later: lyx board add \"WHAT TO DO\"".to_owned()]);
    }
    let width =
        items.iter().map(|item| item.slug.as_str().len()).filter(|width| *width <= SLUG_WIDTH).max().unwrap_or(0);
    items.iter().fold(screen, |screen, item| line(screen, item, width))
}

pub fn line(screen: Screen, item: &Item, width: usize) -> Screen {
    let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
    let detail = match (&item.landed, &item.row, &item.reason) {
        (Some(commit), ..) => Some(format!("landed as {}", commit.short())),
        (_, Some(row), Some(reason)) if !item.needs_a_person => Some(format!("at {row}: {}", first_line(reason))),
        (_, Some(row), _) => Some(format!("at {row}")),
        (_, None, reason) => reason.as_deref().filter(|_| !item.needs_a_person).map(first_line),
    };
    let priority = (item.priority != Default::default() && !item.is_done()).then(|| item.priority.to_string());
    let detail = priority.into_iter().chain(detail).collect::<Vec<_>>().join(", ");
    let slug = format!("{:<width$}  ", item.slug);
    let room = columns().saturating_sub(slug.len() + 13);
    let detail = console::truncate_str(&detail, room, "…");
    // The slug tells what the task is, so the title gives way.
    let left = room.saturating_sub(console::measure_text_width(&detail) + 2);
    let title = if left < 12 {
        String::new()
    } else {
        format!("  {}", console::truncate_str(&printable(&item.title), left, "…"))
    };
    let screen =
        screen.put(Tone::of_item(item), format_args!("{:<12}", item.status.to_string())).put(Tone::Strong, slug);
    let title = if detail.is_empty() { title.trim_start() } else { &title };
    screen.put(Tone::Plain, &detail).put(Tone::Dim, title).line("")
}

/// Adds why each of those that need a person does, and what to type.
pub fn with_needs(screen: Screen, items: &[Item]) -> Screen {
    let needy: Vec<&Item> = items.iter().filter(|item| item.needs_a_person).collect();
    needy.chunk_by(|one, other| (&one.reason, &one.hints) == (&other.reason, &other.hints)).fold(
        screen,
        |screen, alike| {
            let screen = screen.line("").put(Tone::Strong, list_first_few(alike.iter().map(|item| item.slug.as_str())));
            screen.line(format_args!(": {}", alike[0].reason.as_deref().unwrap_or_default())).hints(&alike[0].hints)
        },
    )
}
