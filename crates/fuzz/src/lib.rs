//! A seeded fuzzer, for tests only. It needs no instrumented build: a damaged sample is kept for further damage when
//! the parser's answer to it has a shape that none has had.
//!
//! `LYX_FUZZ_ROUNDS` and `LYX_FUZZ_SEED` make a run longer, or another.

use std::collections::HashSet;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

const ROUNDS: u64 = 600;
const LONGEST: usize = 6000;

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "\n", "\r\n", "\r", "\t", " ", "    ", "\0", "\u{feff}", "\u{85}", "\u{a0}", "\u{2028}", "\u{202e}", "\u{1b}[1m",
    "é", "İ", "ß", "日", "🧵", "e\u{301}", "---\n", "...\n", "```", "~~~", "# ", "## ", "#", "- ", "- [ ] ", "1. ", "> ",
    "<!--", "-->", ": ", "? ", "::", ",", "[", "]", "{", "}", "(", ")", "\"", "'", "\\", "|\n", ">-\n", "&a ", "*a", "<<: ",
    "!!str ", "%", "@", "=", "/", "..", "../", "~", "null", "true", "0", "-1", "0x", "1e999", "NaN", "4294967295",
    "4294967296", "18446744073709551615", "99999999999999999999999", "/*", "*/", "//", "\"\"\"",
];

/// Gives `parse` the samples, and many damaged ones. It asserts what must hold, and returns what it has read.
pub fn bytes<T: Debug>(samples: &[&str], parse: impl Fn(&[u8]) -> T) {
    let mut dice = Rng::with_seed(setting("LYX_FUZZ_SEED").unwrap_or(1));
    let mut corpus = Vec::from_iter(samples.iter().map(|sample| sample.as_bytes().to_vec()));
    let shape_of = |input: &[u8]| {
        let answer = catch_unwind(AssertUnwindSafe(|| format!("{:?}", parse(input))));
        assert!(answer.is_ok(), "it failed on \"{}\"", input.escape_ascii());
        shape(&answer.unwrap_or_default())
    };
    let mut shapes: HashSet<String> = corpus.iter().map(|sample| shape_of(sample)).collect();
    for _ in 0..setting("LYX_FUZZ_ROUNDS").unwrap_or(ROUNDS) {
        // Half start from a sample, or nearly all would be past repair.
        let reach = if dice.bool() { samples.len() } else { corpus.len() };
        let mut input = corpus[dice.usize(..reach)].clone();
        for _ in 0..dice.usize(1..4) {
            let other = &corpus[dice.usize(..corpus.len())];
            damage(&mut input, other, &mut dice);
        }
        if shapes.insert(shape_of(&input)) {
            corpus.push(input);
        }
    }
    assert!(shapes.len() > 1, "every input got the same answer, so the samples do not reach the parser");
}

/// As [`bytes`], for a parser of text.
pub fn text<T: Debug>(samples: &[&str], parse: impl Fn(&str) -> T) {
    bytes(samples, |input| parse(&String::from_utf8_lossy(input)));
}

fn damage(input: &mut Vec<u8>, other: &[u8], dice: &mut Rng) {
    let mut stretch_of = |bytes: &[u8]| {
        let start = dice.usize(..=bytes.len());
        let length = if dice.bool() { dice.usize(..6) } else { dice.usize(..80) };
        start..bytes.len().min(start + length)
    };
    let here = stretch_of(input);
    let there = stretch_of(other);
    let point = here.start..here.start;
    let token = TOKENS[dice.usize(..TOKENS.len())].as_bytes();
    let (replaced, by) = match dice.u8(..10) {
        0 => (here, Vec::new()),
        1 => (here.start..input.len(), Vec::new()),
        2 => (point, vec![dice.u8(..)]),
        3 => (point, other[there].to_vec()),
        4 => (point, input[here].repeat(dice.usize(1..20))),
        5 => (here.clone(), input[here].to_ascii_uppercase()),
        6 => (point, token.repeat(dice.usize(2..300))),
        7 => (here, token.to_vec()),
        _ => (point, token.to_vec()),
    };
    input.splice(replaced, by);
    input.truncate(LONGEST);
}

/// An answer's punctuation, and the lengths of its words.
fn shape(answer: &str) -> String {
    let part = |word: &str| format!("{}{}", word.len().min(9), word.chars().last().unwrap_or(' '));
    answer.split_inclusive(|it: char| it.is_ascii_punctuation()).take(200).map(part).collect()
}

#[expect(clippy::disallowed_methods, reason = "only tests come here")]
fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic = "it failed on"]
    fn a_slice_inside_a_character_is_found() {
        super::text(&["key: value"], |text| text.split_at(text.len().min(4)).0.to_owned());
    }
}
