//! Decoding, shortening and hashing text.

use sha2::{Digest, Sha256};

/// Decodes a file as people save it: a byte-order mark picks the encoding, and every line ends in LF.
/// `None` means that the bytes are not valid text.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    (!malformed).then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The first `limit` characters, marked if there were more.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// The last `limit` characters, marked if there were more.
pub fn ending(text: &str, limit: usize) -> String {
    match text.chars().count().saturating_sub(limit) {
        0 => text.to_owned(),
        extra => ['…'].into_iter().chain(text.chars().skip(extra + 1)).collect(),
    }
}

/// The last `count` lines, each cut to a terminal's width.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines = text.lines().skip(text.lines().count().saturating_sub(count));
    lines.map(|line| shorten(line, 160)).collect::<Vec<_>>().join("\n")
}

/// A hash of `parts` in which their boundaries count.
pub fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..16])
}

/// The start of a digest or an object id: enough for a name or a message.
pub fn abbreviate(id: &str) -> &str {
    id.get(..10).unwrap_or(id)
}

/// `1 card`, `2 cards`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn some_of<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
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
    fn shortening_never_splits_a_character() {
        assert_eq!(shorten("日本語のテキスト", 4), "日本語…");
        assert_eq!(ending("日本語のテキスト", 4), "…キスト");
        assert_eq!(shorten("日本語の", 4), "日本語の");
    }

    #[test]
    fn a_digest_tells_where_parts_end() {
        assert_ne!(digest(["ab", "c"]), digest(["a", "bc"]));
    }
}
