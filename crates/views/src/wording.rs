//! What is said of a task in more than one place.

use formats::ReviewFinding;
use shuttle::Dollars;
use status::{Item, Met, OpenStep, Stage, Standing, Status, TaskState};
use steering::view_action::Offer;
use sys::clock::{now, seconds_between};
use sys::text::{count, duration};
use view_models::{CardView, Change, Counts, Dossier, OpenFinding, Station, Subject, TaskLine};

use crate::{Line, Sheet, Tone};

/// A failed check's output can be long, and the JSON has all of it.
const FINDING_LINES: usize = 20;

pub(crate) fn first_steps() -> Sheet {
    let hints = ["to start one: lyx run \"WHAT TO DO\"", "or for later: lyx board add \"WHAT TO DO\""];
    Sheet::default().text(Tone::Plain, "There is no task yet.").hints(&hints.map(String::from))
}

/// `2 need you · 1 running · $4.20`
pub(crate) fn tally(counts: &Counts, cost: Dollars) -> Line {
    let parts = [
        (Tone::Warning, counts.need_a_person, if counts.need_a_person == 1 { "needs you" } else { "need you" }),
        (Tone::Active, counts.running, "running"),
        (Tone::Plain, counts.paused, "paused"),
        (Tone::Plain, counts.queued, "queued"),
        (Tone::Good, counts.done, "done"),
    ];
    let parts = parts.into_iter().filter(|(_, number, _)| *number > 0);
    let parts = parts.flat_map(|(tone, number, what)| [(tone, format!("{number} {what}")), (Tone::Dim, " · ".into())]);
    parts.chain([(Tone::Plain, format!("{cost} spent"))]).collect()
}

/// One word.
pub(crate) fn state_of(item: &Item) -> String {
    match item.status {
        Stage::Run(TaskState::Running) if item.needs_a_person => "asking".to_owned(),
        _ if item.landed.is_some() => "landed".to_owned(),
        status => status.to_string(),
    }
}

/// Its phase, time and spend, each empty where it has none.
pub(crate) fn figures(line: &TaskLine) -> [String; 3] {
    [line.phase.map(|it| it.to_string()), line.seconds.map(duration), line.cost.map(|it| it.to_string())]
        .map(Option::unwrap_or_default)
}

/// What follows `TASK is STATE`.
pub fn whereabouts(status: &Status) -> String {
    match (&status.landed, &status.handoff) {
        (Some(commit), _) => format!(": landed on {} as {}", status.parent, commit.short()),
        (_, Some(commit)) => format!(": {} is verified, on the branch {}", commit.short(), status.branch),
        _ if status.is_done() => String::new(),
        _ if status.pause_requested => format!(" at {}, and will pause after the current step", status.row),
        _ => format!(" at {}", status.row),
    }
}

pub fn open_step(step: &OpenStep) -> String {
    let by = step.spec.as_ref().map(|spec| format!(" by {spec}")).unwrap_or_default();
    let time = if step.live { format!("for {}", duration(seconds_between(step.began, now()))) } else { "open".into() };
    format!("{}{by}, {time}", step.id)
}

/// Each lane with what it does, or else the step in flight.
pub fn in_flight(status: &Status) -> Vec<(String, String)> {
    let lanes = status.lanes.iter().map(|lane| {
        let doing = lane.step.as_ref().map_or(format!("card {}, between agents", lane.card), open_step);
        (format!("lane {}", lane.number), doing)
    });
    let step = status.step.iter().filter(|_| status.lanes.is_empty());
    lanes.chain(step.map(|step| ("step".to_owned(), open_step(step)))).collect()
}

pub fn abridged(finding: &str) -> String {
    let lines: Vec<&str> = finding.lines().collect();
    match lines.split_first().filter(|_| lines.len() > FINDING_LINES) {
        Some((first, rest)) => format!("{first}\n[…]\n{}", rest[rest.len() + 2 - FINDING_LINES..].join("\n")),
        None => finding.to_owned(),
    }
}

/// How the task stands, and why.
pub(crate) fn situation(subject: &Subject) -> Sheet {
    let headline = |task: &fabric::Slug, state: (Tone, String), rest: String| {
        Sheet::default().line(vec![
            (Tone::Strong, task.to_string()),
            (Tone::Plain, " is ".into()),
            state,
            (Tone::Plain, rest),
        ])
    };
    let dossier = match subject {
        Subject::Run(dossier) => dossier,
        Subject::Entry { item, .. } => {
            let state = if item.status == Stage::Note { "a note".to_owned() } else { state_of(item) };
            return headline(&item.slug, (Tone::of_item(item), state), String::new())
                .facts(Tone::Strong, "why", &item.reason)
                .facts(Tone::Dim, "after", &item.after)
                .facts(Tone::Dim, "flag", item.flags.iter().map(|(name, value)| format!("{name}: {value}")));
        }
    };
    let status = &dossier.status;
    let is_asking = status.state == TaskState::Running && dossier.question.is_some();
    let state = if is_asking {
        (Tone::Warning, "asking".to_owned())
    } else {
        (Tone::of_state(status.state), status.state.to_string())
    };
    let sheet = headline(&status.task, state, whereabouts(status))
        .facts(Tone::Strong, "why", &status.reason)
        .facts(Tone::Warning, "asks", &dossier.question)
        .facts(Tone::Warning, label_of_findings(dossier), status.findings.iter().map(|it| abridged(it)));
    in_flight(status)
        .into_iter()
        .fold(sheet, |sheet, (label, doing)| sheet.facts(Tone::Active, label, [doing]))
        .facts(Tone::Good, "answer", &status.answer)
        .facts(Tone::Dim, "change", dossier.change.as_deref().filter(|it| !it.files.is_empty()).map(size_of))
        .facts(Tone::Dim, "pull", status.pull_request.as_ref().map(|pull| &pull.url))
        .facts(Tone::Dim, "held by", status.holder())
        .facts(Tone::Warning, "limit", &status.limits)
        .facts(Tone::Dim, "note", &status.notes)
        .facts(Tone::Bad, "fault", &dossier.faults)
}

