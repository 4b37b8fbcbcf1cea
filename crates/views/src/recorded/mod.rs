//! The text about records (requirements, specs and so on), for the terminal and the web view.

pub mod docs;

use records::drift::{Drift, DriftCause, DriftReport};
use records::health::{RecordHealth, RequirementCoverage, StaleRecord};
use records::okf::{LintReport, LintSeverity};
use records::search::{RecordSearchHit, SimilarRecords};
use records::trace::{RecordTrace, TracedLink};
use records::{Record, RecordState, RecordSummary};
use solo::RecordConflict;
use sys::clock::format_local;
use sys::text::count;

use crate::structured_text::TableColumn::{self, LinkedId, LongText, Number, ShortText};
use crate::structured_text::TextTable;
use crate::{StructuredText, Tone};

/// Returns a table of `rows`, or the sentence `if_none` if there are no rows.
pub(crate) fn table(
    columns: &[TableColumn],
    rows: impl IntoIterator<Item = Vec<String>>,
    if_none: &str,
) -> StructuredText {
    match Vec::from_iter(rows) {
        rows if rows.is_empty() => StructuredText::default().text(Tone::Plain, if_none),
        rows => StructuredText::default().table(TextTable { columns: columns.to_vec(), rows }),
    }
}

/// Returns a record's cells for [`COLUMNS`].
fn cells(record: &RecordSummary) -> Vec<String> {
    vec![record.id.to_string(), record.kind.to_string(), record.status.to_string(), record.title.clone()]
}

/// The columns that a table of records begins with.
const COLUMNS: [TableColumn; 4] = [LinkedId("Id"), ShortText("Kind"), ShortText("Status"), LongText("Title")];

/// Shows a table of `records`, a hint if any drafts wait for triage, and the faults of unreadable files.
pub fn list(records: &[RecordSummary], drafts: usize, faults: &[String]) -> StructuredText {
    let hints = [
        (drafts > 0).then(|| format!("{} to accept or reject: lyx record triage", count(drafts, "draft"))),
        (records.is_empty() && drafts == 0).then(|| "lyx record add \"WHAT MUST HOLD\" --rationale \"WHY\"".to_owned()),
    ];
    table(&COLUMNS, records.iter().map(cells), "There is no record to list.")
        .hints(&Vec::from_iter(hints.into_iter().flatten()))
        .followed_by(crate::report::faults_section(faults))
}

/// Shows a table of the records that a search has found, and how each was found.
pub fn hits(hits: &[RecordSearchHit]) -> StructuredText {
    let row = |hit: &RecordSearchHit| [cells(&hit.record), vec![hit.by.join(", ")]].concat();
    table(&[&COLUMNS[..], &[ShortText("By")]].concat(), hits.iter().map(row), "No record matches.")
}

/// Shows one record in full, with its drift and the last five changes of its state.
pub fn record(record: &Record, drift: &[Drift]) -> StructuredText {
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
    let output = StructuredText::default().line([&heading[..], &[(Tone::Dim, privacy.to_owned())]].concat());
    record
        .front_text("title")
        .into_iter()
        .fold(output, |output, title| output.text(Tone::Strong, title))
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
        .hints(&drift_hints(drift))
}

/// Returns the hints for resolving `drift`: at most one to confirm a record, and one to unlink code that is gone.
fn drift_hints(drift: &[Drift]) -> Vec<String> {
    let gone = drift.iter().find(|it| it.cause == DriftCause::Vanished);
    let gone =
        gone.and_then(|it| Some(format!("for code that is gone: lyx record unlink {} {}", it.id, it.code.first()?)));
    let held = drift
        .iter()
        .find(|it| it.cause != DriftCause::Vanished)
        .map(|it| format!("if the record still holds: lyx record confirm {}", it.id));
    held.into_iter().chain(gone).collect()
}

/// Shows the result of checking records for drift.
pub fn drift_report(report: &DriftReport) -> StructuredText {
    let output =
        report.drift.chunk_by(|one, other| one.id == other.id).fold(StructuredText::default(), |output, drift| {
            let heading = vec![(Tone::Strong, format!("{}  ", drift[0].id)), (Tone::Plain, drift[0].title.clone())];
            output.line(heading).facts(Tone::Bad, "  drift", drift.iter().map(|drift| &drift.message))
        });
    let scope = format!("{} with {}", count(report.records, "record"), count(report.anchors, "anchor"));
    let verdict = match report.drift.len() {
        0 => (Tone::Good, "No drift".to_owned()),
        number => (Tone::Bad, format!("Drift in {}", count(number, "place"))),
    };
    let follow = (!report.moved.is_empty()).then(|| "to store the new places: lyx record advance".to_owned());
    output
        .facts(Tone::Dim, "moved", report.moved.iter().map(|it| format!("{} is now {} ({})", it.from, it.to, it.id)))
        .facts(Tone::Bad, "broken", &report.faults)
        .line(vec![verdict, (Tone::Plain, format!(", of {scope}."))])
        .hints(&[drift_hints(&report.drift), Vec::from_iter(follow)].concat())
}

