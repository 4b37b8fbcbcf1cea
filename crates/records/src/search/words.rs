//! Searching by words: ranking texts by BM25, over the stems of English words.

use std::collections::{BTreeSet, HashMap};

use lazy_regex::regex;
use rust_stemmers::{Algorithm, Stemmer};

/// BM25's usual constants: how soon a repeated word stops counting, and how much a text's length does.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;

/// The stop words, which are too common to search by.
const STOP_WORDS: &str =
    "a an and are as at be by for from in is it its must of on or shall should that the this to we with";

/// An inverted index of the words in a list of texts, which ranks those texts against a query by BM25.
pub(super) struct WordIndex {
    /// For each term, the positions of the texts that have it, and how often each does.
    postings: HashMap<String, HashMap<usize, f64>>,
    /// The number of terms in each text.
    lengths: Vec<f64>,
}

/// Returns the stems of the words in `text`, without stop words. Identifiers are split into their words, and Chinese
/// and Japanese are taken a character at a time.
pub(crate) fn terms(text: &str) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let words = regex!(r"[\p{Han}\p{Hiragana}\p{Katakana}]|\p{Lu}?[\p{Ll}\d]+|\p{Lu}+|[\p{L}\p{M}]+").find_iter(text);
    let words =
        words.map(|word| word.as_str().to_lowercase()).filter(|word| !STOP_WORDS.split(' ').any(|it| it == word));
    words.map(|word| stemmer.stem(&word).into_owned()).collect()
}

impl WordIndex {
    pub fn of(texts: impl Iterator<Item = String>) -> Self {
        let mut index = Self { postings: HashMap::new(), lengths: Vec::new() };
        for (place, terms) in texts.map(|text| terms(&text)).enumerate() {
            index.lengths.push(terms.len() as f64);
            terms
                .into_iter()
                .for_each(|term| *index.postings.entry(term).or_default().entry(place).or_default() += 1.0);
        }
        index
    }

    /// Returns the positions of the texts that have a word of the query, the best match first.
    pub fn ranking(&self, query: &str) -> Vec<usize> {
        let all = self.lengths.len() as f64;
        let mut scores = HashMap::<usize, f64>::new();
        let usual_length = self.lengths.iter().sum::<f64>() / all;
        for texts in BTreeSet::from_iter(terms(query)).iter().filter_map(|term| self.postings.get(term)) {
            let rarity = ((all - texts.len() as f64 + 0.5) / (texts.len() as f64 + 0.5)).ln_1p();
            for (place, count) in texts {
                let length = 1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * self.lengths[*place] / usual_length;
                *scores.entry(*place).or_default() +=
                    rarity * count * (SATURATION + 1.0) / (count + SATURATION * length);
            }
        }
        super::ranked(scores)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_word_counts_most_in_any_form() {
        let texts = ["The user logs in", "A user deletes an invoice", "user: confirmDeletion", "請求書を消す"];
        let index = WordIndex::of(texts.into_iter().map(String::from));
        assert_eq!(index.ranking("deleting the users' INVOICES"), [1, 2, 0]);
        assert_eq!([index.ranking("請求"), index.ranking("the")], [vec![3], vec![]]);
    }
}
