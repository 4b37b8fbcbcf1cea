//! Reads the text of a value as a flag, a fixed word or a list. Command-line options are read by the same rules.

use std::str::FromStr;

use crate::did_you_mean;

/// Reads `text` as a yes or a no. The error is a message that names `key`.
pub fn parse_flag(key: &str, text: &str) -> Result<bool, String> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err(format!("`{key}` must be true or false")),
    }
}

/// Reads `text` as the name of one of an enum's variants. The error is a message that names `key`.
pub fn parse_word<T: FromStr + strum::VariantNames>(key: &str, text: &str) -> Result<T, String> {
    find_word(key, text, T::VARIANTS)?.parse().map_err(|_| format!("`{text}` cannot be a `{key}`"))
}

/// Returns the one of `words` that is the [`same_word`] as `text`. The error is a message that names `key`.
pub(super) fn find_word(key: &str, text: &str, words: &[&'static str]) -> Result<&'static str, String> {
    let known = words.iter().copied().find(|word| same_word(word, text));
    known.ok_or_else(|| unknown_word_message(key, text, words))
}

pub(super) fn unknown_word_message(key: &str, text: &str, words: &[&str]) -> String {
    format!("`{text}` is not a known `{key}`; {}", did_you_mean(text, words))
}

/// Splits `text` into the items of a list, at line ends and at commas outside braces. Quotes around an item are
/// dropped, and so are brackets around the whole, which `config --set KEY="[a, b]"` stores as part of the text.
pub fn split_items(text: &str) -> Vec<String> {
    let bare = text.trim().strip_prefix('[').and_then(|it| it.strip_suffix(']')).filter(|it| !it.contains(['[', ']']));
    let mut depth = 0;
    let items = bare.unwrap_or(text).split(|letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        letter == '\n' || (letter == ',' && depth <= 0)
    });
    items.map(|item| item.trim().trim_matches(['"', '\'']).to_owned()).filter(|item| !item.is_empty()).collect()
}

/// Returns whether two words are equal but for letter case, and for whether `-`, `_` or a space separates their parts.
pub fn same_word(one: &str, other: &str) -> bool {
    let plain = |word: &str| word.trim().to_lowercase().replace(['-', ' '], "_");
    plain(one) == plain(other)
}