/// What stands with a request for approval is its row's message, or why an earlier approval has lapsed.
pub(crate) fn label_of_findings(dossier: &Dossier) -> &'static str {
    if dossier.offers.contains(&Offer::Approve) { "note" } else { "finding" }
}

pub(crate) fn hints(subject: &Subject) -> Sheet {
    Sheet::default().hints(&match subject {
        Subject::Run(dossier) => dossier.status.hints.clone(),
        Subject::Entry { item, .. } if item.status == Stage::Idle => {
            vec![format!("to give it a task: lyx run \"WHAT TO DO\" --task {}", item.slug)]
        }
        Subject::Entry { item, .. } => item.hints.clone(),
    })
}

/// What the task owes before it can land, and what it has assumed.
pub(crate) fn account(dossier: &Dossier) -> Sheet {
    let obligation = |sheet: Sheet, standing: &Standing| {
        let name = standing.name.to_string().replace('_', " ");
        if standing.state == Met::Open {
            let why = standing.lapsed.clone().unwrap_or(format!("owed, since {}", standing.because));
            return sheet.facts(Tone::Warning, format!("○ {name}"), [why]);
        }
        let proofs: Vec<&str> = standing.evidence.iter().map(|proof| proof.says.as_str()).collect();
        sheet.facts(Tone::Good, format!("● {name}"), [proofs.join("\n")])
    };
    let item = |text: &String| format!("- {}\n", sys::text::one_line(text));
    Sheet::default()
        .section("Obligations", dossier.status.obligations.iter().fold(Sheet::default(), obligation))
        .section("Assumptions", Sheet::default().prose(&dossier.assumptions.iter().map(item).collect::<String>()))
}

pub(crate) fn open_findings(sheet: Sheet, findings: &[OpenFinding]) -> Sheet {
    findings.iter().fold(sheet, |sheet, open| {
        let scope = if open.is_of_a_document { ", not checked against the code" } else { "" };
        finding(sheet, &open.finding, &format!("{}{scope}", open.segment))
    })
}

pub(crate) fn finding(sheet: Sheet, finding: &ReviewFinding, remark: &str) -> Sheet {
    sheet.facts(Tone::of_severity(finding.severity), finding.severity, [finding_text(finding, remark)])
}

pub(crate) fn finding_text(finding: &ReviewFinding, remark: &str) -> String {
    let place = finding.location.as_ref().map(|location| format!("{location}: ")).unwrap_or_default();
    format!("{place}{} ({remark})", abridged(&finding.summary).trim_end())
}

/// `3 files, +10 −2`
pub(crate) fn size_of(change: &Change) -> String {
    let cut = change.files.iter().filter(|file| !file.is_whole).count();
    let cut = if cut == 0 { String::new() } else { format!(", {cut} of them NOT SHOWN whole") };
    format!("{}{cut}, +{} −{}", count(change.files.len(), "file"), change.added, change.removed)
}

pub(crate) fn limit_of(change: &Change, task: &fabric::Slug) -> Sheet {
    let cut = sys::text::list_first_few(change.files.iter().filter(|file| !file.is_whole).map(|file| &file.path));
    let text = format!("Binary or too long, and so not shown whole: {cut}");
    let notice =
        || Sheet::default().text(Tone::Warning, text).hints(&[format!("for all: lyx loom diff --task {task}")]);
    change.is_cut.then(notice).unwrap_or_default()
}

/// What an approval would be of: `the plan`, or `tree abc123`.
pub(crate) fn approved(dossier: &Dossier) -> Option<String> {
    let tree = sys::text::abbreviate(dossier.sight.as_ref()?.tree.as_str());
    Some(dossier.petition.as_ref().map_or(format!("tree {tree}"), |petition| format!("the {}", petition.name)))
}

/// `2 bounces`, with what is left of its budget while the run can still spend that.
pub(crate) fn bounces(station: &Station, status: &Status) -> Option<String> {
    let left = station.max_bounces.saturating_sub(station.bounces_spent);
    let budget = if status.is_done() || station.on_stuck.is_none() { String::new() } else { format!(", {left} left") };
    (station.bounces > 0).then(|| format!("{}{budget}", count(station.bounces, "bounce")))
}

pub(crate) fn card_state(card: &CardView) -> (Tone, String) {
    use webster::Phase;
    match (card.state, card.lane) {
        (Phase::Stuck, _) => (Tone::Bad, "stuck".to_owned()),
        (Phase::Finished, _) => (Tone::Good, "done".to_owned()),
        (_, Some(lane)) => (Tone::Active, format!("lane {lane}")),
        (Phase::Begun | Phase::Reported, None) => (Tone::Active, "at work".to_owned()),
        (Phase::Pending | Phase::Ready, None) => (Tone::Dim, "to do".to_owned()),
    }
}

pub(crate) fn refusal(error: &sys::Error) -> Sheet {
    Sheet::default().text(Tone::Bad, &error.message).hints(&error.hints)
}
