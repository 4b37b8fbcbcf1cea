//! Where each part of the console goes.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, Borders, Cell, Clear, HighlightSpacing, Padding, Paragraph, Row, Table};
use strum::VariantArray;
use sys::text::{escape_invisible, one_line};
use tui_input::Input;
use view_models::TaskLine;

use super::console::{Console, Mode};
use super::keys::{HELP, key_of};
use super::pane::{Pane, Tab, span, styled};
use crate::{Sheet, Tone, wording};

const SMALLEST: (u16, u16) = (40, 10);
/// From this width on, the list stands beside the pane.
const WIDE: u16 = 170;
const SLUG_WIDTH: usize = 20;

pub(super) fn draw(frame: &mut Frame<'_>, console: &mut Console) {
    let area = frame.area();
    console.is_cramped = area.width < SMALLEST.0 || area.height < SMALLEST.1;
    if console.is_cramped {
        let text = format!("Too small: it\nneeds {} by {}.\nq leaves.", SMALLEST.0, SMALLEST.1);
        return frame.render_widget(Text::from(text), area);
    }
    let message = console.message.iter().fold(Sheet::default(), |sheet, (tone, text)| sheet.text(*tone, text));
    let message = text_of(&message, area.width);
    let message_height = extent(message.height()).min(area.height / 3);
    let [top, body, said, bottom] =
        Layout::vertical([Length(1), Fill(1), Length(message_height), Length(1)]).areas(area);

    let listed = extent(console.tasks().len());
    let [list, pane] = match listed {
        _ if console.is_zoomed || listed == 0 => [Rect::default(), body],
        _ if area.width >= WIDE => Layout::horizontal([Fill(1), Fill(1)]).spacing(2).areas(body),
        _ => Layout::vertical([Length(listed.min(body.height / 3) + 1), Fill(1)]).areas(body),
    };
    draw_heading(frame, top, console);
    draw_list(frame, list, console);
    draw_pane(frame, pane, console);
    frame.render_widget(message, said);
    match &console.mode {
        Mode::Filtering => draw_input(frame, bottom, "Filter", &console.filter),
        Mode::Rejecting { task, input } => draw_input(frame, bottom, &format!("Reject {task}, because"), input),
        Mode::Answering { task, input } => draw_input(frame, bottom, &format!("Answer {task}"), input),
        Mode::Approving { question, about, .. } => {
            let sheet = Sheet::default().text(Tone::Strong, question).text(Tone::Plain, about);
            draw_box(frame, "Approval", &sheet, "y approves; any other key does not");
        }
        Mode::Help => {
            let sheet =
                HELP.iter().fold(Sheet::default(), |sheet, (keys, what)| sheet.facts(Tone::Strong, keys, [what]));
            draw_box(frame, "Keys", &sheet, "any key closes this");
        }
        Mode::Browsing => draw_keys(frame, bottom, console),
    }
}

fn draw_heading(frame: &mut Frame<'_>, area: Rect, console: &Console) {
    let Some(Ok(overview)) = &console.overview else { return };
    let name = cut(&overview.project, usize::from(area.width / 4));
    let mut line =
        [vec![(Tone::Strong, format!("{name}  "))], wording::tally(&overview.counts, overview.cost)].concat();
    line.extend(
        (!overview.faults.is_empty())
            .then(|| (Tone::Bad, format!("  {}: see Summary", sys::text::count(overview.faults.len(), "fault")))),
    );
    frame.render_widget(styled(line), area);
}

