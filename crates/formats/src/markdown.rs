//! The parsing that the Markdown formats share: front matter, headings, and the items of a text.

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};

use crate::fault::no_break_space_hint;
use crate::yaml::YamlDocument;
use crate::{FileFault, FileFaults};

/// A Markdown file, split into its YAML front matter and its body.
pub(crate) struct MarkdownPage {
    /// The YAML, if the file has any. Blank lines stand before it, so that its line numbers are those of the file.
    front_matter: Option<String>,
    pub body: String,
    /// The line of the file on which `body` starts.
    pub body_line: usize,
}

/// A heading in a Markdown text, with its level and its position.
pub(crate) struct MarkdownHeading {
    pub level: HeadingLevel,
    /// The heading's words, without markup.
    pub text: String,
    /// The byte range of the heading in the text, markers included.
    pub span: std::ops::Range<usize>,
}

impl MarkdownPage {
    /// Splits `text` after its front matter, if it has any. Fails if the front matter never ends.
    pub fn split(file: &str, text: &str) -> Result<Self, FileFaults> {
        let lines: Vec<&str> = text.lines().collect();
        let start = lines.iter().take_while(|line| line.trim().is_empty()).count();
        let body_from = |line: usize| lines.get(line..).unwrap_or_default().join("\n");
        if lines.get(start).is_none_or(|line| line.trim() != "---") {
            return Ok(Self { front_matter: None, body: body_from(start), body_line: start + 1 });
        }
        let yaml: Vec<&str> =
            lines.iter().skip(start + 1).copied().take_while(|line| line.trim_end() != "---").collect();
        let end = start + 1 + yaml.len();
        if end == lines.len() {
            return Err(
                FileFault::at(file, start + 1, "the front matter never ends; close it with a line `---`").into()
            );
        }
        let front_matter = Some(format!("{}{}\n", "\n".repeat(start + 1), yaml.join("\n")));
        Ok(Self { front_matter, body: body_from(end + 1), body_line: end + 2 })
    }

    /// Parses the front matter, which reads as empty if there is none.
    pub fn yaml(&self, file: &str) -> Result<YamlDocument, FileFaults> {
        YamlDocument::parse(file, self.yaml_in_place())
    }

    /// Returns the text of the front matter, on the lines that it has in the file.
    pub fn yaml_in_place(&self) -> &str {
        self.front_matter.as_deref().unwrap_or_default()
    }

    /// Returns the text of the front matter, without leading blank lines.
    pub fn yaml_text(&self) -> &str {
        self.yaml_in_place().trim_start_matches('\n')
    }

    /// Parses the front matter of a format that needs one. If it is missing, the fault shows `example` as a valid line.
    pub fn required_yaml(&self, file: &str, example: &str) -> Result<YamlDocument, FileFaults> {
        if self.front_matter.is_none() {
            let message = format!("the file must start with front matter: a line `---`, `{example}`, a line `---`");
            return Err(FileFault::at(file, self.body_line, message).into());
        }
        self.yaml(file)
    }

    /// Returns the `# Title` that opens the body, and the text after it. Fails if the body opens with anything else.
    pub fn title_and_prose(&self, file: &str) -> Result<(String, String), FileFaults> {
        let opening = headings(&self.body).next().filter(|heading| {
            let before = self.body.get(..heading.span.start).unwrap_or_default();
            let is_bare = self.body.get(heading.span.clone()).is_some_and(|source| source.trim() == "#");
            heading.level == HeadingLevel::H1 && !is_bare && before.trim().is_empty()
        });
        let Some(MarkdownHeading { span, .. }) = opening else {
            let cause = no_break_space_hint(self.body.trim_start().lines().next().unwrap_or_default());
            return Err(FileFault::at(
                file,
                self.body_line,
                format!("the text must start with a heading `# Title`{cause}"),
            )
            .into());
        };
        // The title is taken as it is typed, since `__init__` and `Vec<T>` in a commit's subject are not markup.
        let line = self.body.get(span.clone()).and_then(|heading| heading.lines().next()).unwrap_or_default().trim();
        let title = line.strip_prefix('#').unwrap_or(line).trim();
        Ok((title.to_owned(), self.body.get(span.end..).unwrap_or_default().trim().to_owned()))
    }
}

