//! The words of `lyx report`.

use status::Item;
use sys::clock::{Timestamp, format_local};
use sys::text::{abbreviate, count, duration, one_line};
use sys::{Error, ErrorCode, Result};
use view_models::{Finished, Need, Report, Stats, StencilStats, Totals};

use crate::sheet::Column::{Figures, Words};
use crate::sheet::{Table, Topic};
use crate::{Sheet, Tone, wording};

/// How far back a report looks, unless it is told.
pub const USUAL_SPAN: &str = "24h";

/// Reads the value of `--since`.
pub fn since(text: &str) -> Result<Timestamp> {
    let refusal = || Error::new(ErrorCode::Usage, format!("`{text}` cannot be read as a time in the past"));
    let moment = sys::clock::parse_past(text).filter(|moment| *moment <= sys::clock::now());
    moment.ok_or_else(|| {
        refusal().hint("give a span such as 12h or 7d, a time such as 18:00, or a date such as 2025-01-31")
    })
}

pub fn of(report: &Report) -> Sheet {
    let Totals { counts, agent_steps, seconds, cost, usage, .. } = &report.totals;
    let span = report.since.map_or("up".to_owned(), |since| format!("from {}", format_local(since)));
    let sheet = Sheet::default()
        .title(format_args!("{}, {span} to {}", report.project, format_local(report.until)))
        .line(wording::tally(counts, *cost));
    let is_idle = report.needs.len() + report.landed.len() + report.finished.len() == 0;
    let sheet = if is_idle {
        sheet.text(Tone::Plain, "Nothing has landed in this time, and nothing needs you.")
    } else {
        sheet
    };
    let totals = Sheet::default()
        .facts(Tone::Dim, "landed", [count(report.landed.len(), "task")])
        .facts(Tone::Dim, "work", [format!("{} in {}", duration(*seconds), count(*agent_steps, "agent step"))])
        .facts(
            Tone::Dim,
            "tokens",
            [format!("{} in, {} out", amount(usage.all_input_tokens()), amount(usage.output_tokens))],
        )
        .facts(Tone::Dim, "cost", [cost]);
    let drafts = (report.drafts > 0)
        .then(|| format!("{} to accept or reject: lyx record triage", count(report.drafts, "draft")));
    sheet
        .then(faults(&report.faults))
        .section("Needs you", report.needs.iter().fold(Sheet::default(), need))
        .section("Landed", report.landed.iter().fold(Sheet::default(), finished))
        .section("Done without a landing", report.finished.iter().fold(Sheet::default(), finished))
        .section("Abandoned", report.abandoned.iter().fold(Sheet::default(), abandoned))
        .section("Under way", report.underway.iter().fold(Sheet::default(), item))
        .section("Records", Sheet::default().hints(drafts.as_slice()))
        .section("Totals", if is_idle && *agent_steps == 0 { Sheet::default() } else { totals })
}

fn need(sheet: Sheet, need: &Need) -> Sheet {
    item(sheet, &need.item)
        .facts(Tone::Warning, "finding", need.findings.iter().map(|it| wording::abridged(it)))
        .hints(&need.item.hints)
}

pub(crate) fn item(sheet: Sheet, item: &Item) -> Sheet {
    let detail = item.row.as_ref().map(|row| format!("at {row}")).unwrap_or_default();
    let state = (Tone::of_item(item), wording::state_of(item));
    sheet.topic(Topic { task: item.slug.clone(), has_page: true, state, detail }).text(Tone::Plain, &item.title).facts(
        Tone::Strong,
        "why",
        &item.reason,
    )
}

fn abandoned(sheet: Sheet, task: &Finished) -> Sheet {
    let detail = format!("after {} · {}", duration(task.share.seconds), task.share.cost);
    let topic = Topic { task: task.task.clone(), has_page: false, state: (Tone::Dim, "removed".into()), detail };
    sheet.topic(topic).text(Tone::Plain, &task.title)
}

