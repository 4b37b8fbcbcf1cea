//! Vectors from an embedding server, and this machine's cache of them.

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use sys::{Code, Error, Result, fs};

use super::{prose_of, ranked};
use crate::{Library, Record};

const HEADER: &str = "lyx vectors 1";
const TIMEOUT: Duration = Duration::from_secs(120);
const BATCH: usize = 32;
/// In characters. Small models read no more.
const TEXT_LIMIT: usize = 1500;
/// In bytes, and so at most as many tokens.
const SURELY_FITS: usize = 200;
/// Texts whose vectors are less alike have nothing to do with each other.
const FAINTEST: f64 = 0.2;

/// Ollama, or where the address ends in `/v1`, a server like OpenAI's.
#[derive(Clone)]
pub struct Embedder {
    pub url: String,
    pub model: String,
    pub key: Option<String>,
}

/// One for each record, of length 1. A record that is withheld from the server has an empty one.
pub(super) struct Vectors<'a> {
    embedder: &'a Embedder,
    library: Library,
    all: Vec<Vec<f32>>,
}

impl<'a> Vectors<'a> {
    pub fn of(embedder: &'a Embedder, library: &Library, records: &[&Record]) -> Result<Self> {
        let text = |record: &&Record| {
            Some(prose_of(record))
                .filter(|it| !it.is_empty() && (sys::http::is_local(&embedder.url) || !record.is_withheld()))
                .map(|prose| embedder.input("search_document", &prose))
        };
        let texts: Vec<Option<String>> = records.iter().map(text).collect();
        let mut cache = embedder.cached(library)?;
        let file = embedder.cache_file(library);
        let missing: Vec<&str> =
            texts.iter().flatten().map(String::as_str).filter(|it| !cache.contains_key(&key_of(it))).collect();
        if missing.len() > BATCH {
            log::info!("embedding {} records with {}", missing.len(), embedder.model);
        }
        // What has been fetched is kept, also if the server then fails.
        let fetched = missing.chunks(BATCH).try_for_each(|batch| {
            embedder.embed(batch).map(|vectors| cache.extend(batch.iter().map(|it| key_of(it)).zip(vectors)))
        });
        if let Some(size) = missing.iter().find_map(|text| cache.get(&key_of(text))).map(Vec::len) {
            let entries = cache.iter().filter(|(_, vector)| vector.len() == size);
            let bytes =
                entries.flat_map(|(key, vector)| key.bytes().chain(vector.iter().flat_map(|it| it.to_le_bytes())));
            let content: Vec<u8> =
                format!("{HEADER}{}\n", json!((&embedder.model, size))).bytes().chain(bytes).collect();
            fs::make_folder(&library.cache).and_then(|()| fs::replace_via(&library.cache, &file, content))?;
        }
        let vector = |text: &Option<String>| {
            text.as_ref().and_then(|text| cache.get(&key_of(text))).cloned().unwrap_or_default()
        };
        fetched.map(|()| Self { embedder, library: library.clone(), all: texts.iter().map(vector).collect() })
    }

    pub fn near_text(&self, text: &str) -> Result<Vec<usize>> {
        let vector = self.embedder.embed(&[&self.embedder.input("search_query", text)])?.concat();
        if self.all.iter().any(|other| !other.is_empty() && other.len() != vector.len()) {
            fs::remove_file(&self.embedder.cache_file(&self.library))?;
            return Err(self
                .embedder
                .failure("its model is no longer the one that the cache was made with")
                .hint("search again"));
        }
        Ok(self.near(&vector))
    }

    pub fn near_record(&self, place: usize) -> Vec<usize> {
        self.near(&self.all[place])
    }

    fn near(&self, vector: &[f32]) -> Vec<usize> {
        let likeness =
            |other: &Vec<f32>| f64::from(other.iter().zip(vector).map(|(one, other)| one * other).sum::<f32>());
        ranked(self.all.iter().map(likeness).enumerate().filter(|(_, likeness)| *likeness >= FAINTEST))
    }
}

impl Embedder {
    /// Nomic's models are trained to be told what a text is for.
    fn input(&self, purpose: &str, text: &str) -> String {
        let text = sys::text::shorten(text, TEXT_LIMIT);
        if self.model.contains("nomic-embed") { format!("{purpose}: {text}") } else { text }
    }

    fn cache_file(&self, library: &Library) -> std::path::PathBuf {
        library.cache.join(format!("vectors-{:.12}", sys::text::digest([&self.url, &self.model])))
    }

    /// By a hash of the text. A file that cannot be used is as none.
    fn cached(&self, library: &Library) -> Result<HashMap<String, Vec<f32>>> {
        let bytes = fs::read(&self.cache_file(library))?.unwrap_or_default();
        let read = || {
            let (header, entries) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')? + 1);
            let (_, size) = serde_json::from_slice::<(String, u16)>(header.strip_prefix(HEADER.as_bytes())?)
                .ok()
                .filter(|(model, _)| *model == self.model)?;
            let entry = |entry: &[u8]| {
                let (key, numbers) = entry.split_at(key_of("").len());
                (
                    String::from_utf8_lossy(key).into_owned(),
                    numbers.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
                )
            };
            Some(entries.chunks_exact(key_of("").len() + 4 * usize::from(size)).map(entry).collect())
        };
        Ok(read().unwrap_or_default())
    }

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Answer {
            Ollama { embeddings: Vec<Vec<f32>> },
            OpenAi { data: Vec<Item> },
        }
        #[derive(Deserialize)]
        struct Item {
            index: Option<usize>,
            embedding: Vec<f32>,
        }
        let url = self.url.trim_end_matches('/');
        let url = format!("{url}{}", if url.ends_with("/v1") { "/embeddings" } else { "/api/embed" });
        let asked =
            sys::http::post_json(&url, &json!({ "model": self.model, "input": texts }), self.key.as_deref(), TIMEOUT);
        let (status, body) = asked.map_err(|error| self.failure(&error.to_string()).hint("start the server"))?;
        // A model's limit is in its own tokens, and Ollama does not always cut a text to that.
        if status == 400 && texts.iter().any(|text| text.len() > SURELY_FITS) {
            return match texts {
                [text] => self.embed(&[&sys::text::shorten(text, text.chars().count() / 2)]),
                _ => texts.iter().map(|text| self.embed(&[text]).map(|vectors| vectors.concat())).collect(),
            };
        }
        let vectors = match Answer::deserialize(&body) {
            Ok(Answer::Ollama { embeddings }) => embeddings,
            Ok(Answer::OpenAi { mut data }) => {
                data.sort_by_key(|item| item.index);
                data.into_iter().map(|item| item.embedding).collect()
            }
            Err(_) => Vec::new(),
        };
        if vectors.len() != texts.len() || vectors.iter().any(Vec::is_empty) {
            let said = sys::http::complaint_in(&body).unwrap_or("no vectors".to_owned());
            return Err(self.failure(&format!("{status}: {said}")).hint("lyx config records"));
        }
        let unit = |vector: Vec<f32>| {
            let length = vector.iter().map(|it| it * it).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
            vector.into_iter().map(|it| it / length).collect()
        };
        Ok(vectors.into_iter().map(unit).collect())
    }

    fn failure(&self, why: &str) -> Error {
        let message = git::without_secrets(&format!("cannot use the embedding server at {}: {why}", self.url));
        Error::new(Code::Embedding, message).hint("to search by words alone, add --words")
    }
}

fn key_of(text: &str) -> String {
    symbols::Fingerprint::of(text).to_string()
}
