//! Laying out a [`StructuredText`] as HTML.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag, TagEnd};
use sys::text::escape_invisible;

use super::{StructuredText, TableColumn, TaskHeading, TextBlock, TextTable, split_hint};

/// The CSS for a [`StructuredText`].
pub(crate) const STYLE: &str = include_str!("style.css");

/// The kind of page that HTML is rendered for, which decides whether it can link to the web view's pages.
#[derive(Clone, Copy, PartialEq, Eq)]
enum HtmlTarget {
    /// A page of the web view, with links to tasks and records.
    WebView,
    /// A file that stands alone, without links.
    StandaloneFile,
}

impl StructuredText {
    /// Returns a complete HTML page, which needs no other file and can fetch none.
    pub fn html_file(&self) -> String {
        let title =
            self.0.iter().find_map(|block| if let TextBlock::Title(title) = block { Some(title) } else { None });
        let head = html! {
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            style { (PreEscaped(STYLE)) }
        };
        document(
            title.map_or("lyx", String::as_str),
            &head,
            &html! { main { (self.markup(HtmlTarget::StandaloneFile)) } },
        )
    }

    /// Returns HTML to put inside a page of the web view.
    pub(crate) fn html(&self) -> Markup {
        self.markup(HtmlTarget::WebView)
    }

    /// Renders the blocks, and wraps those about each task in a card.
    fn markup(&self, target: HtmlTarget) -> Markup {
        let is_heading = |block: &TextBlock| matches!(block, TextBlock::TaskHeading(_) | TextBlock::Heading(_));
        html! {
            @for blocks in self.0.chunk_by(|_, next| !is_heading(next)) {
                @let content = html! { @for block in blocks { (block.html(target)) } };
                @if let [TextBlock::TaskHeading(task_heading), ..] = blocks {
                    article.card #{ "about-" (task_heading.task) } { (content) }
                }
                @else { (content) }
            }
        }
    }
}

impl TextBlock {
    fn html(&self, target: HtmlTarget) -> Markup {
        html! {
            @match self {
                Self::Title(text) => h1 { (text) },
                Self::Heading(text) => h2 { (text) },
                Self::TaskHeading(TaskHeading { task, has_page, state: (tone, state), detail }) => h3 {
                    @if *has_page && target == HtmlTarget::WebView { a href={ "/tasks/" (task) } { (task) } }
                    @else { (task) }
                    " " span.pill.(tone.class()) { (state) } " " span.aside { (detail) }
                },
                Self::Text(line) => p.text { @for (tone, text) in line { span.(tone.class()) { (text) } } },
                Self::Prose(text) => (prose(text)),
                Self::Facts(facts) => dl.facts {
                    @for fact in facts { dt.(fact.tone.class()) { (fact.label) } dd { (fact.text) } }
                },
                Self::Hints(hints) => ul.hints {
                    @for (lead, command) in hints.iter().map(|hint| split_hint(hint)) {
                        li { (lead) @if !command.is_empty() { code { (command) } } }
                    }
                },
                Self::Table(TextTable { columns, rows }) => div.scrolls tabindex="0" { table {
                    thead { tr { @for column in columns { th.figure[column.is_number()] { (column.name()) } } } }
                    tbody { @for row in rows {
                        tr {
                            @for (cell, column) in row.iter().zip(columns) {
                                (column.cell(cell, target))
                            }
                        }
                    } }
                } },
            }
        }
    }
}

impl TableColumn {
    fn cell(self, text: &str, target: HtmlTarget) -> Markup {
        html! {
            @match self {
                Self::Number(_) => td.figure { (text) },
                Self::LinkedId(_) if target == HtmlTarget::WebView => td.words {
                    a href={ "/records/" (text.trim()) } { (text) }
                },
                Self::ShortText(_) | Self::LinkedId(_) => td.words { (text) },
                Self::LongText(_) => td { (text) },
            }
        }
    }
}

/// Returns a complete HTML document. Characters that could reorder or hide text are replaced by visible ones.
pub(crate) fn document(title: &str, head: &Markup, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                (head)
            }
            body { (body) }
        }
    };
    escape_invisible(&page.0) + "\n"
}

/// Renders Markdown that a model may have written. Any HTML, links and images in it are shown as their source text, and
/// nothing is dropped.
pub(crate) fn prose(markdown: &str) -> Markup {
    // No text has this character after `escape_invisible`. Put behind each `]`, it stops links and link definitions
    // from being parsed.
    const WEDGE: &str = "\u{1}";
    let wedged = escape_invisible(markdown).replace(']', &format!("]{WEDGE}"));
    let code = || Event::Start(Tag::CodeBlock(CodeBlockKind::Indented));
    let heading = || Tag::Heading { level: HeadingLevel::H4, id: None, classes: Vec::new(), attrs: Vec::new() };
    let events = Parser::new(&wedged).flat_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => vec![Event::Text(text)],
        Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) if !info.chars().all(char::is_alphanumeric) => {
            vec![code(), Event::Text(info), Event::SoftBreak]
        }
        Event::Start(Tag::HtmlBlock | Tag::CodeBlock(_)) => vec![code()],
        Event::End(TagEnd::HtmlBlock) => vec![Event::End(TagEnd::CodeBlock)],
        Event::Start(Tag::Link { .. }) | Event::End(TagEnd::Link) => Vec::new(),
        Event::Start(Tag::Heading { .. }) => vec![Event::Start(heading())],
        Event::End(TagEnd::Heading(_)) => vec![Event::End(heading().to_end())],
        other => vec![other],
    });
    let mut text = String::new();
    pulldown_cmark::html::push_html(&mut text, events);
    html! { div.prose { (PreEscaped(text.replace(WEDGE, ""))) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_formatted_and_can_neither_run_nor_fetch_nor_lead_anywhere_nor_hide_a_word() {
        let text = "# A\n**b** <i onclick=x> [c](javascript:d 't') ![e](//f/g) <ftp://l>\n\n[m]: n\n\n<script>h</script>\n\n```><j>\nk\n```";
        let expected = "<div class=\"prose\"><h4>A</h4>\n\
            <p><strong>b</strong> &lt;i onclick=x&gt; [c](javascript:d 't') ![e](//f/g) ftp://l</p>\n<p>[m]: n</p>\n\
            <pre><code>&lt;script&gt;h&lt;/script&gt;\n</code></pre>\n<pre><code>&gt;&lt;j&gt;\nk\n</code></pre>\n</div>";
        assert_eq!(prose(text).0, expected);
    }
}
