//! Decoding, showing, shortening and hashing text.

use std::path::Path;

use sha2::{Digest, Sha256};

use crate::{Error, ErrorCode, Result};

/// Decodes a file as people save it: a byte-order mark picks the encoding, and every line ends in LF.
/// `None` means that the bytes are not valid text.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, is_malformed) = decode_all(bytes);
    (!is_malformed).then_some(text)
}

/// Decodes as [`decode`] does, with a replacement character for each bad byte. Also returns whether there was any.
pub(crate) fn decode_all(bytes: &[u8]) -> (String, bool) {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (text.replace("\r\n", "\n").replace('\r', "\n"), is_malformed)
}

/// As [`decode`], with an error that names the file at `path` if it is not text.
pub fn decode_file(bytes: &[u8], path: &Path) -> Result<String> {
    let refuse =
        || Error::new(ErrorCode::BadInput, format!("{} is not UTF-8 text", path.display())).hint("save it as UTF-8");
    decode(bytes).ok_or_else(refuse)
}

/// As [`decode`], for a view that must neither fail nor hide the file `name`: if it is not text, this says so instead.
pub fn decode_for_view(bytes: &[u8], name: &str) -> String {
    decode(bytes).unwrap_or_else(|| format!("[{name} is not UTF-8 text]"))
}

/// Returns the `text` that a person has typed, trimmed. Fails if it is empty or holds a NUL; the error calls it `what`.
pub fn require_text(text: &str, what: &str) -> Result<String> {
    match text.trim() {
        "" => {
            Err(Error::new(ErrorCode::Usage, format!("the {what} is empty")).hint("give it in quotes: \"SOME WORDS\""))
        }
        text if text.contains('\0') => {
            Err(Error::new(ErrorCode::BadInput, format!("the {what} holds NUL characters"))
                .hint("save it as UTF-8 text"))
        }
        text => Ok(text.to_owned()),
    }
}

/// Replaces each character that would control a terminal, or reorder or hide text, with a visible mark. Line ends and
/// tabs stay.
pub fn escape_invisible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut last = ' ';
    for letter in text.replace("\r\n", "\n").chars() {
        match letter {
            '\n' | '\t' => shown.push(letter),
            '\0'..'\x20' => shown.extend(char::from_u32(0x2400 + u32::from(letter))),
            // Emoji and some scripts are spelled with these.
            '\u{200c}' | '\u{200d}' if !last.is_ascii() && !matches!(last, '\u{200c}' | '\u{200d}') => {
                shown.push(letter)
            }
            '\u{fe0e}' | '\u{fe0f}' if !last.is_ascii() && !is_invisible(last) => shown.push(letter),
            _ if is_invisible(letter) => shown += &format!("[U+{:04X}]", u32::from(letter)),
            _ => shown.push(letter),
        }
        last = letter;
    }
    shown
}

/// Whether `letter` is an invisible character above `~`: a control, a line separator, or what Unicode calls default
/// ignorable.
fn is_invisible(letter: char) -> bool {
    #[rustfmt::skip]
    const RANGES: [(u32, u32); 17] = [
        (0x7f, 0x9f), (0xad, 0xad), (0x34f, 0x34f), (0x61c, 0x61c), (0x115f, 0x1160), (0x17b4, 0x17b5), (0x180b, 0x180f),
        (0x200b, 0x200f), (0x2028, 0x202e), (0x2060, 0x206f), (0x3164, 0x3164), (0xfe00, 0xfe0f), (0xfeff, 0xfeff),
        (0xffa0, 0xffa0), (0x1bca0, 0x1bca3), (0x1d173, 0x1d17a), (0xe0000, 0xe0fff),
    ];
    letter > '~' && RANGES.iter().any(|(first, last)| (*first..=*last).contains(&u32::from(letter)))
}