fn finished(sheet: Sheet, task: &Finished) -> Sheet {
    let (state, outcome) = match (&task.landed, &task.handoff) {
        (Some(commit), _) => ("landed", format!("on {} as {} · ", task.parent, commit.short())),
        (_, Some(commit)) => ("handed off", format!("as {} · ", commit.short())),
        _ => ("done", String::new()),
    };
    let detail = format!("{outcome}{} · {} · {}", format_local(task.at), duration(task.share.seconds), task.share.cost);
    let topic =
        Topic { task: task.task.clone(), has_page: !task.is_removed, state: (Tone::Good, state.into()), detail };
    let sheet = sheet.topic(topic).text(Tone::Strong, &task.title).prose(&task.summary);
    let sheet = sheet.facts(Tone::Strong, "assumed", task.assumptions.iter().map(|it| one_line(it)));
    let sheet = sheet.facts(Tone::Strong, "left undone", task.left_undone.iter().map(|it| one_line(it)));
    wording::open_findings(sheet, &task.open_findings).facts(Tone::Dim, "note", &task.notes).hints(&task.hints)
}

pub(crate) fn faults(faults: &[String]) -> Sheet {
    Sheet::default().section("Faults", Sheet::default().facts(Tone::Warning, "fault", faults))
}

pub fn of_stats(stats: &Stats) -> Sheet {
    let since = stats.since.map(|since| format!(" since {}", format_local(since))).unwrap_or_default();
    let sheet = Sheet::default().title(format_args!("Rows and stencils, over {}{since}", count(stats.runs, "run")));
    if stats.runs == 0 {
        return sheet.text(Tone::Plain, "There is no run to count.").then(faults(&stats.faults));
    }
    // A row that only passes the run on is in the JSON.
    let rows = stats.rows.iter().filter(|it| it.bounces > 0 || it.cost.0 > 0.0 || it.seconds >= 0.1).map(|it| {
        vec![
            it.row.to_string(),
            it.visits.to_string(),
            share(it.bounces, it.visits),
            duration(it.seconds),
            it.cost.to_string(),
        ]
    });
    let columns = vec![Words("Row"), Figures("Visits"), Figures("Bounces"), Figures("Time"), Figures("Cost")];
    let sheet = sheet.heading("Rows, those that bounce most first").table(Table { columns, rows: rows.collect() });
    if stats.stencils.is_empty() {
        return sheet.then(faults(&stats.faults));
    }
    let figures = ["Steps", "Bounces", "Retried", "Time", "Cost"].map(Figures);
    let columns = [&[Words("Stencil and version")][..], &figures].concat();
    sheet
        .heading("Stencils, those that cost most first")
        .table(Table { columns, rows: stats.stencils.iter().map(|it| stencil_cells(it, stats)).collect() })
        .text(Tone::Plain, "")
        .facts(
            Tone::Dim,
            "bounces",
            ["the verdicts of a judge that blocked; of any other, the work that was done again"],
        )
        .facts(Tone::Dim, "retried", ["the steps whose first outputs were not valid"])
        .hints(&["to improve one: lyx stencil edit NAME".to_owned()])
        .then(faults(&stats.faults))
}

fn stencil_cells(line: &StencilStats, stats: &Stats) -> Vec<String> {
    let version = |name: &String| Some(format!("{name} {}", abbreviate(line.versions.get(name)?)));
    let versions = line.telling.iter().filter_map(version).reduce(|all, one| format!("{all}\n  with {one}"));
    let is_shared = stats.stencils.iter().any(|other| other.versions == line.versions && other.row != line.row);
    let row = if is_shared { format!("\n  in {}", line.row) } else { String::new() };
    vec![
        versions.unwrap_or(line.role.to_string()) + &row,
        line.steps.to_string(),
        share(line.bounces, line.steps),
        line.retried.to_string(),
        duration(line.seconds),
        line.cost.to_string(),
    ]
}

fn amount(tokens: u64) -> String {
    match tokens {
        ..10_000 => tokens.to_string(),
        10_000..1_000_000 => format!("{}k", tokens / 1000),
        _ => format!("{:.1}M", tokens as f64 / 1e6),
    }
}

fn share(part: usize, whole: usize) -> String {
    if part == 0 { "0".to_owned() } else { format!("{part} ({}%)", (part * 100 + whole / 2) / whole.max(part)) }
}
