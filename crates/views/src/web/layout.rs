//! The layout that all pages of the web view share, and a few small parts of pages.

use maud::{Markup, html};
use sys::Error;

use crate::structured_text::html::document;
use crate::{StructuredText, wording};

/// An entry of the navigation menu at the top of every page of the web view. The variant's name is its label.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub(super) enum MenuEntry {
    Tasks,
    Records,
    Report,
    Stats,
}

/// The menu's entries in order, each with the path that it links to.
const MENU: [(MenuEntry, &str); 4] = [
    (MenuEntry::Tasks, "/"),
    (MenuEntry::Records, "/records"),
    (MenuEntry::Report, "/report"),
    (MenuEntry::Stats, "/stats"),
];

/// One page of the web view: its title and content, before the shared menu and scripts are put around them.
pub(super) struct WebPage {
    pub title: String,
    /// The menu entry that is marked as current on this page.
    pub menu_entry: MenuEntry,
    /// The seconds between the browser's requests for a fresh copy of the page.
    pub refresh_seconds: u32,
    pub content: Markup,
}

impl WebPage {
    /// Returns a page under the menu entry Tasks, which is refreshed every second.
    pub fn of_tasks(title: String, content: Markup) -> Self {
        Self { title, menu_entry: MenuEntry::Tasks, refresh_seconds: 1, content }
    }

    /// Returns the complete HTML document.
    pub fn html(&self) -> String {
        let head = html! {
            link rel="stylesheet" href="/style.css";
            link rel="icon" href="/icon.svg";
            script type="module" src="/live.js" {}
        };
        let body = html! {
            a.skip href="#content" { "Skip to the content" }
            header { nav aria-label="Pages" {
                span.strong { "LoomYard" }
                @for (entry, address) in MENU {
                    a href=(address) aria-current=[(entry == self.menu_entry).then_some("page")] { (entry) }
                }
                span #offline .pill.bad hidden { "Not up to date: lyx ui does not answer, or cannot read this" }
            } }
            main #content data-refresh=(self.refresh_seconds) { (self.content) }
            p #said role="status" {}
        };
        document(&format!("{} · lyx", self.title), &head, &body)
    }
}

/// Returns the page of the report or the statistics, with a form to choose the period. It is refreshed less often than
/// a task's page, since it reads many runs.
pub(super) fn page_with_since_form(menu_entry: MenuEntry, since: &str, output: &StructuredText) -> WebPage {
    let content = html! {
        form.since method="get" {
            label { "Since " input name="since" value=(since) placeholder="12h, 7d, 18:00" size="14"; }
            button { "Show" }
        }
        (output.html())
    };
    WebPage { title: menu_entry.to_string(), menu_entry, refresh_seconds: 5, content }
}

/// Returns a page that shows `error` and its hints.
pub(super) fn error_page(error: &Error) -> WebPage {
    let content = html! { h1 { "This cannot be shown" } div.card { (wording::error_with_hints(error).html()) } };
    WebPage::of_tasks("Not shown".to_owned(), content)
}

/// Returns a horizontal bar from `start` with `length`, where `whole` is the width of its table cell. It is an SVG,
/// since the content security policy allows no inline style.
pub(super) fn bar(start: f64, length: f64, whole: f64, class: &str) -> Markup {
    let percent = |part: f64| if whole > 0.0 { part / whole * 99.0 } else { 0.0 };
    let [x, width] = [percent(start), percent(length).max(0.6)].map(|share| format!("{share:.1}%"));
    html! {
        svg.bar aria-hidden="true" {
            rect.(class) x=(x) width=(width) height="100%" rx="2" {}
        }
    }
}
