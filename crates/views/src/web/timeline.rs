//! The tables on a task's page that show where a run's time and money went.

use maud::{Markup, html};
use status::history::RunEventKind;
use sys::text::{duration, shorten};
use view_models::{RunDetails, TimelineEntry};

use super::layout::bar;

/// Returns a table of each phase's time and cost. The bars show the cost, or the time if the run has cost nothing.
pub(super) fn phases(run: &RunDetails) -> Markup {
    let is_free = run.total.cost.0 == 0.0;
    let weight = |spent: &view_models::TimeAndCost| if is_free { spent.seconds } else { spent.cost.0 };
    let most = run.phases.values().map(weight).fold(0.0, f64::max);
    html! { @if !run.phases.is_empty() { div.scrolls #phases { table {
        thead {
            tr {
                th { "Phase" }
                th.figure { "Time" }
                th.figure { "Cost" } th.chart { @if is_free { "Time" } @else { "Cost" } " by phase" }
            }
        }
        tbody { @for (phase, spent) in &run.phases {
            tr {
                td { (phase) }
                td.figure { (duration(spent.seconds)) }
                td.figure { (spent.cost) } td.chart { (bar(0.0, weight(spent), most, "agent")) }
            }
        } }
    } } } }
}

/// Returns a table of the run's steps and checks, each with a bar that places it in the run's working time.
pub(super) fn steps(run: &RunDetails) -> Markup {
    html! { @if !run.timeline.is_empty() { div.scrolls #timeline { table {
        thead {
            tr {
                th { "Step" }
                th.result { "Result" }
                th.figure { "Time" } th.figure.cost { "Cost" } th.chart { "Timeline, without waits" }
            }
        }
        tbody { @for entry in &run.timeline { (row(entry, run)) } }
    } } } }
}

fn row(entry: &TimelineEntry, run: &RunDetails) -> Markup {
    let class = if entry.is_adverse { "adverse" } else { entry.kind.into() };
    html! {
        tr {
            td.step {
                @if entry.kind == RunEventKind::Check { code { (shorten(&entry.name, 40)) } }
                @else { a href={ "/tasks/" (run.status.task) "/steps/" (entry.name) } { (entry.name) } }
                @if let Some(lane) = entry.lane { " " span.pill.dim { "lane " (lane) } }
            }
            td.result.bad[entry.is_adverse] { (shorten(&entry.result, 80)) }
            td.figure { @if entry.seconds > 0.0 { (duration(entry.seconds)) } }
            td.figure.cost { @if entry.cost.0 > 0.0 { (entry.cost) } }
            td.chart title=(sys::clock::format_local(entry.at)) {
                (bar(entry.offset, entry.seconds, run.total.seconds, class))
            }
        }
    }
}
