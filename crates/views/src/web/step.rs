//! The web view's page for one step, with its prompts and outputs as they are stored.

use maud::html;
use status::history::{AttemptTextKind, StepDetails};

use super::layout::WebPage;
use crate::{StructuredText, Tone};

/// The most lines that a text can have and still start unfolded.
const OPEN_LINES: usize = 300;

pub(super) fn page(task: &str, stored: &StepDetails) -> WebPage {
    let step = &stored.step;
    let versions = stored.stencil_versions().into_iter().flatten().map(|(name, version)| format!("{name} {version}"));
    let facts = StructuredText::default()
        .facts(Tone::Dim, "row", [&step.row])
        .facts(Tone::Dim, "began", [sys::clock::format_local(step.began.at)])
        .facts(Tone::Dim, "stencils", versions.reduce(|all, one| format!("{all}, {one}")));
    let content = html! {
        h1 { a href={ "/tasks/" (task) "#route" } { (task) } " / " (step.id) }
        div.card {
            (facts.html())
            @if stored.attempts.is_empty() { pre { (format!("{:#}", serde_json::json!(step.action))) } }
        }
        @for (attempt, number) in stored.attempts.iter().zip(1..) {
            @if stored.attempts.len() > 1 { h2 { "Attempt " (number) } }
            div.card { @for (kind, text) in attempt.texts() {
                @let lines = text.lines().count();
                details open[lines <= OPEN_LINES && (kind != AttemptTextKind::Prompt || attempt.outputs.is_empty())] {
                    summary { (kind) " " span.aside { (sys::text::count(lines, "line")) } } pre { (text.trim_end()) }
                }
            } }
        }
    };
    WebPage::of_tasks(format!("{} of {task}", step.id), content)
}
