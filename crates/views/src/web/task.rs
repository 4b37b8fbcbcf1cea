//! A task's page.

use evidence::{CheckLocation as CheckSite, Evidence, EvidenceKind};
use maud::{Markup, html};
use steering::view_action::Offer;
use sys::text::{abbreviate, count, duration};
use view_models::{CardView, Dossier, Review, Subject};

use super::chrome::Page;
use super::diff::Excerpt;
use super::{Site, graph, timeline};
use crate::sheet::html::prose;
use crate::{Sheet, Tone, wording};

pub(super) fn page(site: &Site, subject: &Subject) -> Page {
    let (task, title, rest) = match subject {
        Subject::Entry { item, body, .. } => {
            (&item.slug, &item.title, html! { @if !body.trim().is_empty() { div.card { (prose(body)) } } })
        }
        Subject::Run(dossier) => (&dossier.status.task, &dossier.title, of_run(site, dossier)),
    };
    let hints = wording::hints(subject);
    let has_buttons_for_all = subject.offers().iter().any(|offer| matches!(offer, Offer::Approve | Offer::Answer));
    let content = html! {
        h1 { (sys::text::shorten(title, 200)) }
        div.card #situation {
            div #why { (wording::situation(subject).html()) }
            @if let Some(petition) = subject.dossier().and_then(|it| it.petition.as_ref()) {
                pre #petition { (petition.text.trim_end()) }
            }
            @if !hints.is_empty() && has_buttons_for_all {
                details #shell { summary.aside { "In a shell" } (hints.html()) }
            }
            @else { (hints.html()) }
            (deeds(task, subject.offers(), subject.dossier()))
        }
        (rest)
    };
    Page::of_tasks(task.to_string(), content)
}

