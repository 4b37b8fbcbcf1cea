//! The parts that the Markdown formats share: front matter and headings.

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};

use crate::fault::hidden_cause;
use crate::yaml::Document;
use crate::{Fault, Faults};

/// A file cut into its front matter and the rest.
pub(crate) struct Page {
    /// The YAML, after as many blank lines as keep its line numbers those of the file.
    front_matter: Option<String>,
    pub body: String,
    /// The line of the file on which `body` starts.
    pub body_line: usize,
}

pub(crate) struct Heading {
    pub level: HeadingLevel,
    pub text: String,
    /// Byte offsets of the heading's own text, markers included.
    pub span: std::ops::Range<usize>,
}

impl Page {
    pub fn split(file: &str, text: &str) -> Result<Self, Faults> {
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
            return Err(Fault::at(file, start + 1, "the front matter never ends; close it with a line `---`").into());
        }
        let front_matter = Some(format!("{}{}\n", "\n".repeat(start + 1), yaml.join("\n")));
        Ok(Self { front_matter, body: body_from(end + 1), body_line: end + 2 })
    }

    /// The front matter, which reads as empty if there is none.
    pub fn yaml(&self, file: &str) -> Result<Document, Faults> {
        Document::parse(file, self.yaml_in_place())
    }

    /// The front matter, on the lines that it has in the file.
    pub fn yaml_in_place(&self) -> &str {
        self.front_matter.as_deref().unwrap_or_default()
    }

    /// The front matter as it was written.
    pub fn yaml_text(&self) -> &str {
        self.yaml_in_place().trim_start_matches('\n')
    }

    /// The front matter of a format that needs one; `example` is a right line of it.
    pub fn required_yaml(&self, file: &str, example: &str) -> Result<Document, Faults> {
        if self.front_matter.is_none() {
            let message = format!("the file must start with front matter: a line `---`, `{example}`, a line `---`");
            return Err(Fault::at(file, self.body_line, message).into());
        }
        self.yaml(file)
    }

    /// The `# Title` that opens the body, and the text after it.
    pub fn title_and_prose(&self, file: &str) -> Result<(String, String), Faults> {
        let opening = headings(&self.body).next().filter(|heading| {
            let before = self.body.get(..heading.span.start).unwrap_or_default();
            let is_bare = self.body.get(heading.span.clone()).is_some_and(|source| source.trim() == "#");
            heading.level == HeadingLevel::H1 && !is_bare && before.trim().is_empty()
        });
        let Some(Heading { span, .. }) = opening else {
            let cause = hidden_cause(self.body.trim_start().lines().next().unwrap_or_default());
            return Err(Fault::at(
                file,
                self.body_line,
                format!("the text must start with a heading `# Title`{cause}"),
            )
            .into());
        };
        // Taken from the source, since `__init__` and `Vec<T>` in a commit's subject are not markup.
        let line = self.body.get(span.clone()).and_then(|heading| heading.lines().next()).unwrap_or_default().trim();
        let title = line.strip_prefix('#').unwrap_or(line).trim();
        Ok((title.to_owned(), self.body.get(span.end..).unwrap_or_default().trim().to_owned()))
    }
}

/// The headings of a text, leaving out what only looks like one inside a code block.
pub(crate) fn headings(text: &str) -> impl Iterator<Item = Heading> {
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
        Some(Heading { level, text: words.collect::<String>().trim().to_owned(), span })
    })
}

/// An item of a list, or a paragraph.
#[derive(Default)]
pub(crate) struct Point {
    /// The heading above it, or the paragraph that ends in a colon before its list.
    pub lead: String,
    /// With the items inside it.
    pub whole: String,
    /// Without them.
    pub own: String,
    pub notes: Vec<String>,
}

/// Those at the top of a text, as they are written.
pub(crate) fn points(text: &str) -> Vec<Point> {
    let source = |span: std::ops::Range<usize>| text.get(span).unwrap_or_default().trim();
    let unmarked = |item: &str| item.split_once(char::is_whitespace).map_or("", |(_, rest)| rest.trim()).to_owned();
    let mut points = Vec::<Point>::new();
    let mut heading = "";
    let mut lead = None;
    let mut depth = 0;
    let mut start = 0;
    let mut events = Parser::new(text).into_offset_iter().peekable();
    while let Some((event, span)) = events.next() {
        let written = source(span.clone());
        let point = |text: String| Point {
            lead: lead.unwrap_or(heading).to_owned(),
            own: text.clone(),
            whole: text,
            ..Point::default()
        };
        match (&event, depth, points.last_mut()) {
            (Event::Start(Tag::Heading { .. }), 0, _) => heading = written,
            (Event::Start(Tag::Paragraph), 0, _) => {
                let _ = events.by_ref().find(|(event, _)| *event == Event::End(TagEnd::Paragraph));
                let leads = written.trim_end_matches('*').ends_with(':')
                    && matches!(events.peek(), Some((Event::Start(Tag::List(_)), _)));
                points.extend((!leads).then(|| point(written.to_owned())));
                lead = leads.then_some(written);
            }
            (Event::Start(Tag::Item), 1, _) => {
                points.push(point(unmarked(written)));
                start = span.start;
            }
            (Event::Start(Tag::Item), 2, Some(last)) => {
                last.own = if last.notes.is_empty() { unmarked(source(start..span.start)) } else { last.own.clone() };
                last.notes.push(unmarked(written));
            }
            (Event::Start(Tag::List(_)), ..) => depth += 1,
            (Event::End(TagEnd::List(_)), ..) => {
                lead = lead.filter(|_| depth > 1);
                depth -= 1;
            }
            _ => {}
        }
    }
    points
}
