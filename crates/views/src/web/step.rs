//! One step: its prompt and its outputs, as they are stored.

use maud::html;
use status::history::Shown;

use super::chrome::Page;
use crate::{Sheet, Tone};

/// A longer text starts folded.
const OPEN_LINES: usize = 300;

pub(super) fn page(task: &str, shown: &Shown) -> Page {
    let step = &shown.step;
    let versions = shown.stencil_versions().into_iter().flatten().map(|(name, version)| format!("{name} {version}"));
    let facts = Sheet::default()
        .facts(Tone::Dim, "row", [&step.row])
        .facts(Tone::Dim, "began", [sys::clock::format_local(step.began.at)])
        .facts(Tone::Dim, "stencils", versions.reduce(|all, one| format!("{all}, {one}")));
    let content = html! {
        h1 { a href={ "/tasks/" (task) "#route" } { (task) } " / " (step.id) }
        div.card {
            (facts.html())
            @if shown.attempts.is_empty() { pre { (format!("{:#}", serde_json::json!(step.action))) } }
        }
        @for (attempt, number) in shown.attempts.iter().zip(1..) {
            @if shown.attempts.len() > 1 { h2 { "Attempt " (number) } }
            div.card { @for (name, text) in attempt.parts() {
                @let lines = text.lines().count();
                details open[lines <= OPEN_LINES && (name != "prompt" || attempt.outputs.is_empty())] {
                    summary { (name) " " span.aside { (sys::text::count(lines, "line")) } } pre { (text.trim_end()) }
                }
            } }
        }
    };
    Page::of_tasks(format!("{} of {task}", step.id), content)
}
