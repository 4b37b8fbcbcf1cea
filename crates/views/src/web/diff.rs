//! A change, a page at a time, so that one of any size opens at once.

use std::sync::Arc;

use fabric::Slug;
use git::{DiffLine, DiffLineKind, FileDiff};
use maud::{Markup, html};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::json;
use sys::text::abbreviate;
use sys::{Error, ErrorCode, Result};
use view_models::Change;

use super::Site;
use super::chrome::Page;
use super::routes::Asked;
use crate::wording;

/// A file's name counts as a line.
const PAGE_LINES: usize = 600;
/// With more, the list of files is folded.
const FEW_FILES: usize = 12;

pub(super) struct Excerpt {
    task: Slug,
    change: Arc<Change>,
    /// From 1.
    page: usize,
}

/// What a page has of one file.
struct Part<'a> {
    number: usize,
    file: &'a FileDiff,
    lines: &'a [DiffLine],
    is_continued: bool,
}

pub(super) fn page(site: &Site, excerpt: &Excerpt) -> Page {
    let content =
        html! { h1 { a href={ "/tasks/" (excerpt.task) } { (excerpt.task) } " / diff" } (excerpt.html(site)) };
    Page::of_tasks(format!("Diff of {}", excerpt.task), content)
}

impl Excerpt {
    pub fn of(task: &Slug, change: Arc<Change>, page: usize) -> Self {
        let excerpt = Self { task: task.clone(), change, page };
        Self { page: page.clamp(1, excerpt.pages()), ..excerpt }
    }

    pub fn read(asked: &Asked) -> Result<Self> {
        let page = asked.field("page").map_or(Ok(1), str::parse);
        let page = page.map_err(|_| {
            Error::new(ErrorCode::Usage, "the page is no number").hint("give one from 1, as in ?page=2")
        })?;
        let pair = asked.site.pair(asked.task())?;
        Ok(Self::of(&pair.slug, asked.site.change(&pair)?, page))
    }

    /// Each file, after the number of lines before it.
    fn files(&self) -> impl Iterator<Item = (usize, &FileDiff)> {
        self.change
            .files
            .iter()
            .scan(0, |next, file| Some((std::mem::replace(next, *next + 1 + file.lines.len()), file)))
    }

    fn pages(&self) -> usize {
        self.files().last().map_or(1, |(start, file)| (start + file.lines.len()) / PAGE_LINES + 1)
    }

    fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        let first = (self.page - 1) * PAGE_LINES;
        let end = self.page * PAGE_LINES;
        let is_on_page =
            move |(_, (start, file)): &(_, (usize, &FileDiff))| *start < end && start + file.lines.len() >= first;
        self.files().enumerate().filter(is_on_page).map(move |(number, (start, file))| {
            let range = first.saturating_sub(start + 1)..(end - start - 1).min(file.lines.len());
            Part { number, file, lines: &file.lines[range], is_continued: start < first }
        })
    }

    pub fn html(&self, site: &Site) -> Markup {
        let change = &self.change;
        let address = |page: usize| format!("/tasks/{}/diff?page={page}", self.task);
        let pager = html! { @if self.pages() > 1 { nav.pager aria-label="Pages of the diff" {
            @if self.page > 1 { a href=(address(self.page - 1)) rel="prev" { "← Previous" } }
            span { "Page " (self.page) " of " (self.pages()) }
            @if self.page < self.pages() { a href=(address(self.page + 1)) rel="next" { "Next →" } }
        } } };
        html! {
            (wording::limit_of(change, &self.task).html())
            details.card open[change.files.len() <= FEW_FILES && self.page == 1] {
                summary { (wording::size_of(change)) " " span.aside { "tree " (abbreviate(change.tree.as_str())) } }
                ul.files { @for (number, (start, file)) in self.files().enumerate() {
                    @let page = start / PAGE_LINES + 1;
                    li {
                        a href={ @if page != self.page { (address(page)) } "#file-" (number) } { (name(file)) }
                        " " (size(file))
                    }
                } }
            }
            (pager)
            @for part in self.parts() { (part.html(site)) }
            (pager)
        }
    }
}

impl Part<'_> {
    fn html(&self, site: &Site) -> Markup {
        let code = site.highlighter.lines(&self.file.path, self.lines);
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

fn size(file: &FileDiff) -> Markup {
    html! {
        span.aside {
            span.good { "+" (file.added) } " " span.bad { "−" (file.removed) }
            @for fact in &file.facts { ", " (fact) }
        }
    }
}

impl Serialize for Excerpt {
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
