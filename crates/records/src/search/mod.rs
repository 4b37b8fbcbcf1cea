//! Searching records by their words, and by their meaning if an embedding server is configured.

mod meaning;
pub(crate) mod words;

use std::collections::BTreeMap;

use serde::Serialize;
use sys::Result;

pub use self::meaning::Embedder;
use self::meaning::RecordEmbeddings;
use self::words::WordIndex;
use crate::{Record, RecordId, RecordStore, RecordSummary};

/// The usual constant of reciprocal rank fusion. The larger it is, the less a ranking's first places outweigh the next.
const DAMPING: f64 = 60.0;

/// A record that a search has found, with the ways in which it matched.
#[derive(Debug, Serialize)]
pub struct RecordSearchHit {
    #[serde(flatten)]
    pub record: RecordSummary,
    /// How the record matched: any of `words`, `meaning`, `link` and `code`.
    pub by: Vec<&'static str>,
}

/// Two records that seem to be about the same thing and are not linked, and so are worth checking for a conflict.
#[derive(Debug, Serialize)]
pub struct SimilarRecords {
    pub one: RecordSummary,
    pub other: RecordSummary,
}

/// A search engine over a list of records. It ranks them by their words, and by their meaning too if it has an
/// embedding server.
pub struct RecordSearcher<'a> {
    records: Vec<&'a Record>,
    words: WordIndex,
    vectors: Option<RecordEmbeddings<'a>>,
}

impl<'a> RecordSearcher<'a> {
    /// Indexes `records`. With an `embedder`, it also fetches the vectors that the store's cache lacks.
    pub fn among(records: Vec<&'a Record>, store: &RecordStore, embedder: Option<&'a Embedder>) -> Result<Self> {
        let vectors = embedder.map(|embedder| RecordEmbeddings::of(embedder, store, &records)).transpose()?;
        Ok(Self { words: WordIndex::of(records.iter().map(|record| searched_text(record))), records, vectors })
    }

    /// Returns the records that match `query`, the best first.
    pub fn find(&self, query: &str) -> Result<Vec<RecordSearchHit>> {
        let meaning = self.vectors.as_ref().map(|vectors| vectors.near_text(query)).transpose()?;
        Ok(self.fused([("words", self.words.ranking(query)), ("meaning", meaning.unwrap_or_default())]))
    }

    /// Returns the records that are linked with `record`, share its code, or say something like it, the closest first.
    pub fn related(&self, record: &Record) -> Vec<RecordSearchHit> {
        let links = |from: &Record, to: &RecordId| from.own.links.iter().any(|link| link.to == *to);
        let linked = self.positions(|other| links(record, &other.id) || links(other, &record.id));
        let [code, words, meaning] = self.neighbours(record);
        let mut hits = self.fused([("link", linked), code, words, meaning]);
        hits.retain(|hit| hit.record.id != record.id);
        hits
    }

    /// Pairs each of `records` with the two records that are most like it and not linked with it. Returns the closest
    /// pairs first.
    pub fn pairs(&self, records: &[&Record]) -> Vec<SimilarRecords> {
        let mut pairs = BTreeMap::new();
        for record in records {
            let unlinked = self.related(record).into_iter().filter(|hit| !hit.by.contains(&"link"));
            for (rank, hit) in unlinked.take(2).enumerate() {
                let ids = (record.id.clone().min(hit.record.id.clone()), record.id.clone().max(hit.record.id.clone()));
                let (weight, _) =
                    pairs.entry(ids).or_insert((0, SimilarRecords { one: record.summary(), other: hit.record }));
                *weight += 2 * hit.by.len() - rank;
            }
        }
        let mut pairs: Vec<_> = pairs.into_values().collect();
        pairs.sort_by_key(|(weight, _)| std::cmp::Reverse(*weight));
        pairs.into_iter().map(|(_, pair)| pair).collect()
    }

    /// Returns three named rankings of the records that are like `record`: by shared code, by words and by meaning.
    fn neighbours(&self, record: &Record) -> [(&'static str, Vec<usize>); 3] {
        let shares = |other: &Record| {
            record
                .own
                .anchors
                .iter()
                .any(|one| other.own.anchors.iter().any(|it| it.at.selects(&one.at) || one.at.selects(&it.at)))
        };
        let own = self.records.iter().position(|other| other.id == record.id);
        let meaning = self.vectors.as_ref().zip(own).map(|(vectors, own)| vectors.near_record(own));
        [
            ("code", self.positions(shares)),
            ("words", self.words.ranking(&record.text)),
            ("meaning", meaning.unwrap_or_default()),
        ]
    }

    /// Returns the positions of the records that `is_wanted` accepts.
    fn positions(&self, is_wanted: impl Fn(&Record) -> bool) -> Vec<usize> {
        (0..self.records.len()).filter(|place| is_wanted(self.records[*place])).collect()
    }

    /// Merges named rankings of records' positions into one list, by reciprocal rank fusion.
    fn fused<const N: usize>(&self, rankings: [(&'static str, Vec<usize>); N]) -> Vec<RecordSearchHit> {
        let mut scores = BTreeMap::<usize, (f64, Vec<&str>)>::new();
        for (name, ranking) in rankings {
            for (rank, place) in ranking.into_iter().take(200).enumerate() {
                let (score, by) = scores.entry(place).or_default();
                *score += 1.0 / (DAMPING + rank as f64);
                by.push(name);
            }
        }
        let mut scores: Vec<_> = scores.into_iter().collect();
        scores.sort_by(|(_, one), (_, other)| other.0.total_cmp(&one.0));
        scores
            .into_iter()
            .map(|(place, (_, by))| RecordSearchHit { record: self.records[place].summary(), by })
            .collect()
    }
}

/// Returns the text that a search by words looks at: the record's prose, anchors, tags and id.
fn searched_text(record: &Record) -> String {
    let places = record.own.anchors.iter().map(|anchor| anchor.at.to_string());
    let names = places.chain(record.tags().into_iter().map(String::from)).chain([record.id.to_string()]);
    format!("{} {}", prose_of(record), names.collect::<Vec<_>>().join(" "))
}

/// Returns the record's title, description, text, rationale and criteria as one text.
fn prose_of(record: &Record) -> String {
    let heading = ["title", "description"].into_iter().filter_map(|key| record.front_text(key));
    let parts =
        heading.chain([&*record.text, &record.own.rationale]).chain(record.own.criteria.iter().map(String::as_str));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Takes pairs of a position and a score, and returns the positions, the highest score first.
fn ranked(scores: impl IntoIterator<Item = (usize, f64)>) -> Vec<usize> {
    let mut scores: Vec<_> = scores.into_iter().collect();
    scores.sort_by(|one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0)));
    scores.into_iter().map(|(place, _)| place).collect()
}
