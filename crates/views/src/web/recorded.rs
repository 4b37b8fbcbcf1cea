//! The web view's pages for records: the list with its search form, and the page of one record.

use maud::html;
use records::search::RecordSearchHit;
use records::trace::RecordTrace;
use records::{CodeTarget, RecordKind};
use serde::Serialize;
use strum::VariantArray;
use sys::Result;
use view_models::{RecordList, RecordSelection, RecordView};

use super::layout::{MenuEntry, WebPage};
use super::routes::PageRequest;
use crate::recorded;

/// The most records that the list shows. The user can search for the others.
const LIST_LIMIT: usize = 300;

/// The records that the web view's `/records` page shows for a request: a list, search results, or the records of some
/// code.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum RecordQueryResult {
    /// All records that match the request's filter.
    All(RecordList),
    /// The best matches for the words in the parameter `q`.
    Found { hits: Vec<RecordSearchHit> },
    /// The records tied to the code in the parameter `code`.
    OfCode(RecordTrace),
}

impl RecordQueryResult {
    /// Finds the records that the request's parameters ask for.
    pub fn read(request: &PageRequest) -> Result<Self> {
        let context = request.server.folder_context()?;
        let kind = request.parameter("kind").and_then(RecordKind::named);
        let selection =
            RecordSelection { kind, with_all: request.parameter("all").is_some(), ..RecordSelection::default() };
        Ok(match (request.parameter("code"), request.parameter("q")) {
            (Some(code), _) => Self::OfCode(RecordTrace::of_code(
                &steering::record_verbs::catalog(&context)?,
                &code.parse::<CodeTarget>()?,
            )),
            (_, Some(query)) => {
                let hits = steering::record_verbs::search(&context, Some(&request.server.machine), query, |record| {
                    selection.matches(record)
                })?;
                Self::Found { hits: hits.into_iter().take(50).collect() }
            }
            _ => Self::All(selection.list(&steering::record_verbs::catalog(&context)?)),
        })
    }

    /// Returns the page with the search form and the records.
    pub fn page(request: &PageRequest, result: &Self) -> WebPage {
        let content = html! {
            h1 { "Records" @if let Some(code) = request.parameter("code") { " of " (code) } }
            form.filter method="get" role="search" {
                input type="search" name="q" value=[request.parameter("q")]
                    aria-label="Words to search for" placeholder="Search";
                select name="kind" aria-label="Kind" {
                    option value="" { "Any kind" }
                    @for kind in RecordKind::VARIANTS {
                        option value=(kind) selected[request.parameter("kind") == Some(&kind.to_string())] {
                            (kind.okf_type())
                        }
                    }
                }
                label {
                    input type="checkbox" name="all" checked[request.parameter("all").is_some()];
                    " Drafts and retired too"
                }
                button { "Show" }
            }
            @match result {
                Self::All(RecordList { records, drafts, faults }) => {
                    (recorded::list(&records[..records.len().min(LIST_LIMIT)], *drafts, faults).html())
                    @if records.len() > LIST_LIMIT { p.aside { "The first " (LIST_LIMIT) " of " (records.len()) "." } }
                },
                Self::Found { hits } => (recorded::hits(hits).html()),
                Self::OfCode(trace) => (recorded::trace(trace).html()),
            }
        };
        // The page is refreshed rarely, since each search may ask the embedding server.
        WebPage { title: "Records".to_owned(), menu_entry: MenuEntry::Records, refresh_seconds: 30, content }
    }
}

/// Returns the page of one record.
pub(super) fn page(view: &RecordView) -> WebPage {
    let content = html! {
        h1 { (view.record.title()) }
        div.card { (recorded::record(&view.record, &view.drift).html()) }
        (recorded::traced_links(&view.trace).html())
        @if !view.record.own.anchors.is_empty() {
            h2 { "Other records of its code" }
            form.filter method="get" action="/records" {
                @for anchor in &view.record.own.anchors { button name="code" value=(anchor.at) { (anchor.at) } }
            }
        }
    };
    WebPage { title: view.record.id.to_string(), menu_entry: MenuEntry::Records, refresh_seconds: 5, content }
}
