//! Laying out a [`StructuredText`] as lines for a terminal.

use sys::text::escape_invisible;
use textwrap::core::display_width;

use super::{LabeledFact, StructuredText, TableColumn, TaskHeading, TextBlock, TextTable, split_hint};
use crate::Tone;

/// A line of text, as a list of pieces that each have their own [`Tone`].
pub type StyledLine = Vec<(Tone, String)>;

impl StructuredText {
    /// Returns the text as lines, wrapped to `width` columns. Commands and long words are never broken, so that they
    /// can be copied.
    pub fn lines(&self, width: usize) -> Vec<StyledLine> {
        let mut lines = Vec::new();
        let mut indent = 0;
        let mut follows_heading = true;
        for block in &self.0 {
            let is_apart = matches!(block, TextBlock::Heading(_) | TextBlock::TaskHeading(_) | TextBlock::Table(_));
            lines.extend((is_apart && !follows_heading).then(StyledLine::new));
            indent = if is_apart { 0 } else { indent };
            let margin = [(Tone::Plain, " ".repeat(indent))];
            let own = block.lines(width.saturating_sub(indent)).into_iter();
            lines.extend(own.map(|line| if line.is_empty() { line } else { [&margin[..], &line].concat() }));
            indent = if matches!(block, TextBlock::TaskHeading(_)) { 2 } else { indent };
            follows_heading = matches!(block, TextBlock::Heading(_));
        }
        lines
    }
}

impl TextBlock {
    fn lines(&self, width: usize) -> Vec<StyledLine> {
        match self {
            Self::Title(text) => wrap(&[(Tone::Strong, text.clone())], width),
            Self::Heading(text) => {
                let rule = "─".repeat(width.min(100).saturating_sub(display_width(text) + 1));
                vec![vec![(Tone::Strong, printable(text)), (Tone::Dim, format!(" {rule}"))]]
            }
            Self::TaskHeading(TaskHeading { task, state, detail, .. }) => {
                wrap(&[(Tone::Strong, format!("{task}  ")), state.clone(), (Tone::Plain, format!(" {detail}"))], width)
            }
            Self::Text(line) => wrap(line, width),
            Self::Prose(text) => wrap(&[(Tone::Plain, text.clone())], width),
            Self::Facts(facts) => {
                let label_width = facts.iter().map(|fact| display_width(&fact.label) + 2).max().unwrap_or(0);
                facts.iter().flat_map(|fact| fact.lines(label_width, width)).collect()
            }
            Self::Hints(hints) => hints.iter().flat_map(|hint| hint_lines(hint, width)).collect(),
            Self::Table(table) => table.lines(width),
        }
    }
}

/// Lays out one hint. A command that does not fit after the leading words gets a line of its own.
fn hint_lines(hint: &str, width: usize) -> Vec<StyledLine> {
    let (lead, command) = split_hint(hint);
    let label = "hint:";
    let command = (Tone::Strong, printable(command).replace('\n', "␊"));
    let mut lines =
        LabeledFact { tone: Tone::Dim, label: label.into(), text: lead.into() }.lines(label.len() + 1, width);
    let fits =
        |line: &&mut StyledLine| line.iter().chain([&command]).map(|(_, it)| display_width(it)).sum::<usize>() <= width;
    match lines.last_mut().filter(|line| lead.is_empty() || command.1.is_empty() || fits(line)) {
        Some(line) => line.push(command),
        None => lines.push(vec![(Tone::Plain, " ".repeat(label.len() + 1)), command]),
    }
    lines.iter_mut().filter_map(|line| line.last_mut()).for_each(|(_, text)| text.truncate(text.trim_end().len()));
    lines
}

impl LabeledFact {
    fn lines(&self, label_width: usize, width: usize) -> Vec<StyledLine> {
        let labels = [self.label.as_str()].into_iter().chain(std::iter::repeat(""));
        let lines = wrap(&[(Tone::Plain, self.text.clone())], width.saturating_sub(label_width));
        let labelled = |(label, line)| [vec![(self.tone, format!("{:label_width$}", printable(label)))], line].concat();
        labels.zip(lines).map(labelled).collect()
    }
}