fn draw_list(frame: &mut Frame<'_>, area: Rect, console: &mut Console) {
    let tasks = console.tasks();
    let place = console.place();
    let slug_width = tasks.iter().map(|line| line.item.slug.as_str().len()).max().unwrap_or(0).clamp(4, SLUG_WIDTH);
    let state_width = tasks.iter().map(|line| wording::state_of(&line.item).len()).max().unwrap_or(0).max(5);
    let figures = if area.width < 64 { [0, 0, 0] } else { [10, 7, 7] };
    let fixed = [state_width + 1, slug_width + 1, figures[0], figures[1], figures[2]];
    let title_width = usize::from(area.width).saturating_sub(fixed.iter().sum::<usize>() + 8);
    let cells = |tones: [Tone; 6], texts: [String; 6]| {
        let cell = |(column, (tone, text)): (usize, (Tone, String))| {
            let line = Line::from(span(tone, &text));
            Cell::from(if [3, 4].contains(&column) { line.right_aligned() } else { line })
        };
        Row::new(tones.into_iter().zip(texts).enumerate().map(cell))
    };
    let row = |line: &&TaskLine| {
        let item = &line.item;
        let [phase, time, spend] = wording::figures(line);
        let title = item.worker.as_ref().map_or(item.title.clone(), |name| format!("on {name}: {}", item.title));
        let slug = cut(item.slug.as_str(), slug_width);
        let title = format!(" {}", cut(&title, title_width));
        let tones = [Tone::of_item(item), Tone::Strong, Tone::Plain, Tone::Plain, Tone::Plain, Tone::Plain];
        cells(tones, [wording::state_of(item), slug, phase, time, spend, title])
    };
    let filter =
        Some(console.filter.value()).filter(|it| !it.is_empty()).map(|it| format!(" /{it}")).unwrap_or_default();
    let title = format!(" {} of {}{filter}", place.map_or(0, |place| place + 1), tasks.len());
    let heading = ["STATE", "TASK", "PHASE", "TIME", "SPEND", &title].map(String::from);
    let table =
        Table::new(tasks.iter().map(row), fixed.map(|width| Length(extent(width))).into_iter().chain([Fill(1)]))
            .header(cells([Tone::Dim; 6], heading))
            .highlight_symbol("› ")
            .highlight_spacing(HighlightSpacing::Always)
            .row_highlight_style(Style::new().fg(ratatui::style::Color::Reset).reversed());
    console.list.select(place);
    frame.render_stateful_widget(table, area, &mut console.list);
}

fn draw_pane(frame: &mut Frame<'_>, area: Rect, console: &mut Console) {
    let [bar, content] = Layout::vertical([Length(1), Fill(1)]).areas(area);
    let kept = console.pane.take().filter(|pane| pane.width == usize::from(content.width) && console.subject.is_some());
    let mut pane = kept.unwrap_or_else(|| Pane::of(console, content.width.into()));
    pane.height = content.height.into();
    let top = pane.top(console.scroll);
    frame.render_widget(Text::from_iter(pane.lines.iter().skip(top).take(pane.height).cloned()), content);

    let tab = |tab: &Tab| {
        let number = console.dossier().map_or(0, |it| if *tab == Tab::Findings { it.open_findings.len() } else { 0 });
        let name = if number > 0 { format!("{tab} {number}") } else { tab.to_string() };
        if *tab == console.tab { format!("[{name}]").bold() } else { format!(" {name} ").dim() }
    };
    let has_tabs = console.dossier().is_some() || (console.chosen.is_some() && console.subject.is_none());
    let mut tabs = Line::from_iter(
        Tab::VARIANTS.iter().filter(|it| has_tabs && (bar.width >= 60 || **it == console.tab)).map(tab),
    );
    tabs.extend((has_tabs && console.tab == Tab::Screen).then(|| Span::raw(" ")));
    let room = usize::from(bar.width).saturating_sub(tabs.width() + 3);
    let rule = Block::new().borders(Borders::TOP).border_style(Style::new().dim()).title_style(Style::new().not_dim());
    frame.render_widget(rule.title(tabs).title(position(console, &pane, room).right_aligned()), bar);
    console.pane = Some(pane);
}

/// What the pane shows a part of, and how far down.
fn position(console: &Console, pane: &Pane, room: usize) -> Line<'static> {
    let top = pane.top(console.scroll);
    let all = pane.lines.len();
    let file = pane
        .files
        .iter()
        .rfind(|(start, _)| *start < top)
        .map(|(_, path)| path.rsplit('/').next().unwrap_or(path).to_owned());
    let lane =
        console.screen().and_then(|it| it.lane).filter(|_| console.tab == Tab::Screen).map(|it| format!("lane {it}"));
    let task = console.chosen.as_ref().filter(|_| console.is_zoomed).map(ToString::to_string);
    let share = (all > pane.height).then(|| format!("{}%", (top + pane.height) * 100 / all));
    let what = file.or(lane).or(task).map(|what| cut(&what, room.saturating_sub(5)));
    Line::from_iter(what.into_iter().chain(share).map(|part| span(Tone::Dim, &format!(" {part}"))))
}

