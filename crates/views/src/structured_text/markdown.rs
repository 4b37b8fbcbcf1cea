//! Laying out a [`StructuredText`] as Markdown, for an issue, a chat or a mail.

use sys::text::{escape_invisible, escape_markdown, one_line};

use super::{LabeledFact, StructuredText, TableColumn, TaskHeading, TextBlock, TextTable, split_hint};

impl StructuredText {
    /// Returns the text as Markdown, with all of its strings escaped.
    pub fn markdown(&self) -> String {
        escape_invisible(&self.0.iter().map(|block| block.markdown() + "\n").collect::<Vec<_>>().join("\n"))
    }
}

impl TextBlock {
    fn markdown(&self) -> String {
        let lines = |lines: &mut dyn Iterator<Item = String>| lines.collect::<Vec<_>>().join("\n");
        match self {
            Self::Title(text) => format!("# {}", inline(text)),
            Self::Heading(text) => format!("## {}", inline(text)),
            Self::TaskHeading(TaskHeading { task, state: (_, state), detail, .. }) => {
                format!("### {}", inline(&format!("{task}: {state} {detail}")))
            }
            Self::Text(line) => inline(&line.iter().map(|(_, text)| text.as_str()).collect::<String>()),
            Self::Prose(text) => {
                lines(&mut text.lines().map(|line| format!("> {}", inline(line)).trim_end().to_owned()))
            }
            Self::Facts(facts) => lines(&mut facts.iter().map(LabeledFact::markdown)),
            Self::Hints(hints) => lines(&mut hints.iter().map(|hint| {
                let (lead, command) = split_hint(hint);
                format!("- {}", [inline(lead), code(command)].join(" ").trim())
            })),
            Self::Table(TextTable { columns, rows }) => {
                let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
                let rule = |column: &TableColumn| if column.is_number() { "--:" } else { "---" }.to_owned();
                let head =
                    [columns.iter().map(|it| it.name().to_owned()).collect(), columns.iter().map(rule).collect()];
                let rows = rows.iter().map(|row| row.iter().map(|cell| inline(cell)).collect());
                lines(&mut head.into_iter().chain(rows).map(line))
            }
        }
    }
}

impl LabeledFact {
    fn markdown(&self) -> String {
        let text: Vec<String> = self.text.lines().map(inline).filter(|line| !line.is_empty()).collect();
        format!("- **{}:** {}", inline(&self.label), text.join("\\\n  "))
    }
}

/// Returns `text` on one line, escaped so that none of it is read as Markdown.
fn inline(text: &str) -> String {
    escape_markdown(&one_line(&escape_invisible(text)))
}

/// Returns `text` as a code span, with more backticks around it than it has in a row. Empty text stays empty.
fn code(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let text = one_line(text);
    let fence = "`".repeat(longest + 1);
    let space = if longest > 0 { " " } else { "" };
    if text.is_empty() { text } else { format!("{fence}{space}{text}{space}{fence}") }
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;
    use crate::Tone;

    #[test]
    fn no_text_becomes_markup() {
        let hostile =
            "<img src=x> [a](b) ![c](d) *e* `f` &amp; ~~g~~ | $h$\n# i\n===\n- j\n1. k\n\n    l\n```\n> m\n---\n[n]: o";
        let output =
            StructuredText::default().prose(hostile).facts(Tone::Plain, "why", [hostile]).text(Tone::Plain, hostile);
        let markdown = output.hints(&[format!("then: lyx {hostile}")]).markdown();
        let mut tags = Vec::new();
        let mut text = String::new();
        for event in Parser::new_ext(&markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
            match event {
                Event::Text(piece) | Event::Code(piece) => text += &piece,
                Event::SoftBreak | Event::HardBreak | Event::End(_) | Event::Start(Tag::Paragraph | Tag::Item) => {
                    text += " "
                }
                other => tags.push(other),
            }
        }
        assert_eq!(tags, [Tag::BlockQuote(None), Tag::List(None), Tag::Strong, Tag::List(None)].map(Event::Start));
        assert_eq!(one_line(&text).matches(&one_line(hostile)).count(), 4, "{text}");
    }
}
