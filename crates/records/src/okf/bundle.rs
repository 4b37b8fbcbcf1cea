//! A bundle's files, and whether they are as they were exported.

use std::collections::BTreeMap;
use std::path::Path;

use formats::concept::Concept;
use formats::{Fault, Faults};
use serde::{Deserialize, Serialize};
use sys::fs::{self, Files};
use sys::stored::Stored;
use sys::text::sha256;
use sys::{Code, Error, Result};

use crate::RECORD_LIMIT;
use crate::library::bytes_of;

const BYTE_LIMIT: usize = 512 << 20;

#[derive(Default)]
pub struct Bundle {
    pub(super) files: Files,
    /// Of the files that could not be read, by their paths.
    pub(super) unread: Faults,
}

/// What an export of lyx's has written. OKF's root index has no room for it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// Whether every record could be read.
    pub complete: bool,
    /// The SHA-256 of each other file.
    pub files: BTreeMap<String, String>,
}

impl Stored for Manifest {
    const VERSION: u32 = 1;
}

impl Manifest {
    pub const FILE: &str = "lyx-bundle.json";
}

impl Bundle {
    /// Hidden files are no part of it, and links are not followed.
    pub fn read(folder: &Path) -> Result<Self> {
        let refuse = |why: String| {
            Error::new(Code::BadInput, format!("{} {why}", folder.display()))
                .hint("name the folder that has the bundle's index.md")
        };
        if !folder.is_dir() {
            return Err(refuse("is no folder".to_owned()));
        }
        let mut bundle = Self { files: Files::new(), unread: Faults::default() };
        let mut bytes = 0;
        let mut waiting = fs::entries(folder)?;
        while let Some(file) = waiting.pop() {
            let path = file.strip_prefix(folder).unwrap_or(&file).to_string_lossy().into_owned();
            if formats::plan::is_debris(&path) || file.is_symlink() || file.ends_with("node_modules") {
                continue;
            }
            match (!file.is_dir()).then(|| bytes_of(&file)) {
                None => waiting.extend(fs::entries(&file)?),
                Some(Ok(content)) => bytes += bundle.files.entry(path).or_insert(content).len(),
                Some(Err(faults)) => {
                    bundle.unread.0.extend(faults.0.into_iter().map(|it| Fault { file: path.clone(), ..it }))
                }
            }
            if bundle.files.len() > 2 * RECORD_LIMIT || bytes > BYTE_LIMIT {
                return Err(refuse(format!(
                    "passes the limit of {} files or {} MiB",
                    2 * RECORD_LIMIT,
                    BYTE_LIMIT >> 20
                )));
            }
        }
        Ok(bundle)
    }

    /// Whether lyx has written it, so that its concepts are known by their ids.
    pub fn is_an_export(&self) -> bool {
        self.files.contains_key(Manifest::FILE)
    }

    /// Every Markdown file but the indexes and the logs.
    pub(super) fn concepts(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let is_concept = |path: &str| path.ends_with(".md") && !["index.md", "log.md"].contains(&name_of(path));
        self.files
            .iter()
            .filter(move |(path, _)| is_concept(path))
            .map(|(path, bytes)| (path.as_str(), bytes.as_slice()))
    }

    /// Those that the reference's tools count as such.
    pub(super) fn memories(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.concepts().filter(|(path, _)| !is_aside(path))
    }

    pub(super) fn page(&self, path: &str) -> Option<Concept> {
        Concept::parse_page(path, self.files.get(path)?).ok()
    }

    /// As the reference's tools make it.
    pub(super) fn corpus_digest(&self) -> String {
        sha256(self.memories().map(|(_, bytes)| sha256(bytes)).collect::<String>())
    }

    /// Fails unless it says that it is complete, and its concepts are as they were exported.
    pub(super) fn require_intact(&self) -> Result<()> {
        let manifest = self
            .files
            .get(Manifest::FILE)
            .map(|bytes| sys::stored::decode::<Manifest>(bytes, Manifest::FILE.as_ref()))
            .transpose()?;
        let marks = self.page("index.md").and_then(|index| index.front.get("loom").cloned()).unwrap_or_default();
        let (is_complete, is_unedited) = match manifest {
            Some(Manifest { complete, files }) => {
                let is_same =
                    |(path, hash): (&String, &String)| self.files.get(path).is_some_and(|bytes| sha256(bytes) == *hash);
                (complete, files.iter().all(is_same) && self.memories().all(|(path, _)| files.contains_key(path)))
            }
            None => (marks["complete"] == true, marks["corpus_digest"] == self.corpus_digest()),
        };
        let why = match (is_complete && self.memories().next().is_some(), is_unedited) {
            (true, true) => return Ok(()),
            (false, _) => "is empty, or does not say that it is complete",
            (true, false) => "has been edited since its export",
        };
        Err(Error::new(
            Code::BadInput,
            format!("nothing is imported: the bundle {why}, so it cannot say what to prune"),
        )
        .hint("export it anew, or leave --prune out"))
    }
}

/// Whether the reference's tools take it for no concept.
pub(super) fn is_aside(path: &str) -> bool {
    ["README.md", "AGENTS.md"].contains(&name_of(path)) || path.starts_with("evidence/") || path.starts_with("digests/")
}

pub(super) fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// With its slash; empty at the top.
pub(super) fn folder_of(path: &str) -> &str {
    path.strip_suffix(name_of(path)).unwrap_or_default()
}

/// The path in the bundle that a link in the file `from` leads to. `None` for one to elsewhere.
pub(super) fn resolve(from: &str, link: &str) -> Option<String> {
    let link = link.split(['#', '?']).next().filter(|link| !link.is_empty() && !link.contains(':'))?;
    let link = percent_encoding::percent_decode_str(link).decode_utf8_lossy();
    formats::repository_path(&link.strip_prefix('/').map_or(format!("{}{link}", folder_of(from)), String::from)).ok()
}

/// The paths in the bundle that a body links to.
pub(super) fn links_in(from: &str, body: &str) -> Vec<String> {
    use pulldown_cmark::{Event, Options, Parser, Tag};
    let link =
        |event| if let Event::Start(Tag::Link { dest_url, .. }) = event { resolve(from, &dest_url) } else { None };
    Parser::new_ext(body, Options::ENABLE_FOOTNOTES).filter_map(link).collect()
}
