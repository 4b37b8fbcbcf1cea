//! What is said of records, on a terminal and on the web.

pub mod docs;

use records::drift::{Drift, DriftCause, DriftReport};
use records::health::{RecordHealth, RequirementCoverage, StaleRecord};
use records::okf::{LintReport, LintSeverity};
use records::search::{RecordSearchHit, SimilarRecords};
use records::trace::{RecordTrace, TracedLink};
use records::{Record, RecordState, RecordSummary};
use solo::Conflict;
use sys::clock::format_local;
use sys::text::count;

use crate::sheet::Column::{self, Figures, Ids, Prose, Words};
use crate::sheet::Table;
use crate::{Sheet, Tone};

pub(crate) fn table(columns: &[Column], rows: impl IntoIterator<Item = Vec<String>>, if_none: &str) -> Sheet {
    match Vec::from_iter(rows) {
        rows if rows.is_empty() => Sheet::default().text(Tone::Plain, if_none),
        rows => Sheet::default().table(Table { columns: columns.to_vec(), rows }),
    }
}

fn cells(record: &RecordSummary) -> Vec<String> {
    vec![record.id.to_string(), record.kind.to_string(), record.status.to_string(), record.title.clone()]
}

const COLUMNS: [Column; 4] = [Ids("Id"), Words("Kind"), Words("Status"), Prose("Title")];

pub fn list(records: &[RecordSummary], drafts: usize, faults: &[String]) -> Sheet {
    let hints = [
        (drafts > 0).then(|| format!("{} to accept or reject: lyx record triage", count(drafts, "draft"))),
        (records.is_empty() && drafts == 0).then(|| "lyx record add \"WHAT MUST HOLD\" --rationale \"WHY\"".to_owned()),
    ];
    table(&COLUMNS, records.iter().map(cells), "There is no record to list.")
        .hints(&Vec::from_iter(hints.into_iter().flatten()))
        .then(crate::report::faults(faults))
}

pub fn hits(hits: &[RecordSearchHit]) -> Sheet {
    let row = |hit: &RecordSearchHit| [cells(&hit.record), vec![hit.by.join(", ")]].concat();
    table(&[&COLUMNS[..], &[Words("By")]].concat(), hits.iter().map(row), "No record matches.")
}

pub fn record(record: &Record, drift: &[Drift]) -> Sheet {
    let own = &record.own;
    let kind = record.front_text("type").unwrap_or_default().to_lowercase();
    let tone = match own.state {
        RecordState::Draft => Tone::Warning,
        state if state.is_in_force() => Tone::Good,
        _ => Tone::Dim,
    };
    let privacy = if record.is_withheld() { ", kept out of exports" } else { "" };
    let heading =
        [(Tone::Strong, format!("{}  ", record.id)), (Tone::Plain, format!("{kind}, ")), (tone, own.state.to_string())];
    let (by, at) = record.generated();
    let sources = record.front.get("sources").and_then(|it| it.as_array()).into_iter().flatten();
    let event = |it: &records::RecordHistoryEntry| {
        format!(
            "{} {}, by {}{}",
            format_local(it.at),
            it.state,
            it.by,
            if it.why.is_empty() { String::new() } else { format!(": {}", it.why) }
        )
    };
    let sheet = Sheet::default().line([&heading[..], &[(Tone::Dim, privacy.to_owned())]].concat());
    record
        .front_text("title")
        .into_iter()
        .fold(sheet, |sheet, title| sheet.text(Tone::Strong, title))
        .prose(&record.text)
        .facts(Tone::Strong, "why", Some(&own.rationale).filter(|it| !it.is_empty()))
        .facts(Tone::Strong, "met when", &own.criteria)
        .facts(Tone::Strong, "test", &own.test)
        .facts(Tone::Strong, "code", own.anchors.iter().map(|anchor| &anchor.at))
        .facts(Tone::Strong, "link", own.links.iter().map(|link| format!("{} {}", link.kind, link.to)))
        .facts(Tone::Bad, "drift", drift.iter().map(|drift| &drift.message))
        .facts(Tone::Dim, "tags", Some(record.tags().join(", ")).filter(|it| !it.is_empty()))
        .facts(Tone::Dim, "source", sources.filter_map(|source| source["resource"].as_str()))
        .facts(Tone::Dim, "imported", own.imported.as_ref().map(|origin| format!("from {}", origin.from)))
        .facts(
            Tone::Dim,
            "made",
            by.map(|by| format!("{}by {by}", at.map(|at| format_local(at) + " ").unwrap_or_default())),
        )
        .facts(Tone::Dim, "then", own.history.iter().rev().take(5).rev().map(event))
        .hints(&remedies(drift))
}

fn remedies(drift: &[Drift]) -> Vec<String> {
    let gone = drift.iter().find(|it| it.cause == DriftCause::Vanished);
    let gone =
        gone.and_then(|it| Some(format!("for code that is gone: lyx record unlink {} {}", it.id, it.code.first()?)));
    let held = drift
        .iter()
        .find(|it| it.cause != DriftCause::Vanished)
        .map(|it| format!("if the record still holds: lyx record confirm {}", it.id));
    held.into_iter().chain(gone).collect()
}

