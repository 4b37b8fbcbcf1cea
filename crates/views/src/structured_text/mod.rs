//! Text that has a structure but no layout, and its three layouts: `lines` for a terminal, `markdown` and `html`.
//!
//! Each layout escapes the strings, so that no text from a task or an agent can act as markup or as a control sequence.

pub(crate) mod html;
mod lines;
mod markdown;

use std::fmt::Display;

use fabric::Slug;

pub use self::lines::StyledLine;
use crate::Tone;

/// Text for the user, built from headings, paragraphs, labelled facts, hints and tables, that can be laid out for a
/// terminal, as Markdown or as HTML.
#[derive(Debug, Default)]
pub struct StructuredText(Vec<TextBlock>);

/// One element of a [`StructuredText`], such as a heading, a paragraph or a table.
#[derive(Debug)]
enum TextBlock {
    /// The title of the whole text.
    Title(String),
    /// The heading of a section.
    Heading(String),
    /// A heading that names a task. The blocks up to the next heading of either kind are about that task.
    TaskHeading(TaskHeading),
    /// A paragraph of plain text.
    Text(StyledLine),
    /// Markdown that a person or a model wrote.
    Prose(String),
    /// A list of labelled values.
    Facts(Vec<LabeledFact>),
    /// Suggestions of what to do next, each of which may end in a command.
    Hints(Vec<String>),
    Table(TextTable),
}

/// A heading in a [`StructuredText`] that introduces one task, with its name and state.
#[derive(Debug)]
pub(crate) struct TaskHeading {
    pub task: Slug,
    /// Whether the task has a page in the web view to link to. A removed task has none.
    pub has_page: bool,
    pub state: (Tone, String),
    /// The text after the state, such as the row that the task is at.
    pub detail: String,
}

/// A label and its value, shown as one entry of a list in a [`StructuredText`].
#[derive(Debug)]
struct LabeledFact {
    /// The tone of the label.
    tone: Tone,
    label: String,
    text: String,
}

/// A table of plain text cells in a [`StructuredText`].
#[derive(Debug)]
pub(crate) struct TextTable {
    pub columns: Vec<TableColumn>,
    /// The cells of each row, in the order of `columns`. A cell may have several lines.
    pub rows: Vec<Vec<String>>,
}

/// A column of a [`TextTable`]: its heading, and the kind of content that decides how its cells are laid out.
#[derive(Debug, Clone, Copy)]
pub(crate) enum TableColumn {
    /// Short text, aligned left.
    ShortText(&'static str),
    /// Numbers, aligned right.
    Number(&'static str),
    /// Records' ids, which the web view links to the records' pages.
    LinkedId(&'static str),
    /// Long text, which a terminal cuts to the width that the other columns leave.
    LongText(&'static str),
}

impl StructuredText {
    pub(crate) fn title(self, text: impl Display) -> Self {
        self.with(TextBlock::Title(text.to_string()))
    }

    pub(crate) fn heading(self, text: impl Display) -> Self {
        self.with(TextBlock::Heading(text.to_string()))
    }

    pub(crate) fn task_heading(self, task_heading: TaskHeading) -> Self {
        self.with(TextBlock::TaskHeading(task_heading))
    }

    /// Appends a paragraph in one tone.
    pub(crate) fn text(self, tone: Tone, text: impl Display) -> Self {
        self.line(vec![(tone, text.to_string())])
    }

    /// Appends a paragraph whose parts have their own tones.
    pub(crate) fn line(self, line: StyledLine) -> Self {
        self.with(TextBlock::Text(line))
    }

    /// Appends Markdown that a person or a model wrote, unless it is blank.
    pub(crate) fn prose(self, markdown: &str) -> Self {
        if markdown.trim().is_empty() { self } else { self.with(TextBlock::Prose(markdown.trim_end().to_owned())) }
    }

    /// Appends one fact with `label` for each of `texts`. They join the list of facts just before them, if there is
    /// one.
    pub(crate) fn facts(mut self, tone: Tone, label: impl Display, texts: impl IntoIterator<Item: Display>) -> Self {
        for text in texts {
            let fact = LabeledFact { tone, label: label.to_string(), text: text.to_string().trim_end().to_owned() };
            match self.0.last_mut() {
                Some(TextBlock::Facts(facts)) => facts.push(fact),
                _ => self.0.push(TextBlock::Facts(vec![fact])),
            }
        }
        self
    }

    pub(crate) fn hints(self, hints: &[String]) -> Self {
        if hints.is_empty() { self } else { self.with(TextBlock::Hints(hints.to_vec())) }
    }

    pub(crate) fn table(self, table: TextTable) -> Self {
        self.with(TextBlock::Table(table))
    }

    /// Appends `heading` and `content`, or nothing if `content` is empty.
    pub(crate) fn section(self, heading: impl Display, content: Self) -> Self {
        if content.is_empty() { self } else { self.heading(heading).followed_by(content) }
    }

    /// Appends all blocks of `more`.
    pub(crate) fn followed_by(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn with(mut self, block: TextBlock) -> Self {
        self.0.push(block);
        self
    }
}

impl TableColumn {
    fn name(self) -> &'static str {
        let (Self::ShortText(name) | Self::Number(name) | Self::LinkedId(name) | Self::LongText(name)) = self;
        name
    }

    fn is_number(self) -> bool {
        matches!(self, Self::Number(_))
    }
}

/// Splits a hint into its leading words and its `lyx` or `git` command. Either part can be empty.
fn split_hint(hint: &str) -> (&str, &str) {
    let is_command = |at: &usize| hint.get(*at..).is_some_and(|it| it.starts_with("lyx ") || it.starts_with("git "));
    let mut starts = [0].into_iter().chain(hint.match_indices(": ").map(|(at, _)| at + 2));
    hint.split_at(starts.find(is_command).unwrap_or(hint.len()))
}
