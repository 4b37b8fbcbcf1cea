//! Showing a task's diff in the web view, split into pages so that a diff of any size opens quickly.

use std::sync::Arc;

use fabric::Slug;
use git::{DiffLine, DiffLineKind, FileDiff};
use maud::{Markup, html};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::json;
use sys::text::abbreviate;
use sys::{Error, ErrorCode, Result};
use view_models::TaskChange;

use super::ServerState;
use super::layout::WebPage;
use super::routes::PageRequest;
use crate::wording;

/// The number of lines on a page. A file's name counts as a line.
const PAGE_LINES: usize = 600;
/// The most files that a change can have for its list of files to start unfolded.
const FEW_FILES: usize = 12;

/// One page of a task's diff in the web view.
pub(super) struct DiffPage {
    task: Slug,
    change: Arc<TaskChange>,
    /// The page's number, counted from 1.
    page: usize,
}

/// The part of one file's diff that falls on a page of the web view's diff.
struct DiffPageFile<'a> {
    /// The file's index in the whole change, from which its HTML id is made.
    number: usize,
    file: &'a FileDiff,
    lines: &'a [DiffLine],
    /// Whether the file began on an earlier page.
    is_continued: bool,
}

pub(super) fn page(server: &ServerState, diff_page: &DiffPage) -> WebPage {
    let content =
        html! { h1 { a href={ "/tasks/" (diff_page.task) } { (diff_page.task) } " / diff" } (diff_page.html(server)) };
    WebPage::of_tasks(format!("Diff of {}", diff_page.task), content)
}

impl DiffPage {
    /// Returns the page of `change` with the number `page`, or the nearest page that exists.
    pub fn of(task: &Slug, change: Arc<TaskChange>, page: usize) -> Self {
        let diff_page = Self { task: task.clone(), change, page };
        Self { page: page.clamp(1, diff_page.pages()), ..diff_page }
    }

    /// Reads the task's change, and returns the page that the request asks for.
    pub fn read(request: &PageRequest) -> Result<Self> {
        let page = request.parameter("page").map_or(Ok(1), str::parse);
        let page = page.map_err(|_| {
            Error::new(ErrorCode::Usage, "the page is no number").hint("give one from 1, as in ?page=2")
        })?;
        let pair = request.server.pair(request.task())?;
        Ok(Self::of(&pair.slug, request.server.change(&pair)?, page))
    }

    /// Returns each file of the change, after the number of lines that come before it in the whole diff.
    fn files(&self) -> impl Iterator<Item = (usize, &FileDiff)> {
        self.change
            .files
            .iter()
            .scan(0, |next, file| Some((std::mem::replace(next, *next + 1 + file.lines.len()), file)))
    }

    /// Returns the number of pages.
    fn pages(&self) -> usize {
        self.files().last().map_or(1, |(start, file)| (start + file.lines.len()) / PAGE_LINES + 1)
    }

    /// Returns the part of each file that is on this page.
    fn parts(&self) -> impl Iterator<Item = DiffPageFile<'_>> {
        let first = (self.page - 1) * PAGE_LINES;
        let end = self.page * PAGE_LINES;
        let is_on_page =
            move |(_, (start, file)): &(_, (usize, &FileDiff))| *start < end && start + file.lines.len() >= first;
        self.files().enumerate().filter(is_on_page).map(move |(number, (start, file))| {
            let range = first.saturating_sub(start + 1)..(end - start - 1).min(file.lines.len());
            DiffPageFile { number, file, lines: &file.lines[range], is_continued: start < first }
        })
    }

    /// Returns the list of all files, this page's lines, and the links to the pages before and after.
    pub fn html(&self, server: &ServerState) -> Markup {
        let change = &self.change;
        let address = |page: usize| format!("/tasks/{}/diff?page={page}", self.task);
        let pager = html! { @if self.pages() > 1 { nav.pager aria-label="Pages of the diff" {
            @if self.page > 1 { a href=(address(self.page - 1)) rel="prev" { "← Previous" } }
            span { "Page " (self.page) " of " (self.pages()) }
            @if self.page < self.pages() { a href=(address(self.page + 1)) rel="next" { "Next →" } }
        } } };
        html! {
            (wording::truncation_notice(change, &self.task).html())
            details.card open[change.files.len() <= FEW_FILES && self.page == 1] {
                summary { (wording::change_size(change)) " " span.aside { "tree " (abbreviate(change.tree.as_str())) } }
                ul.files { @for (number, (start, file)) in self.files().enumerate() {
                    @let page = start / PAGE_LINES + 1;
                    li {
                        a href={ @if page != self.page { (address(page)) } "#file-" (number) } { (name(file)) }
                        " " (size(file))
                    }
                } }
            }
            (pager)
            @for part in self.parts() { (part.html(server)) }
            (pager)
        }
    }
}

impl DiffPageFile<'_> {
    fn html(&self, server: &ServerState) -> Markup {
        let code = server.highlighter.lines(&self.file.path, self.lines);
        html! {
            div.file #{ "file-" (self.number) } {
                h3 { (name(self.file)) " " (size(self.file)) @if self.is_continued { span.aside { " (continued)" } } }
                @for (line, code) in self.lines.iter().zip(code.iter()) {
                    div.(<&str>::from(line.kind)) {
                        @if let Some(number) = line.old { i { (number) } } @else { i {} }
                        @if let Some(number) = line.new { i { (number) } } @else { i {} }
                        @match line.kind {
                            DiffLineKind::Added => ins { (code) },
                            DiffLineKind::Removed => del { (code) },
                            _ => span { (code) },
                        }
                    }
                }
            }
        }
    }
}

fn name(file: &FileDiff) -> String {
    file.path.replace('\n', "␊")
}

/// Returns a file's numbers of added and removed lines, and any other facts about its change.
fn size(file: &FileDiff) -> Markup {
    html! {
        span.aside {
            span.good { "+" (file.added) } " " span.bad { "−" (file.removed) }
            @for fact in &file.facts { ", " (fact) }
        }
    }
}

impl Serialize for DiffPage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let parts: Vec<_> = self.parts().map(|part| json!({ "path": part.file.path, "lines": part.lines })).collect();
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("task", &self.task)?;
        map.serialize_entry("change", &self.change)?;
        map.serialize_entry("page", &self.page)?;
        map.serialize_entry("pages", &self.pages())?;
        map.serialize_entry("parts", &parts)?;
        map.end()
    }
}
