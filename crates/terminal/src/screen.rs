//! Text for people. All of it passes through [`printable`], so that nothing that a model or a test wrote can send
//! control codes to the terminal.

use std::fmt::{self, Display};

use console::Style;
use sys::Error;
pub use sys::text::duration;
use sys::text::escape_invisible;
use views::StructuredText;
pub use views::Tone;

/// Styled text to be printed on a terminal, built up line by line. The default value is empty, and is for stdout.
#[derive(Default)]
pub struct ScreenText {
    text: String,
    /// Whether stderr, and not stdout, decides if the text is coloured.
    is_for_stderr: bool,
}

impl ScreenText {
    /// Returns an empty text that is to be printed on stderr.
    pub fn for_stderr() -> Self {
        Self { is_for_stderr: true, ..Self::default() }
    }

    /// Adds `text` to the current line, in the style of `tone`.
    pub fn put(mut self, tone: Tone, text: impl Display) -> Self {
        let style = if self.is_for_stderr { Style::new().for_stderr() } else { Style::new() };
        let style = match tone {
            Tone::Plain => style,
            Tone::Strong => style.bold(),
            Tone::Dim => style.dim(),
            Tone::Active => style.cyan().bold(),
            Tone::Good => style.green().bold(),
            Tone::Warning => style.yellow().bold(),
            Tone::Bad => style.red().bold(),
        };
        self.text += &style.apply_to(printable(&text.to_string())).to_string();
        self
    }

    /// Adds `text` to the current line, and ends the line.
    pub fn line(self, text: impl Display) -> Self {
        self.put(Tone::Plain, format_args!("{text}\n"))
    }

    /// Adds an indented line with a dim `label` and its `value`.
    pub fn field(self, label: &str, value: impl Display) -> Self {
        self.put(Tone::Dim, format_args!("  {label:<9}")).line(indented(&value.to_string(), 11))
    }

    /// Adds a bulleted line for each of `items`.
    pub fn items<T: Display>(self, items: impl IntoIterator<Item = T>) -> Self {
        items.into_iter().fold(self, |screen, item| screen.line(format_args!("  - {}", indented(&item.to_string(), 4))))
    }

    /// Adds a line that begins with `hint:` for each of `hints`.
    pub fn hints(self, hints: &[String]) -> Self {
        hints.iter().fold(self, |screen, hint| screen.put(Tone::Strong, "hint: ").line(hint))
    }

    /// Adds the patch `text`, in colour. An escape sequence in it is part of the change, so it is shown and not
    /// dropped.
    pub fn patch(self, text: &str) -> Self {
        text.lines().fold(self, |screen, line| {
            let tone = match line.bytes().next() {
                Some(b'+') => Tone::Good,
                Some(b'-') => Tone::Bad,
                Some(b'@' | b'd') => Tone::Strong,
                _ => Tone::Plain,
            };
            screen.put(tone, escape_invisible(line)).line("")
        })
    }

    /// Adds `rows` under `heading`, in columns as wide as their content.
    pub fn table<const N: usize>(self, heading: [&str; N], rows: &[[String; N]]) -> Self {
        let heading = heading.map(String::from);
        let width =
            |column: usize| rows.iter().chain([&heading]).map(|row| console::measure_text_width(&row[column])).max();
        let line = |row: &[String; N]| {
            let cell = |(column, text): (usize, &String)| {
                console::pad_str(text, width(column).unwrap_or(0), console::Alignment::Left, None).into_owned()
            };
            row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        rows.iter().fold(self.put(Tone::Dim, line(&heading)).line(""), |screen, row| screen.line(line(row)))
    }

    /// Adds `content`, as the crate `views` has composed it, laid out for the terminal's width, up to 120 columns.
    pub fn structured_text(self, content: &StructuredText) -> Self {
        let line = |screen: Self, line: views::StyledLine| {
            line.iter().fold(screen, |screen, (tone, text)| screen.put(*tone, text))
        };
        content.lines(terminal_width().min(120) - 1).into_iter().fold(self, |screen, it| line(screen, it).line(""))
    }

    /// Adds the message and the hints of `error`.
    pub fn error(self, error: &Error) -> Self {
        self.put(Tone::Bad, "error: ").line(indented(&error.message, 7)).hints(&error.hints)
    }
}

impl Display for ScreenText {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// Returns the terminal's width in columns, at least 40; or 160 if there is no terminal.
pub fn terminal_width() -> usize {
    let size = console::Term::stdout().size_checked().or_else(|| console::Term::stderr().size_checked());
    size.map_or(160, |(_, columns)| usize::from(columns).max(40))
}

/// Returns `text` broken between words to fit the terminal, for prose that starts in the column `indent`.
pub fn wrapped(text: &str, indent: usize) -> String {
    let options = textwrap::Options::new(terminal_width().saturating_sub(indent + 1).max(20)).break_words(false);
    indented(&textwrap::fill(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation)), indent)
}

/// Returns `text` with each line after the first indented by `columns` spaces.
pub fn indented(text: &str, columns: usize) -> String {
    text.replace('\n', &format!("\n{:columns$}", ""))
}

/// Returns `text` without colour codes, such as a test's, and with any other control character shown as a mark.
pub fn printable(text: &str) -> String {
    escape_invisible(&console::strip_ansi_codes(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_cannot_reach_the_terminal() {
        let shown = printable("\x1b[31mred\x1b[0m \x1b]0;title\x07 a\rb\u{202e}\r\n日本");
        assert!(!shown.contains(['\x1b', '\x07', '\r', '\u{202e}']), "{shown:?}");
        assert!(shown.starts_with("red ") && shown.ends_with("\n日本"));
    }
}
