//! A sheet for a terminal.

use sys::text::escape_invisible;
use textwrap::core::display_width;

use super::{Block, Column, Fact, Sheet, Table, Topic, split_hint};
use crate::Tone;

pub type Line = Vec<(Tone, String)>;

impl Sheet {
    /// Prose is broken to fit `width`. Commands and long words stay whole, so that they can be copied.
    pub fn lines(&self, width: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        let mut indent = 0;
        let mut follows_heading = true;
        for block in &self.0 {
            let is_apart = matches!(block, Block::Heading(_) | Block::Topic(_) | Block::Table(_));
            lines.extend((is_apart && !follows_heading).then(Line::new));
            indent = if is_apart { 0 } else { indent };
            let margin = [(Tone::Plain, " ".repeat(indent))];
            let own = block.lines(width.saturating_sub(indent)).into_iter();
            lines.extend(own.map(|line| if line.is_empty() { line } else { [&margin[..], &line].concat() }));
            indent = if matches!(block, Block::Topic(_)) { 2 } else { indent };
            follows_heading = matches!(block, Block::Heading(_));
        }
        lines
    }
}

impl Block {
    fn lines(&self, width: usize) -> Vec<Line> {
        match self {
            Self::Title(text) => flow(&[(Tone::Strong, text.clone())], width),
            Self::Heading(text) => {
                let rule = "─".repeat(width.min(100).saturating_sub(display_width(text) + 1));
                vec![vec![(Tone::Strong, shown(text)), (Tone::Dim, format!(" {rule}"))]]
            }
            Self::Topic(Topic { task, state, detail, .. }) => {
                flow(&[(Tone::Strong, format!("{task}  ")), state.clone(), (Tone::Plain, format!(" {detail}"))], width)
            }
            Self::Text(line) => flow(line, width),
            Self::Prose(text) => flow(&[(Tone::Plain, text.clone())], width),
            Self::Facts(facts) => {
                let label_width = facts.iter().map(|fact| display_width(&fact.label) + 2).max().unwrap_or(0);
                facts.iter().flat_map(|fact| fact.lines(label_width, width)).collect()
            }
            Self::Hints(hints) => hints.iter().flat_map(|hint| hint_lines(hint, width)).collect(),
            Self::Table(table) => table.lines(width),
        }
    }
}

/// A command that does not fit after its words has a line of its own.
fn hint_lines(hint: &str, width: usize) -> Vec<Line> {
    let (lead, command) = split_hint(hint);
    let label = "hint:";
    let command = (Tone::Strong, shown(command).replace('\n', "␊"));
    let mut lines = Fact { tone: Tone::Dim, label: label.into(), text: lead.into() }.lines(label.len() + 1, width);
    let fits =
        |line: &&mut Line| line.iter().chain([&command]).map(|(_, it)| display_width(it)).sum::<usize>() <= width;
    match lines.last_mut().filter(|line| lead.is_empty() || command.1.is_empty() || fits(line)) {
        Some(line) => line.push(command),
        None => lines.push(vec![(Tone::Plain, " ".repeat(label.len() + 1)), command]),
    }
    lines.iter_mut().filter_map(|line| line.last_mut()).for_each(|(_, text)| text.truncate(text.trim_end().len()));
    lines
}

impl Fact {
    fn lines(&self, label_width: usize, width: usize) -> Vec<Line> {
        let labels = [self.label.as_str()].into_iter().chain(std::iter::repeat(""));
        let lines = flow(&[(Tone::Plain, self.text.clone())], width.saturating_sub(label_width));
        let labelled = |(label, line)| [vec![(self.tone, format!("{:label_width$}", shown(label)))], line].concat();
        labels.zip(lines).map(labelled).collect()
    }
}

impl Table {
    fn lines(&self, room: usize) -> Vec<Line> {
        let heading: Vec<String> = self.columns.iter().map(|column| column.name().to_uppercase()).collect();
        let rows = self.rows.iter().flat_map(|row| {
            let height = row.iter().map(|cell| cell.lines().count()).max().unwrap_or(1);
            (0..height).map(|level| row.iter().map(|cell| shown(cell.lines().nth(level).unwrap_or_default())).collect())
        });
        let rows: Vec<Vec<String>> = [heading].into_iter().chain(rows).collect();
        let width = |index: usize| rows.iter().filter_map(|row| row.get(index)).map(|it| display_width(it)).max();
        let mut widths: Vec<usize> = (0..self.columns.len()).filter_map(width).collect();
        let excess = (widths.iter().sum::<usize>() + 2 * widths.len()).saturating_sub(room + 2);
        let prose = self.columns.iter().position(|column| matches!(column, Column::Prose(_)));
        prose.into_iter().for_each(|place| widths[place] -= excess.min(widths[place].saturating_sub(20)));
        let cell = |((text, column), width): ((&String, &Column), &usize)| {
            let text =
                if display_width(text) > *width { console::truncate_str(text, *width, "…") } else { text.into() };
            let padding = " ".repeat(width.saturating_sub(display_width(&text)));
            if column.is_figures() { padding + &text } else { format!("{text}{padding}") }
        };
        let line = |(row, tone): (&Vec<String>, Tone)| {
            let cells: Vec<String> = row.iter().zip(&self.columns).zip(&widths).map(cell).collect();
            vec![(tone, cells.join("  ").trim_end().to_owned())]
        };
        rows.iter().zip([Tone::Dim].into_iter().chain(std::iter::repeat(Tone::Plain))).map(line).collect()
    }
}

fn shown(text: &str) -> String {
    escape_invisible(text).replace('\t', "    ")
}

/// Breaks between words, and at the text's own line ends.
fn flow(pieces: &[(Tone, String)], width: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut line = Line::new();
    let mut used = 0;
    for (tone, text) in pieces {
        for (index, paragraph) in shown(text).split('\n').enumerate() {
            let words = paragraph.split_inclusive(' ').chain(paragraph.is_empty().then_some(""));
            for (place, word) in words.enumerate() {
                let overflows =
                    used > 0 && !word.trim().is_empty() && used + display_width(word.trim_end()) > width.max(20);
                if overflows || (index > 0 && place == 0) {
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
        let sheet = Sheet::default()
            .facts(Tone::Plain, "why", ["日本語 の 文章 and some more words\n\n\x1b[2J"])
            .hints(&["then: lyx run --task a-task-with-a-long-name".to_owned()]);
        let lines = sheet.lines(26).into_iter().map(|line| line.into_iter().map(|(_, text)| text).collect::<String>());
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
