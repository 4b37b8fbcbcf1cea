//! Searching by meaning: embedding vectors from a server, and this machine's cache of them.

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use sys::{Error, ErrorCode, Result, fs};

use super::{prose_of, ranked};
use crate::{Record, RecordStore};

const HEADER: &str = "lyx vectors 1";
const TIMEOUT: Duration = Duration::from_secs(120);
/// How many texts are sent in one request.
const BATCH: usize = 32;
/// The longest text that is embedded, in characters. Small models read no more.
const TEXT_LIMIT: usize = 1500;
/// A text of up to this many bytes, and so at most as many tokens, is taken to fit any model.
const SURELY_FITS: usize = 200;
/// The least cosine similarity that counts. Texts that are less alike have nothing to do with each other.
const LEAST_SIMILARITY: f64 = 0.2;

/// A client of the server that turns texts into embedding vectors, for searching records by meaning. The server is
/// Ollama, or if its address ends in `/v1`, one with OpenAI's API.
#[derive(Clone)]
pub struct Embedder {
    pub url: String,
    pub model: String,
    /// The API key, if the server needs one.
    pub key: Option<String>,
}

/// The embedding vectors of a list of records, by which those are ranked by similarity in meaning.
pub(super) struct RecordEmbeddings<'a> {
    embedder: &'a Embedder,
    store: RecordStore,
    /// A unit vector for each record, in the records' order. It is empty for a record that is withheld from the server.
    all: Vec<Vec<f32>>,
}

impl<'a> RecordEmbeddings<'a> {
    /// Takes the records' vectors from the cache, and fetches and caches those that are missing. A withheld record is
    /// sent only to a local server.
    pub fn of(embedder: &'a Embedder, store: &RecordStore, records: &[&Record]) -> Result<Self> {
        let text = |record: &&Record| {
            Some(prose_of(record))
                .filter(|it| !it.is_empty() && (sys::http::is_local(&embedder.url) || !record.is_withheld()))
                .map(|prose| embedder.input("search_document", &prose))
        };
        let texts: Vec<Option<String>> = records.iter().map(text).collect();
        let mut cache = embedder.cached(store)?;
        let file = embedder.cache_file(store);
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
            fs::make_folder(&store.cache).and_then(|()| fs::replace_via(&store.cache, &file, content))?;
        }
        let vector = |text: &Option<String>| {
            text.as_ref().and_then(|text| cache.get(&key_of(text))).cloned().unwrap_or_default()
        };
        fetched.map(|()| Self { embedder, store: store.clone(), all: texts.iter().map(vector).collect() })
    }

    /// Returns the positions of the records that are similar to `text`, the most similar first.
    pub fn near_text(&self, text: &str) -> Result<Vec<usize>> {
        let vector = self.embedder.embed(&[&self.embedder.input("search_query", text)])?.concat();
        if self.all.iter().any(|other| !other.is_empty() && other.len() != vector.len()) {
            fs::remove_file(&self.embedder.cache_file(&self.store))?;
            return Err(self
                .embedder
                .failure("its model is no longer the one that the cache was made with")
                .hint("search again"));
        }
        Ok(self.near(&vector))
    }

    /// Returns the positions of the records that are similar to the one at `place`, the most similar first.
    pub fn near_record(&self, place: usize) -> Vec<usize> {
        self.near(&self.all[place])
    }

    fn near(&self, vector: &[f32]) -> Vec<usize> {
        let likeness =
            |other: &Vec<f32>| f64::from(other.iter().zip(vector).map(|(one, other)| one * other).sum::<f32>());
        ranked(self.all.iter().map(likeness).enumerate().filter(|(_, likeness)| *likeness >= LEAST_SIMILARITY))
    }
}

impl Embedder {
    /// Returns `text` as it is sent: shortened, and for Nomic's models with `purpose` before it, since they are trained
    /// to be told what a text is for.
    fn input(&self, purpose: &str, text: &str) -> String {
        let text = sys::text::shorten(text, TEXT_LIMIT);
        if self.model.contains("nomic-embed") { format!("{purpose}: {text}") } else { text }
    }

    fn cache_file(&self, store: &RecordStore) -> std::path::PathBuf {
        store.cache.join(format!("vectors-{:.12}", sys::text::digest([&self.url, &self.model])))
    }

    /// Returns the cached vectors, by a hash of their text. A cache file that cannot be used counts as empty.
    fn cached(&self, store: &RecordStore) -> Result<HashMap<String, Vec<f32>>> {
        let bytes = fs::read(&self.cache_file(store))?.unwrap_or_default();
        let read = || {
            let (header, entries) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n')? + 1);
            let (_, size) = serde_json::from_slice::<(String, u16)>(header.strip_prefix(HEADER.as_bytes())?)
                .ok()
                .filter(|(model, _)| *model == self.model)?;
            let entry = |entry: &[u8]| {
                let (key, numbers) = entry.split_at(key_of("").len());
                let vector = numbers.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
                Some((str::from_utf8(key).ok()?.to_owned(), vector))
            };
            Some(entries.chunks_exact(key_of("").len() + 4 * usize::from(size)).filter_map(entry).collect())
        };
        Ok(read().unwrap_or_default())
    }

    /// Asks the server for a unit vector for each text.
    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        /// The JSON body with which an embedding server answers, in Ollama's form or in OpenAI's.
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum EmbeddingResponse {
            Ollama { embeddings: Vec<Vec<f32>> },
            OpenAi { data: Vec<OpenAiEmbedding> },
        }
        /// One vector in an answer of OpenAI's form, with the position of the text that it is for.
        #[derive(Deserialize)]
        struct OpenAiEmbedding {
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
        let vectors = match EmbeddingResponse::deserialize(&body) {
            Ok(EmbeddingResponse::Ollama { embeddings }) => embeddings,
            Ok(EmbeddingResponse::OpenAi { mut data }) => {
                data.sort_by_key(|item| item.index);
                data.into_iter().map(|item| item.embedding).collect()
            }
            Err(_) => Vec::new(),
        };
        if vectors.len() != texts.len() || vectors.iter().any(Vec::is_empty) {
            let said = sys::http::error_message_in(&body).unwrap_or("no vectors".to_owned());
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
        Error::new(ErrorCode::Embedding, message).hint("to search by words alone, add --words")
    }
}

/// Returns the key under which the vector of `text` is cached.
fn key_of(text: &str) -> String {
    symbols::Fingerprint::of(text).to_string()
}