/// The keys that the chosen task is open to come first.
fn draw_keys(frame: &mut Frame<'_>, area: Rect, console: &Console) {
    let key = |(key, what): (&str, &str)| [span(Tone::Active, key), Span::raw(format!(" {what}  "))];
    let always = Line::from_iter([("?", "help"), ("q", "quit")].into_iter().flat_map(key));
    let [left, right] = Layout::horizontal([Fill(1), Length(extent(always.width()) - 2)]).areas(area);
    let offers: Vec<_> = console.offers().iter().map(|it| (key_of(*it).to_string(), it.to_string())).collect();
    let is_long = console.pane.as_ref().is_some_and(|pane| pane.lines.len() > pane.height);
    let others = [
        (("t", "attach"), console.screen().is_some_and(|screen| screen.can_attach)),
        (("l", "lane"), console.screens().len() > 1),
        (("n", "next file"), console.pane.as_ref().is_some_and(|pane| is_long && pane.files.len() > 1)),
        (("Space", "more"), is_long),
        (("←→", "tab"), console.dossier().is_some()),
        (("↑↓", if console.is_zoomed { "scroll" } else { "task" }), console.chosen.is_some()),
        (("Enter", if console.is_zoomed { "list" } else { "zoom" }), console.chosen.is_some()),
    ];
    let offers = offers.iter().map(|(key, what)| (key.as_str(), what.as_str()));
    let mut line = Line::default();
    for spans in offers.chain(others.into_iter().filter(|(_, applies)| *applies).map(|(key, _)| key)).map(key) {
        if line.width() + spans.iter().map(Span::width).sum::<usize>() <= usize::from(left.width) {
            line.extend(spans);
        }
    }
    frame.render_widget(line, left);
    frame.render_widget(always, right);
}

fn draw_input(frame: &mut Frame<'_>, area: Rect, label: &str, input: &Input) {
    let label = span(Tone::Active, &format!("{}: ", cut(label, usize::from(area.width / 2))));
    let help = if input.value().is_empty() { "Enter when done, Esc to cancel" } else { "" };
    let [left, field] = Layout::horizontal([Length(extent(label.width())), Fill(1)]).areas(area);
    let scroll = input.visual_scroll(usize::from(field.width).saturating_sub(1));
    frame.render_widget(label, left);
    let line = Line::from(vec![span(Tone::Plain, input.value()), span(Tone::Dim, help)]);
    frame.render_widget(Paragraph::new(line).scroll((0, extent(scroll))), field);
    frame.set_cursor_position((field.x + extent(input.visual_cursor().saturating_sub(scroll)), field.y));
}

fn draw_box(frame: &mut Frame<'_>, title: &str, sheet: &Sheet, keys: &str) {
    let width = frame.area().width.min(70);
    let text = text_of(sheet, width - 4);
    let area = frame.area().centered(Length(width), Length(extent(text.height()).saturating_add(4)));
    let block = Block::bordered()
        .border_style(Style::new().cyan())
        .padding(Padding::uniform(1))
        .title(span(Tone::Strong, &format!(" {title} ")));
    // A wide character just left of the box would cover its border.
    frame.render_widget(Clear, Rect { x: 0, width: frame.area().width, ..area });
    frame.render_widget(Paragraph::new(text).block(block.title_bottom(span(Tone::Active, &format!(" {keys} ")))), area);
}

fn text_of(sheet: &Sheet, width: u16) -> Text<'static> {
    sheet.lines(width.into()).into_iter().map(styled).collect()
}

fn cut(text: &str, width: usize) -> String {
    if width == 0 {
        String::new()
    } else {
        ::console::truncate_str(&one_line(&escape_invisible(text)), width, "…").into_owned()
    }
}

fn extent(count: usize) -> u16 {
    u16::try_from(count).unwrap_or(u16::MAX)
}