impl TextTable {
    fn lines(&self, max_width: usize) -> Vec<StyledLine> {
        let heading: Vec<String> = self.columns.iter().map(|column| column.name().to_uppercase()).collect();
        let rows = self.rows.iter().flat_map(|row| {
            let height = row.iter().map(|cell| cell.lines().count()).max().unwrap_or(1);
            (0..height)
                .map(|level| row.iter().map(|cell| printable(cell.lines().nth(level).unwrap_or_default())).collect())
        });
        let rows: Vec<Vec<String>> = [heading].into_iter().chain(rows).collect();
        let width = |index: usize| rows.iter().filter_map(|row| row.get(index)).map(|it| display_width(it)).max();
        let mut widths: Vec<usize> = (0..self.columns.len()).filter_map(width).collect();
        let excess = (widths.iter().sum::<usize>() + 2 * widths.len()).saturating_sub(max_width + 2);
        let long_column = self.columns.iter().position(|column| matches!(column, TableColumn::LongText(_)));
        long_column.into_iter().for_each(|index| widths[index] -= excess.min(widths[index].saturating_sub(20)));
        let cell = |((text, column), width): ((&String, &TableColumn), &usize)| {
            let text =
                if display_width(text) > *width { console::truncate_str(text, *width, "…") } else { text.into() };
            let padding = " ".repeat(width.saturating_sub(display_width(&text)));
            if column.is_number() { padding + &text } else { format!("{text}{padding}") }
        };
        let line = |(row, tone): (&Vec<String>, Tone)| {
            let cells: Vec<String> = row.iter().zip(&self.columns).zip(&widths).map(cell).collect();
            vec![(tone, cells.join("  ").trim_end().to_owned())]
        };
        rows.iter().zip([Tone::Dim].into_iter().chain(std::iter::repeat(Tone::Plain))).map(line).collect()
    }
}

/// Returns `text` with invisible characters made visible, and tabs replaced by spaces.
fn printable(text: &str) -> String {
    escape_invisible(text).replace('\t', "    ")
}

/// Wraps `pieces` to `width` columns. It breaks between words, and at the text's own line ends.
fn wrap(pieces: &[(Tone, String)], width: usize) -> Vec<StyledLine> {
    let mut lines = Vec::new();
    let mut line = StyledLine::new();
    let mut used = 0;
    for (tone, text) in pieces {
        for (index, paragraph) in printable(text).split('\n').enumerate() {
            let words = paragraph.split_inclusive(' ').chain(paragraph.is_empty().then_some(""));
            for (word_index, word) in words.enumerate() {
                let overflows =
                    used > 0 && !word.trim().is_empty() && used + display_width(word.trim_end()) > width.max(20);
                if overflows || (index > 0 && word_index == 0) {
                    line.last_mut().into_iter().for_each(|(_, text)| text.truncate(text.trim_end().len()));
                    lines.push(std::mem::take(&mut line));
                    used = 0;
                }
                used += display_width(word);
                match line.last_mut().filter(|(last, _)| last == tone) {
                    Some((_, text)) => *text += word,
                    None => line.push((*tone, word.to_owned())),
                }
            }
        }
    }
    lines.push(line);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_broken_under_its_label_and_commands_are_not() {
        let output = StructuredText::default()
            .facts(Tone::Plain, "why", ["日本語 の 文章 and some more words\n\n\x1b[2J"])
            .hints(&["then: lyx run --task a-task-with-a-long-name".to_owned()]);
        let lines = output.lines(26).into_iter().map(|line| line.into_iter().map(|(_, text)| text).collect::<String>());
        assert_eq!(
            Vec::from_iter(lines),
            [
                "why  日本語 の 文章 and",
                "     some more words",
                "     ",
                "     ␛[2J",
                "hint: then:",
                "      lyx run --task a-task-with-a-long-name"
            ]
        );
    }
}