/// Shows the records that a trace starts from, and those that are linked to them.
pub fn trace(trace: &RecordTrace) -> StructuredText {
    let rows = trace.records.iter().map(|record| [cells(record), vec![code_of(record)]].concat());
    table(&[&COLUMNS[..], &[ShortText("Code")]].concat(), rows, "No record is tied to it.")
        .followed_by(traced_links(trace))
}

/// Shows the upstream and downstream links of a trace, each indented by its depth.
pub(crate) fn traced_links(trace: &RecordTrace) -> StructuredText {
    let row = |link: &TracedLink| {
        let known = link.record.as_ref().map(|it| [it.status.to_string(), it.title.clone(), code_of(it)]);
        let id = format!("{}{}", "  ".repeat(link.depth.min(8) - 1), link.id);
        [&[id, link.relation.to_string()][..], &known.unwrap_or(["missing".to_owned(), String::new(), String::new()])]
            .concat()
    };
    let columns = [LinkedId("Id"), ShortText("Link"), ShortText("Status"), LongText("Title"), ShortText("Code")];
    let of = |links: &[TracedLink]| {
        if links.is_empty() { StructuredText::default() } else { table(&columns, links.iter().map(row), "") }
    };
    StructuredText::default().section("Upstream", of(&trace.upstream)).section("Downstream", of(&trace.downstream))
}

/// Returns the code that a record is anchored to, with one anchor on each line.
fn code_of(record: &RecordSummary) -> String {
    Vec::from_iter(record.anchors.iter().map(ToString::to_string)).join("\n")
}

/// Shows a table of how many specs, places in the code and tests cover each requirement.
pub fn coverage(lines: &[RequirementCoverage]) -> StructuredText {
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
    let columns =
        [LinkedId("Id"), ShortText("Status"), Number("Specs"), Number("Code"), Number("Tests"), LongText("Title")];
    table(&columns, lines.iter().map(row), "There is no such requirement.")
}

/// Shows a table of stale records, and why each is stale.
pub fn stale(stale: &[StaleRecord]) -> StructuredText {
    let row = |it: &StaleRecord| vec![it.record.id.to_string(), it.why.clone(), it.record.title.clone()];
    table(&[LinkedId("Id"), ShortText("Why"), LongText("Title")], stale.iter().map(row), "No record is stale.")
}

/// Shows the records' health score, and the metrics that it is made of.
pub fn health(health: &RecordHealth) -> StructuredText {
    let rows = health.parts.iter().map(|it| {
        vec![it.name.to_owned(), format!("{}%", it.percent), format!("{} of {}", it.good, it.all), it.about.to_owned()]
    });
    let columns = [ShortText("Part"), Number("Share"), Number("Count"), LongText("Of")];
    StructuredText::default()
        .text(Tone::Strong, format_args!("Health: {} of 100", health.score))
        .followed_by(table(&columns, rows, ""))
}

/// Shows pairs of similar records, which no model has checked for conflicts.
pub fn conflict_candidates(pairs: &[SimilarRecords]) -> StructuredText {
    let output = pairs.iter().fold(StructuredText::default(), |output, pair| {
        add_record_pair(output, [&pair.one, &pair.other]).text(Tone::Plain, "")
    });
    output.text(Tone::Plain, format_args!("{} about the same thing. No model was asked.", count(pairs.len(), "pair")))
}

/// Shows the conflicts that a model has found. `pairs` is the number of pairs of records that it has checked.
pub fn conflicts(conflicts: &[RecordConflict], pairs: usize) -> StructuredText {
    let one = |output, it: &RecordConflict| {
        add_record_pair(output, [&it.one, &it.other]).facts(Tone::Bad, "conflict", [&it.why]).text(Tone::Plain, "")
    };
    let hints =
        conflicts.first().map(|it| format!("to settle one: lyx record supersede {} --by {}", it.other.id, it.one.id));
    let verdict = format!("A model has found {} in {}.", count(conflicts.len(), "conflict"), count(pairs, "pair"));
    conflicts.iter().fold(StructuredText::default(), one).text(Tone::Plain, verdict).hints(hints.as_slice())
}

/// Appends the ids and titles of two records.
fn add_record_pair(output: StructuredText, records: [&RecordSummary; 2]) -> StructuredText {
    records.into_iter().fold(output, |output, record| output.facts(Tone::Strong, &record.id, [&record.title]))
}

/// Shows the findings of linting an OKF bundle, and their number by severity.
pub fn lint(lint: &LintReport) -> StructuredText {
    let output = lint.findings.iter().fold(StructuredText::default(), |output, finding| {
        let tone = match finding.severity {
            LintSeverity::Critical => Tone::Bad,
            LintSeverity::Warning => Tone::Warning,
            LintSeverity::Info => Tone::Dim,
        };
        output.facts(tone, finding.severity, [format!("{}: {} ({})", finding.path, finding.msg, finding.id)])
    });
    let LintReport { profile, concepts, critical, warnings, infos, .. } = lint;
    let counts = format!("{critical} critical, {}, {infos} for information", count(*warnings, "warning"));
    output.text(Tone::Plain, format_args!("{}, by the {profile} profile: {counts}.", count(*concepts, "concept")))
}