pub fn checked(checked: &DriftReport) -> Sheet {
    let sheet = checked.drift.chunk_by(|one, other| one.id == other.id).fold(Sheet::default(), |sheet, drift| {
        let heading = vec![(Tone::Strong, format!("{}  ", drift[0].id)), (Tone::Plain, drift[0].title.clone())];
        sheet.line(heading).facts(Tone::Bad, "  drift", drift.iter().map(|drift| &drift.message))
    });
    let scope = format!("{} with {}", count(checked.records, "record"), count(checked.anchors, "anchor"));
    let verdict = match checked.drift.len() {
        0 => (Tone::Good, "No drift".to_owned()),
        number => (Tone::Bad, format!("Drift in {}", count(number, "place"))),
    };
    let follow = (!checked.moved.is_empty()).then(|| "to store the new places: lyx record advance".to_owned());
    sheet
        .facts(Tone::Dim, "moved", checked.moved.iter().map(|it| format!("{} is now {} ({})", it.from, it.to, it.id)))
        .facts(Tone::Bad, "broken", &checked.faults)
        .line(vec![verdict, (Tone::Plain, format!(", of {scope}."))])
        .hints(&[remedies(&checked.drift), Vec::from_iter(follow)].concat())
}

pub fn trace(trace: &RecordTrace) -> Sheet {
    let rows = trace.records.iter().map(|record| [cells(record), vec![code_of(record)]].concat());
    table(&[&COLUMNS[..], &[Words("Code")]].concat(), rows, "No record is tied to it.").then(hops(trace))
}

pub(crate) fn hops(trace: &RecordTrace) -> Sheet {
    let row = |hop: &TracedLink| {
        let known = hop.record.as_ref().map(|it| [it.status.to_string(), it.title.clone(), code_of(it)]);
        let id = format!("{}{}", "  ".repeat(hop.depth.min(8) - 1), hop.id);
        [&[id, hop.relation.to_string()][..], &known.unwrap_or(["missing".to_owned(), String::new(), String::new()])]
            .concat()
    };
    let columns = [Ids("Id"), Words("Link"), Words("Status"), Prose("Title"), Words("Code")];
    let of = |hops: &[TracedLink]| {
        if hops.is_empty() { Sheet::default() } else { table(&columns, hops.iter().map(row), "") }
    };
    Sheet::default().section("Upstream", of(&trace.upstream)).section("Downstream", of(&trace.downstream))
}

fn code_of(record: &RecordSummary) -> String {
    Vec::from_iter(record.anchors.iter().map(ToString::to_string)).join("\n")
}

pub fn coverage(lines: &[RequirementCoverage]) -> Sheet {
    let number = |count: usize| if count == 0 { "none".to_owned() } else { count.to_string() };
    let row = |it: &RequirementCoverage| {
        let record = &it.record;
        vec![
            record.id.to_string(),
            record.status.to_string(),
            number(it.specs.len()),
            number(it.code.len()),
            number(it.tests.len()),
            record.title.clone(),
        ]
    };
    let columns = [Ids("Id"), Words("Status"), Figures("Specs"), Figures("Code"), Figures("Tests"), Prose("Title")];
    table(&columns, lines.iter().map(row), "There is no such requirement.")
}

pub fn stale(stale: &[StaleRecord]) -> Sheet {
    let row = |it: &StaleRecord| vec![it.record.id.to_string(), it.why.clone(), it.record.title.clone()];
    table(&[Ids("Id"), Words("Why"), Prose("Title")], stale.iter().map(row), "No record is stale.")
}

pub fn health(health: &RecordHealth) -> Sheet {
    let rows = health.parts.iter().map(|it| {
        vec![it.name.to_owned(), format!("{}%", it.percent), format!("{} of {}", it.good, it.all), it.about.to_owned()]
    });
    let columns = [Words("Part"), Figures("Share"), Figures("Count"), Prose("Of")];
    Sheet::default().text(Tone::Strong, format_args!("Health: {} of 100", health.score)).then(table(&columns, rows, ""))
}

pub fn candidates(pairs: &[SimilarRecords]) -> Sheet {
    let sheet =
        pairs.iter().fold(Sheet::default(), |sheet, pair| both(sheet, [&pair.one, &pair.other]).text(Tone::Plain, ""));
    sheet.text(Tone::Plain, format_args!("{} about the same thing. No model was asked.", count(pairs.len(), "pair")))
}

pub fn conflicts(conflicts: &[Conflict], pairs: usize) -> Sheet {
    let one = |sheet, it: &Conflict| {
        both(sheet, [&it.one, &it.other]).facts(Tone::Bad, "conflict", [&it.why]).text(Tone::Plain, "")
    };
    let hints =
        conflicts.first().map(|it| format!("to settle one: lyx record supersede {} --by {}", it.other.id, it.one.id));
    let verdict = format!("A model has found {} in {}.", count(conflicts.len(), "conflict"), count(pairs, "pair"));
    conflicts.iter().fold(Sheet::default(), one).text(Tone::Plain, verdict).hints(hints.as_slice())
}

fn both(sheet: Sheet, records: [&RecordSummary; 2]) -> Sheet {
    records.into_iter().fold(sheet, |sheet, record| sheet.facts(Tone::Strong, &record.id, [&record.title]))
}

pub fn lint(lint: &LintReport) -> Sheet {
    let sheet = lint.findings.iter().fold(Sheet::default(), |sheet, finding| {
        let tone = match finding.severity {
            LintSeverity::Critical => Tone::Bad,
            LintSeverity::Warning => Tone::Warning,
            LintSeverity::Info => Tone::Dim,
        };
        sheet.facts(tone, finding.severity, [format!("{}: {} ({})", finding.path, finding.msg, finding.id)])
    });
    let LintReport { profile, concepts, critical, warnings, infos, .. } = lint;
    let counts = format!("{critical} critical, {}, {infos} for information", count(*warnings, "warning"));
    sheet.text(Tone::Plain, format_args!("{}, by the {profile} profile: {counts}.", count(*concepts, "concept")))
}