/// `live.js` sends a form's fields as JSON.
fn deeds(task: &fabric::Slug, offers: &[Offer], dossier: Option<&Dossier>) -> Markup {
    let sight = dossier.and_then(|dossier| dossier.sight.as_ref());
    let fields = |offer: &Offer| {
        Some(match offer {
            Offer::Approve => html! {
                input type="hidden" name="tree" value=(sight?.tree);
                input type="hidden" name="subject" value=(sight?.subject);
                button.chief { "Approve " (wording::approved(dossier?)?) }
            },
            Offer::Answer => {
                html! {
                    textarea name="text" rows="2" required aria-label="Your answer" placeholder="Your answer" {}
                    button.chief { "Answer" }
                }
            }
            Offer::Reject => {
                html! {
                    textarea name="text" rows="1" required aria-label="Your reason" placeholder="What must change" {}
                    button { "Reject" }
                }
            }
            Offer::Retry => html! { button { "Retry with new budgets" } },
            Offer::Resume => html! { button.chief[offers.len() == 1] { "Resume" } },
            Offer::Start => html! { button.chief { "Start" } },
            Offer::Pause => html! { button { "Pause" } },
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

fn of_run(site: &Site, dossier: &Dossier) -> Markup {
    let status = &dossier.status;
    let account = wording::account(dossier);
    let findings = wording::open_findings(Sheet::default(), &dossier.open_findings);
    let account = account.section("Open findings", findings);
    let excerpt = dossier.change.clone().filter(|it| !it.files.is_empty()).map(|it| Excerpt::of(&status.task, it, 1));
    let sections = [
        (
            "Screen",
            html! { @for screen in &dossier.screens {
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
                div.card { (graph::of(dossier)) }
                div { (timeline::phases(dossier)) (timeline::steps(dossier)) }
            } },
        ),
        ("Documents", documents(dossier)),
        ("Reviews", html! { @for review in &dossier.reviews { (of_review(review)) } }),
        (
            "Evidence",
            html! {
                @if !dossier.evidence.is_empty() { div.card { @for it in &dossier.evidence { (of_evidence(it)) } } }
            },
        ),
        ("Diff", excerpt.map(|excerpt| excerpt.html(site)).unwrap_or_default()),
    ];
    let sections: Vec<_> = sections.into_iter().filter(|(_, content)| !content.0.is_empty()).collect();
    html! {
        nav.contents #contents aria-label="Sections" {
            @for (name, _) in &sections { a href={ "#" (name.to_lowercase()) } { (name) } }
            span.aside { (duration(dossier.total.seconds)) " of work · " (dossier.total.cost) }
        }
        @if !account.is_empty() { div.card #account { (account.html()) } }
        @for (name, content) in &sections { section #(name.to_lowercase()) { h2 { (name) } (content) } }
    }
}

fn documents(dossier: &Dossier) -> Markup {
    let folded = |name: &str, text: &str| {
        html! {
            details #{ "document-" (name.to_lowercase()) } { summary { (name) } (prose(text)) }
        }
    };
    html! { div.card {
        (folded("Task", &dossier.status.intent))
        @if let Some(text) = &dossier.discussion { (folded("Discussion", text)) }
        @if let Some(text) = &dossier.summary { (folded("Plan", text)) }
        @for card in &dossier.cards { (of_card(card)) }
        @for (name, text) in &dossier.writings { (folded(name, text)) }
    } }
}

fn of_card(card: &CardView) -> Markup {
    let (tone, state) = wording::card_state(card);
    html! {
        details #{ "card-" (card.number) } {
            summary { "Card " (card.number) ": " (card.title) " " span.pill.(tone.class()) { (state) } }
            (Sheet::default().facts(Tone::Warning, "finding", &card.findings).html())
            pre { (card.text.trim_end()) }
        }
    }
}

fn of_review(review: &Review) -> Markup {
    let ledger = review.ledger.iter().fold(Sheet::default(), |sheet, thread| {
        let rounds: Vec<String> = thread.rounds.iter().map(usize::to_string).collect();
        let remark = format!("round {}", rounds.join(", "));
        if thread.is_open {
            return wording::finding(sheet, &thread.finding, &remark);
        }
        let remark = format!("{} in {remark}", thread.finding.severity);
        sheet.facts(Tone::Good, "closed", [wording::finding_text(&thread.finding, &remark)])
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
                (round.findings.iter().fold(Sheet::default(), |sheet, it| wording::finding(sheet, it, &it.key)).html())
                (prose(&round.reasoning))
                @if let Some(response) = &round.response { h4 { "The mender's answer" } (prose(response)) }
            }
        }
        @if !ledger.is_empty() { h4.ledger { "Ledger" } (ledger.html()) }
    } }
}

fn of_evidence(evidence: &Evidence) -> Markup {
    let claim = match &evidence.claim.kind {
        EvidenceKind::Check { command, site } => {
            html! { code { (command) } @if *site == CheckSite::Landing { " on the landing" } }
        }
        EvidenceKind::Red { command } => html! { code { (command) } " fails before the fix" },
        EvidenceKind::Verdict { .. } => html! { "A verdict" },
        EvidenceKind::Probe { command } => {
            html! { code { (command) } " fails with the change broken on purpose" }
        }
        EvidenceKind::BaseTests { command } => html! { code { (command) } " passes with the base's tests" },
        EvidenceKind::Approval => html! { "An approval" },
    };
    let subject = abbreviate(evidence.claim.subject.rsplit('.').next().unwrap_or_default());
    let line = html! {
        @if evidence.passed { span.pill.good { "passed" } } @else { span.pill.bad { "failed" } } " " (claim) " "
        span.aside {
            "of " (subject) ", by " (evidence.by) ", " (sys::clock::format_local(evidence.moment.at))
            @if let Some(ran) = &evidence.ran {
                ", in " (duration(ran.seconds)) @if ran.flaky.is_some() { ", only when run again" }
            }
        }
    };
    html! {
        @match evidence.ran.as_ref().filter(|ran| !ran.output.trim().is_empty()) {
            Some(ran) => details { summary { (line) } pre { (console::strip_ansi_codes(ran.output.trim_end())) } },
            None => p.unfolded { (line) },
        }
    }
}