/// Returns the headings of `text`, leaving out what only looks like one inside a code block.
pub(crate) fn headings(text: &str) -> impl Iterator<Item = MarkdownHeading> {
    let mut events = Parser::new(text).into_offset_iter();
    std::iter::from_fn(move || {
        let (level, span) = events.find_map(|(event, span)| match event {
            Event::Start(Tag::Heading { level, .. }) => Some((level, span)),
            _ => None,
        })?;
        let inside = events.by_ref().take_while(|(event, _)| !matches!(event, Event::End(TagEnd::Heading(_))));
        let words = inside.filter_map(|(event, _)| match event {
            Event::Text(words) | Event::Code(words) => Some(words.into_string()),
            _ => None,
        });
        Some(MarkdownHeading { level, text: words.collect::<String>().trim().to_owned(), span })
    })
}

/// A paragraph, or an item of an outermost list, in a Markdown text. Decisions and assumptions are read as one such
/// item each.
#[derive(Default)]
pub(crate) struct ProseItem {
    /// The paragraph that ends in a colon and introduces the item's list, or else the heading above the item.
    pub introduction: String,
    /// The item's text, with the items nested in it.
    pub full_text: String,
    /// The item's text up to the first item nested in it.
    pub own_text: String,
    /// The texts of the items that are nested directly in this one.
    pub nested_items: Vec<String>,
}

/// Returns the paragraphs and the outermost list items of `text`, with their markup as it is written. A paragraph that
/// only introduces a list is left out.
pub(crate) fn prose_items(text: &str) -> Vec<ProseItem> {
    let source = |span: std::ops::Range<usize>| text.get(span).unwrap_or_default().trim();
    let unmarked = |item: &str| item.split_once(char::is_whitespace).map_or("", |(_, rest)| rest.trim()).to_owned();
    let mut items = Vec::<ProseItem>::new();
    let mut heading = "";
    let mut introduction = None;
    let mut depth = 0;
    let mut start = 0;
    let mut events = Parser::new(text).into_offset_iter().peekable();
    while let Some((event, span)) = events.next() {
        let written = source(span.clone());
        let new_item = |text: String| ProseItem {
            introduction: introduction.unwrap_or(heading).to_owned(),
            own_text: text.clone(),
            full_text: text,
            ..ProseItem::default()
        };
        match (&event, depth, items.last_mut()) {
            (Event::Start(Tag::Heading { .. }), 0, _) => heading = written,
            (Event::Start(Tag::Paragraph), 0, _) => {
                let _ = events.by_ref().find(|(event, _)| *event == Event::End(TagEnd::Paragraph));
                let introduces_a_list = written.trim_end_matches('*').ends_with(':')
                    && matches!(events.peek(), Some((Event::Start(Tag::List(_)), _)));
                items.extend((!introduces_a_list).then(|| new_item(written.to_owned())));
                introduction = introduces_a_list.then_some(written);
            }
            (Event::Start(Tag::Item), 1, _) => {
                items.push(new_item(unmarked(written)));
                start = span.start;
            }
            (Event::Start(Tag::Item), 2, Some(last)) => {
                last.own_text = if last.nested_items.is_empty() {
                    unmarked(source(start..span.start))
                } else {
                    last.own_text.clone()
                };
                last.nested_items.push(unmarked(written));
            }
            (Event::Start(Tag::List(_)), ..) => depth += 1,
            (Event::End(TagEnd::List(_)), ..) => {
                introduction = introduction.filter(|_| depth > 1);
                depth -= 1;
            }
            _ => {}
        }
    }
    items
}
