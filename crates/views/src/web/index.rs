//! The first page: the runs and the board.

use maud::{Markup, html};
use status::{Item, Stage};
use view_models::{Overview, TaskLine};

use super::chrome::Page;
use crate::{Tone, report, wording};

/// Of a long group, the others are folded, so that the next group is in sight.
const FIRST: usize = 10;

pub(super) fn page(overview: &Overview) -> Page {
    let group_of = |item: &Item| match item.status {
        _ if item.needs_a_person => "Needs you",
        _ if item.is_done() => "Done",
        Stage::Run(_) => "Under way",
        _ => "On the board",
    };
    let content = html! {
        h1 { (overview.project) }
        @if overview.tasks.is_empty() { div.card { (wording::first_steps().html()) } }
        @else {
            p {
                @for (tone, text) in wording::tally(&overview.counts, overview.cost) { span.(tone.class()) { (text) } }
            }
        }
        (report::faults(&overview.faults).html())
        @for group in ["Needs you", "Under way", "Done", "On the board"] {
            @let lines: Vec<&TaskLine> = overview.tasks.iter().filter(|line| group_of(&line.item) == group).collect();
            @if !lines.is_empty() {
                section #(group.to_lowercase().replace(' ', "-")) {
                    h2 { (group) " " span.aside { (lines.len()) } }
                    @let is_whole = group == "Needs you" || lines.len() < 2 * FIRST;
                    @let (first, rest) = lines.split_at(if is_whole { lines.len() } else { FIRST });
                    (list(first))
                    @if !rest.is_empty() { details.more { summary { (rest.len()) " more" } (list(rest)) } }
                }
            }
        }
        @if !overview.notes.is_empty() {
            section #notes {
                h2 { "Notes" } ul.tasks { @for note in &overview.notes { (row(note, Default::default())) } }
            }
        }
    };
    let needs = Some(overview.counts.need_a_person).filter(|it| *it > 0).map(|number| format!("({number}) "));
    Page::of_tasks(format!("{}{}", needs.unwrap_or_default(), overview.project), content)
}

fn list(lines: &[&TaskLine]) -> Markup {
    html! { ul.tasks { @for line in lines { (row(&line.item, wording::figures(line))) } } }
}

fn row(item: &Item, [phase, time, spend]: [String; 3]) -> Markup {
    html! {
        li #{ "task-" (item.slug) } {
            span.state { span.pill.(Tone::of_item(item).class()) { (wording::state_of(item)) } }
            span.name {
                span.title {
                    a href={ "/tasks/" (item.slug) } { (item.slug) } " " (sys::text::shorten(&item.title, 160))
                }
                @if let Some(reason) = &item.reason { span.reason { (sys::text::shorten(reason, 300)) } }
            }
            span.phase { (phase) }
            span.figure { (time) }
            span.figure { (spend) }
        }
    }
}