/// Returns the text on one line, with single spaces between its words.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Escapes `text` as one line of Markdown, in which nothing is read as markup.
pub fn escape_markdown(text: &str) -> String {
    let after_number = text.find(|letter: char| !letter.is_ascii_digit()).filter(|place| *place > 0);
    let shown = |(place, letter): (usize, char)| {
        let before = text.split_at(place).0.chars().next_back();
        let after = text.split_at(place).1.chars().nth(1);
        match letter {
            _ if letter.is_control() => " ".to_owned(),
            // The `$` of a price cannot close a math formula, so it needs no escape.
            '$' if before.is_none_or(|it| it == ' ') && after.is_some_and(|it| it.is_ascii_digit()) => "$".to_owned(),
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => format!("\\{letter}"),
            '#' | '-' | '+' | '=' | ':' if before.is_none() => format!("\\{letter}"),
            '.' | ')' if Some(place) == after_number && after.is_none_or(|it| it == ' ') => format!("\\{letter}"),
            _ => letter.to_string(),
        }
    };
    text.char_indices().map(shown).collect()
}

/// Formats a number of seconds as `4.2s`, `45s`, `3m 07s` or `2h 05m`.
pub fn duration(seconds: f64) -> String {
    match seconds as u64 {
        ..10 => format!("{seconds:.1}s"),
        whole @ ..60 => format!("{whole}s"),
        whole @ ..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        whole => format!("{}h {:02}m", whole / 3600, whole % 3600 / 60),
    }
}

/// Returns the plain SHA-256 in hexadecimal, as other programs' formats have it.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Shortens `text` to at most `limit` characters. `…` replaces the end that is cut off.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// Shortens `text` to at most `limit` characters. `…` replaces the start that is cut off.
pub fn shorten_keeping_end(text: &str, limit: usize) -> String {
    match text.chars().count().saturating_sub(limit) {
        0 => text.to_owned(),
        extra => ['…'].into_iter().chain(text.chars().skip(extra + 1)).collect(),
    }
}

/// Returns the last `count` lines, each shortened to 160 characters.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines = text.lines().skip(text.lines().count().saturating_sub(count));
    lines.map(|line| shorten(line, 160)).collect::<Vec<_>>().join("\n")
}

/// Returns a 128-bit hash of `parts` in hexadecimal. Their boundaries count, so `ab`, `c` differs from `a`, `bc`.
pub fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..16])
}

/// Returns the first ten characters of a digest or an object id: enough for a name or a message.
pub fn abbreviate(id: &str) -> &str {
    id.get(..10).unwrap_or(id)
}

/// Formats a number with its noun: `1 card`, `2 cards`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Lists the first five items with commas between them, and says how many more there are.
pub fn list_first_few<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(5).map(|item| item.as_ref().to_owned()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marked_and_windows_files_decode_like_clean_ones() {
        assert_eq!(decode(b"\xef\xbb\xbfa\r\nb\rc").as_deref(), Some("a\nb\nc"));
        assert_eq!(decode(b"\xff\xfea\0\r\0\n\0b\0").as_deref(), Some("a\nb"));
        assert_eq!(decode(b"caf\xe9"), None);
    }

    #[test]
    fn a_view_says_that_a_file_with_a_bad_byte_is_not_text() {
        assert_eq!(decode_for_view(b"a\r\n", "notes.md"), "a\n");
        assert_eq!(decode_for_view(b"caf\xe9", "notes.md"), "[notes.md is not UTF-8 text]");
    }

    #[test]
    fn shortening_never_splits_a_character() {
        assert_eq!(shorten("日本語のテキスト", 4), "日本語…");
        assert_eq!(shorten_keeping_end("日本語のテキスト", 4), "…キスト");
        assert_eq!(shorten("日本語の", 4), "日本語の");
    }

    #[test]
    fn what_would_steer_a_terminal_or_reorder_text_is_shown_as_a_mark() {
        assert_eq!(escape_invisible("\x1b[2J\x07a\rb\r\n\u{9b}\u{202e}\t日本"), "␛[2J␇a␍b\n[U+009B][U+202E]\t日本");
        assert_eq!(
            escape_invisible("a\u{200d}\u{3164}\u{e0101} ❤\u{fe0f}\u{200d}🔥"),
            "a[U+200D][U+3164][U+E0101] ❤\u{fe0f}\u{200d}🔥"
        );
    }

    #[test]
    fn a_digest_tells_where_parts_end() {
        assert_ne!(digest(["ab", "c"]), digest(["a", "bc"]));
    }
}
