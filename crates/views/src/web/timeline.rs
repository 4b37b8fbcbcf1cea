//! Where a run's time and money went.

use maud::{Markup, html};
use status::history::EventKind;
use sys::text::{duration, shorten};
use view_models::{Dossier, Span};

use super::chrome::bar;

/// The bars show the cost; of a run that has cost nothing, the time.
pub(super) fn phases(dossier: &Dossier) -> Markup {
    let is_free = dossier.total.cost.0 == 0.0;
    let weight = |share: &view_models::Share| if is_free { share.seconds } else { share.cost.0 };
    let most = dossier.phases.values().map(weight).fold(0.0, f64::max);
    html! { @if !dossier.phases.is_empty() { div.scrolls #phases { table {
        thead {
            tr {
                th { "Phase" }
                th.figure { "Time" }
                th.figure { "Cost" } th.chart { @if is_free { "Time" } @else { "Cost" } " by phase" }
            }
        }
        tbody { @for (phase, share) in &dossier.phases {
            tr {
                td { (phase) }
                td.figure { (duration(share.seconds)) }
                td.figure { (share.cost) } td.chart { (bar(0.0, weight(share), most, "agent")) }
            }
        } }
    } } } }
}

pub(super) fn steps(dossier: &Dossier) -> Markup {
    html! { @if !dossier.timeline.is_empty() { div.scrolls #timeline { table {
        thead {
            tr {
                th { "Step" }
                th.result { "Result" }
                th.figure { "Time" } th.figure.cost { "Cost" } th.chart { "Timeline, without waits" }
            }
        }
        tbody { @for span in &dossier.timeline { (row(span, dossier)) } }
    } } } }
}

fn row(span: &Span, dossier: &Dossier) -> Markup {
    let class = if span.is_adverse { "adverse" } else { span.kind.into() };
    html! {
        tr {
            td.step {
                @if span.kind == EventKind::Check { code { (shorten(&span.name, 40)) } }
                @else { a href={ "/tasks/" (dossier.status.task) "/steps/" (span.name) } { (span.name) } }
                @if let Some(lane) = span.lane { " " span.pill.dim { "lane " (lane) } }
            }
            td.result.bad[span.is_adverse] { (shorten(&span.result, 80)) }
            td.figure { @if span.seconds > 0.0 { (duration(span.seconds)) } }
            td.figure.cost { @if span.cost.0 > 0.0 { (span.cost) } }
            td.chart title=(sys::clock::format_local(span.at)) {
                (bar(span.offset, span.seconds, dossier.total.seconds, class))
            }
        }
    }
}
