//! The web view's page for one task.

use evidence::{CheckLocation, Evidence, EvidenceKind};
use maud::{Markup, html};
use steering::view_action::OfferedAction;
use sys::text::{abbreviate, count, duration};
use view_models::{CardView, RunDetails, SegmentReview, TaskDetails};

use super::diff::DiffPage;
use super::layout::WebPage;
use super::{ServerState, graph, timeline};
use crate::structured_text::html::prose;
use crate::{StructuredText, Tone, wording};

pub(super) fn page(server: &ServerState, task_details: &TaskDetails) -> WebPage {
    let (task, title, rest) = match task_details {
        TaskDetails::Entry { item, body, .. } => {
            (&item.slug, &item.title, html! { @if !body.trim().is_empty() { div.card { (prose(body)) } } })
        }
        TaskDetails::Run(run) => (&run.status.task, &run.title, of_run(server, run)),
    };
    let hints = wording::hints(task_details);
    let has_buttons_for_all =
        task_details.offers().iter().any(|offer| matches!(offer, OfferedAction::Approve | OfferedAction::Answer));
    let content = html! {
        h1 { (sys::text::shorten(title, 200)) }
        div.card #situation {
            div #why { (wording::status_summary(task_details).html()) }
            @if let Some(document) = task_details.run_details().and_then(|it| it.petition.as_ref()) {
                pre #petition { (document.text.trim_end()) }
            }
            @if !hints.is_empty() && has_buttons_for_all {
                details #shell { summary.aside { "In a shell" } (hints.html()) }
            }
            @else { (hints.html()) }
            (action_forms(task, task_details.offers(), task_details.run_details()))
        }
        (rest)
    };
    WebPage::of_tasks(task.to_string(), content)
}

/// Returns a form for each action that the task offers. `live.js` sends a form's fields as JSON.
fn action_forms(task: &fabric::Slug, offers: &[OfferedAction], run: Option<&RunDetails>) -> Markup {
    let sight = run.and_then(|run| run.sight.as_ref());
    let fields = |offer: &OfferedAction| {
        Some(match offer {
            OfferedAction::Approve => html! {
                input type="hidden" name="tree" value=(sight?.tree);
                input type="hidden" name="subject" value=(sight?.subject);
                button.chief { "Approve " (wording::approval_target(run?)?) }
            },
            OfferedAction::Answer => {
                html! {
                    textarea name="text" rows="2" required aria-label="Your answer" placeholder="Your answer" {}
                    button.chief { "Answer" }
                }
            }
            OfferedAction::Reject => {
                html! {
                    textarea name="text" rows="1" required aria-label="Your reason" placeholder="What must change" {}
                    button { "Reject" }
                }
            }
            OfferedAction::Retry => html! { button { "Retry with new budgets" } },
            OfferedAction::Resume => html! { button.chief[offers.len() == 1] { "Resume" } },
            OfferedAction::Start => html! { button.chief { "Start" } },
            OfferedAction::Pause => html! { button { "Pause" } },
        })
    };
    html! {
        @if !offers.is_empty() {
            div.deeds #deeds tabindex="-1" {
                @for (offer, fields) in offers.iter().filter_map(|offer| Some((offer, fields(offer)?))) {
                    form #(offer) method="post" action={ "/api/tasks/" (task) "/deeds" } {
                        input type="hidden" name="deed" value=(offer);
                        (fields)
                    }
                }
                noscript { p.aside { "To act from here, turn on JavaScript." } }
            }
        }
    }
}

