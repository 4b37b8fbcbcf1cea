//! A small fuzzer that the tests use to give lyx's parsers damaged input.
//!
//! It mutates valid samples at random, from a fixed seed. It needs no instrumented build: a mutated input is kept for
//! further mutation when the parser's result for it has a shape that no earlier result had.
//!
//! `LYX_FUZZ_ROUNDS` sets the number of inputs, and `LYX_FUZZ_SEED` the seed. The crate has no modules: tests call
//! [`bytes`] or [`text`].

use std::collections::HashSet;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// The default number of mutated inputs in a run.
const ROUNDS: u64 = 600;
/// The most bytes that a mutated input may have.
const MAX_INPUT_LENGTH: usize = 6000;

/// The snippets that mutations insert: unusual characters, the syntax of common formats, and extreme numbers.
#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "\n", "\r\n", "\r", "\t", " ", "    ", "\0", "\u{feff}", "\u{85}", "\u{a0}", "\u{2028}", "\u{202e}", "\u{1b}[1m",
    "é", "İ", "ß", "日", "🧵", "e\u{301}", "---\n", "...\n", "```", "~~~", "# ", "## ", "#", "- ", "- [ ] ", "1. ", "> ",
    "<!--", "-->", ": ", "? ", "::", ",", "[", "]", "{", "}", "(", ")", "\"", "'", "\\", "|\n", ">-\n", "&a ", "*a", "<<: ",
    "!!str ", "%", "@", "=", "/", "..", "../", "~", "null", "true", "0", "-1", "0x", "1e999", "NaN", "4294967295",
    "4294967296", "18446744073709551615", "99999999999999999999999", "/*", "*/", "//", "\"\"\"",
];

/// Calls `parse` with the samples, and with many mutations of them. `parse` should assert what must hold for any input,
/// and return what it has parsed.
///
/// Panics if `parse` does, or if all of its results have the same shape.
pub fn bytes<T: Debug>(samples: &[&str], parse: impl Fn(&[u8]) -> T) {
    let mut rng = Rng::with_seed(setting("LYX_FUZZ_SEED").unwrap_or(1));
    let mut corpus = Vec::from_iter(samples.iter().map(|sample| sample.as_bytes().to_vec()));
    let shape_of = |input: &[u8]| {
        let answer = catch_unwind(AssertUnwindSafe(|| format!("{:?}", parse(input))));
        assert!(answer.is_ok(), "it failed on \"{}\"", input.escape_ascii());
        shape(&answer.unwrap_or_default())
    };
    let mut shapes: HashSet<String> = corpus.iter().map(|sample| shape_of(sample)).collect();
    for _ in 0..setting("LYX_FUZZ_ROUNDS").unwrap_or(ROUNDS) {
        // Half of the inputs start from a sample, or nearly all would be too damaged to get far in the parser.
        let reach = if rng.bool() { samples.len() } else { corpus.len() };
        let mut input = corpus[rng.usize(..reach)].clone();
        for _ in 0..rng.usize(1..4) {
            let other = &corpus[rng.usize(..corpus.len())];
            mutate(&mut input, other, &mut rng);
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

/// Makes one random change to `input`, such as deleting a range, or inserting a snippet or a piece of `other`.
fn mutate(input: &mut Vec<u8>, other: &[u8], rng: &mut Rng) {
    let mut range_in = |bytes: &[u8]| {
        let start = rng.usize(..=bytes.len());
        let length = if rng.bool() { rng.usize(..6) } else { rng.usize(..80) };
        start..bytes.len().min(start + length)
    };
    let here = range_in(input);
    let there = range_in(other);
    let point = here.start..here.start;
    let token = TOKENS[rng.usize(..TOKENS.len())].as_bytes();
    let (replaced, by) = match rng.u8(..10) {
        0 => (here, Vec::new()),
        1 => (here.start..input.len(), Vec::new()),
        2 => (point, vec![rng.u8(..)]),
        3 => (point, other[there].to_vec()),
        4 => (point, input[here].repeat(rng.usize(1..20))),
        5 => (here.clone(), input[here].to_ascii_uppercase()),
        6 => (point, token.repeat(rng.usize(2..300))),
        7 => (here, token.to_vec()),
        _ => (point, token.to_vec()),
    };
    input.splice(replaced, by);
    input.truncate(MAX_INPUT_LENGTH);
}

/// Returns the shape of a result's `Debug` text: its punctuation, and the lengths of its words.
fn shape(answer: &str) -> String {
    let part = |word: &str| format!("{}{}", word.len().min(9), word.chars().last().unwrap_or(' '));
    answer.split_inclusive(|it: char| it.is_ascii_punctuation()).take(200).map(part).collect()
}

/// Returns the number in the environment variable `name`, if it holds one.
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
