//! The records' pages.

use maud::html;
use records::search::RecordSearchHit;
use records::trace::RecordTrace;
use records::{CodeTarget, RecordKind};
use serde::Serialize;
use strum::VariantArray;
use sys::Result;
use view_models::{RecordList, RecordView, Selection};

use super::chrome::Page;
use super::routes::Asked;
use crate::recorded;

/// Search finds the others.
const LIST_LIMIT: usize = 300;

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Listing {
    All(RecordList),
    Found { hits: Vec<RecordSearchHit> },
    OfCode(RecordTrace),
}

impl Listing {
    pub fn read(asked: &Asked) -> Result<Self> {
        let place = asked.site.place()?;
        let kind = asked.field("kind").and_then(RecordKind::named);
        let selection = Selection { kind, with_all: asked.field("all").is_some(), ..Selection::default() };
        Ok(match (asked.field("code"), asked.field("q")) {
            (Some(code), _) => Self::OfCode(RecordTrace::of_code(
                &steering::record_verbs::catalog(&place)?,
                &code.parse::<CodeTarget>()?,
            )),
            (_, Some(query)) => {
                let hits = steering::record_verbs::search(&place, Some(&asked.site.machine), query, |record| {
                    selection.has(record)
                })?;
                Self::Found { hits: hits.into_iter().take(50).collect() }
            }
            _ => Self::All(selection.list(&steering::record_verbs::catalog(&place)?)),
        })
    }

    pub fn page(asked: &Asked, listing: &Self) -> Page {
        let content = html! {
            h1 { "Records" @if let Some(code) = asked.field("code") { " of " (code) } }
            form.filter method="get" role="search" {
                input type="search" name="q" value=[asked.field("q")] aria-label="Words to search for" placeholder="Search";
                select name="kind" aria-label="Kind" {
                    option value="" { "Any kind" }
                    @for kind in RecordKind::VARIANTS {
                        option value=(kind) selected[asked.field("kind") == Some(&kind.to_string())] { (kind.okf_type()) }
                    }
                }
                label { input type="checkbox" name="all" checked[asked.field("all").is_some()]; " Drafts and retired too" }
                button { "Show" }
            }
            @match listing {
                Self::All(RecordList { records, drafts, faults }) => {
                    (recorded::list(&records[..records.len().min(LIST_LIMIT)], *drafts, faults).html())
                    @if records.len() > LIST_LIMIT { p.aside { "The first " (LIST_LIMIT) " of " (records.len()) "." } }
                },
                Self::Found { hits } => (recorded::hits(hits).html()),
                Self::OfCode(trace) => (recorded::trace(trace).html()),
            }
        };
        // Each search may ask the embedding server.
        Page { title: "Records".to_owned(), section: "Records", refresh_seconds: 30, content }
    }
}

pub(super) fn page(view: &RecordView) -> Page {
    let content = html! {
        h1 { (view.record.title()) }
        div.card { (recorded::record(&view.record, &view.drift).html()) }
        (recorded::hops(&view.trace).html())
        @if !view.record.own.anchors.is_empty() {
            h2 { "Other records of its code" }
            form.filter method="get" action="/records" {
                @for anchor in &view.record.own.anchors { button name="code" value=(anchor.at) { (anchor.at) } }
            }
        }
    };
    Page { title: view.record.id.to_string(), section: "Records", refresh_seconds: 5, content }
}