/// Returns the sections about a task's run, after links to them. Empty sections are left out.
fn of_run(server: &ServerState, run: &RunDetails) -> Markup {
    let status = &run.status;
    let obligations = wording::obligations_and_assumptions(run);
    let findings = wording::add_open_findings(StructuredText::default(), &run.open_findings);
    let obligations = obligations.section("Open findings", findings);
    let diff_page = run.change.clone().filter(|it| !it.files.is_empty()).map(|it| DiffPage::of(&status.task, it, 1));
    let sections = [
        (
            "Screen",
            html! { @for screen in &run.screens {
                @if let Some(lane) = screen.lane { h3 { "Lane " (lane) } }
                pre.screen tabindex="0" {
                    (screen.text.trim_end())
                    @if screen.text.trim().is_empty() { "The agent has printed nothing." }
                }
            } },
        ),
        (
            "Route",
            html! { div.beside {
                div.card { (graph::of(run)) }
                div { (timeline::phases(run)) (timeline::steps(run)) }
            } },
        ),
        ("Documents", documents(run)),
        ("Reviews", html! { @for review in &run.reviews { (of_review(review)) } }),
        (
            "Evidence",
            html! {
                @if !run.evidence.is_empty() { div.card { @for it in &run.evidence { (of_evidence(it)) } } }
            },
        ),
        ("Diff", diff_page.map(|diff_page| diff_page.html(server)).unwrap_or_default()),
    ];
    let sections: Vec<_> = sections.into_iter().filter(|(_, content)| !content.0.is_empty()).collect();
    html! {
        nav.contents #contents aria-label="Sections" {
            @for (name, _) in &sections { a href={ "#" (name.to_lowercase()) } { (name) } }
            span.aside { (duration(run.total.seconds)) " of work · " (run.total.cost) }
        }
        @if !obligations.is_empty() { div.card #account { (obligations.html()) } }
        @for (name, content) in &sections { section #(name.to_lowercase()) { h2 { (name) } (content) } }
    }
}

/// Returns the run's intent, discussion, plan, cards and artifacts, each folded.
fn documents(run: &RunDetails) -> Markup {
    let folded = |name: &str, text: &str| {
        html! {
            details #{ "document-" (name.to_lowercase()) } { summary { (name) } (prose(text)) }
        }
    };
    html! { div.card {
        (folded("Task", &run.status.intent))
        @if let Some(text) = &run.discussion { (folded("Discussion", text)) }
        @if let Some(text) = &run.summary { (folded("Plan", text)) }
        @for card in &run.cards { (of_card(card)) }
        @for (name, text) in &run.writings { (folded(name, text)) }
    } }
}

fn of_card(card: &CardView) -> Markup {
    let (tone, state) = wording::card_state(card);
    html! {
        details #{ "card-" (card.number) } {
            summary { "Card " (card.number) ": " (card.title) " " span.pill.(tone.class()) { (state) } }
            (StructuredText::default().facts(Tone::Warning, "finding", &card.findings).html())
            pre { (card.text.trim_end()) }
        }
    }
}

/// Returns a review's rounds, and a list of all its findings that says which are closed.
fn of_review(review: &SegmentReview) -> Markup {
    let ledger = review.ledger.iter().fold(StructuredText::default(), |output, tracked| {
        let rounds: Vec<String> = tracked.rounds.iter().map(usize::to_string).collect();
        let remark = format!("round {}", rounds.join(", "));
        if tracked.is_open {
            return wording::add_finding(output, &tracked.finding, &remark);
        }
        let remark = format!("{} in {remark}", tracked.finding.severity);
        output.facts(Tone::Good, "closed", [wording::finding_text(&tracked.finding, &remark)])
    });
    html! { div.card #{ "review-" (review.segment) } {
        h3 { (review.segment.replace(".again", ", after a later change")) }
        @for (round, number) in review.rounds.iter().zip(1..) {
            details {
                summary {
                    "Round " (number) " "
                    @if round.approves() { span.pill.good { "approved" } } @else { span.pill.bad { "blocking" } }
                    " " span.aside {
                        (count(round.findings.len(), "finding")) @if !round.judged { ", not from a judge" }
                    }
                }
                (round.findings.iter()
                    .fold(StructuredText::default(), |output, it| wording::add_finding(output, it, &it.key))
                    .html())
                (prose(&round.reasoning))
                @if let Some(response) = &round.response { h4 { "The mender's answer" } (prose(response)) }
            }
        }
        @if !ledger.is_empty() { h4.ledger { "Ledger" } (ledger.html()) }
    } }
}

/// Returns one line for a piece of evidence, which unfolds to the command's output if there is any.
fn of_evidence(evidence: &Evidence) -> Markup {
    let description = match &evidence.claim.kind {
        EvidenceKind::Check { command, site: location } => {
            html! { code { (command) } @if *location == CheckLocation::Landing { " on the landing" } }
        }
        EvidenceKind::Red { command } => html! { code { (command) } " fails before the fix" },
        EvidenceKind::Verdict { .. } => html! { "A verdict" },
        EvidenceKind::Probe { command } => {
            html! { code { (command) } " fails with the change broken on purpose" }
        }
        EvidenceKind::BaseTests { command } => html! { code { (command) } " passes with the base's tests" },
        EvidenceKind::Approval => html! { "An approval" },
    };
    let subject_hash = abbreviate(evidence.claim.subject.rsplit('.').next().unwrap_or_default());
    let line = html! {
        @if evidence.passed { span.pill.good { "passed" } } @else { span.pill.bad { "failed" } } " " (description) " "
        span.aside {
            "of " (subject_hash) ", by " (evidence.by) ", " (sys::clock::format_local(evidence.moment.at))
            @if let Some(result) = &evidence.ran {
                ", in " (duration(result.seconds)) @if result.flaky.is_some() { ", only when run again" }
            }
        }
    };
    html! {
        @match evidence.ran.as_ref().filter(|result| !result.output.trim().is_empty()) {
            Some(result) => details {
                summary { (line) }
                pre { (console::strip_ansi_codes(result.output.trim_end())) }
            },
            None => p.unfolded { (line) },
        }
    }
}
