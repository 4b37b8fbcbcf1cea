//! Reading a bundle's files, and checking whether they are still as they were exported.

use std::collections::BTreeMap;
use std::path::Path;

use formats::concept::OkfConcept;
use formats::{FileFault, FileFaults};
use serde::{Deserialize, Serialize};
use sys::fs::{self, FilesByPath};
use sys::stored::Stored;
use sys::text::sha256;
use sys::{Error, ErrorCode, Result};

use crate::RECORD_LIMIT;
use crate::store::read_limited;

/// The largest size of all files of a bundle together.
const BYTE_LIMIT: usize = 512 << 20;

/// A bundle of the Open Knowledge Format (OKF), read into memory: a folder of Markdown files in which records are
/// exchanged with other tools.
#[derive(Default)]
pub struct OkfBundle {
    /// The content of each file, by its path in the bundle.
    pub(super) files: FilesByPath,
    /// The faults of the files that could not be read, each under its path in the bundle.
    pub(super) unread: FileFaults,
}

/// The file `lyx-bundle.json`, which lists the files that lyx's export has written into a bundle, so that later edits
/// can be detected. OKF's root index has no room for this.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct BundleManifest {
    /// Whether every record could be read.
    pub complete: bool,
    /// The SHA-256 of each other file.
    pub files: BTreeMap<String, String>,
}

impl Stored for BundleManifest {
    const VERSION: u32 = 1;
}

impl BundleManifest {
    pub const FILE: &str = "lyx-bundle.json";
}

impl OkfBundle {
    /// Reads all files below `folder`, except hidden files, symbolic links and `node_modules`.
    pub fn read(folder: &Path) -> Result<Self> {
        let refuse = |why: String| {
            Error::new(ErrorCode::BadInput, format!("{} {why}", folder.display()))
                .hint("name the folder that has the bundle's index.md")
        };
        if !folder.is_dir() {
            return Err(refuse("is no folder".to_owned()));
        }
        let mut bundle = Self { files: FilesByPath::new(), unread: FileFaults::default() };
        let mut bytes = 0;
        let mut waiting = fs::entries(folder)?;
        while let Some(file) = waiting.pop() {
            let path = file.strip_prefix(folder).unwrap_or(&file).to_string_lossy().into_owned();
            if formats::plan::is_junk_file(&path) || file.is_symlink() || file.ends_with("node_modules") {
                continue;
            }
            match (!file.is_dir()).then(|| read_limited(&file)) {
                None => waiting.extend(fs::entries(&file)?),
                Some(Ok(content)) => bytes += bundle.files.entry(path).or_insert(content).len(),
                Some(Err(faults)) => {
                    bundle.unread.0.extend(faults.0.into_iter().map(|it| FileFault { file: path.clone(), ..it }))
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

    /// Returns whether lyx has written the bundle, so that its concepts are known by their ids.
    pub fn is_an_export(&self) -> bool {
        self.files.contains_key(BundleManifest::FILE)
    }

    /// Returns the path and content of every Markdown file but the indexes and the logs.
    pub(super) fn concepts(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let is_concept = |path: &str| path.ends_with(".md") && !["index.md", "log.md"].contains(&name_of(path));
        self.files
            .iter()
            .filter(move |(path, _)| is_concept(path))
            .map(|(path, bytes)| (path.as_str(), bytes.as_slice()))
    }

    /// Returns the files that ClickHouse's Loom counts as concepts.
    pub(super) fn strict_concepts(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.concepts().filter(|(path, _)| !is_supporting_file(path))
    }

    /// Parses a Markdown file that need not have front matter. Returns `None` if it is missing or malformed.
    pub(super) fn page(&self, path: &str) -> Option<OkfConcept> {
        OkfConcept::parse_with_optional_front_matter(path, self.files.get(path)?).ok()
    }

    /// Returns the hash of all concepts, as ClickHouse's Loom computes it for `loom.corpus_digest`.
    pub(super) fn corpus_digest(&self) -> String {
        sha256(self.strict_concepts().map(|(_, bytes)| sha256(bytes)).collect::<String>())
    }

    /// Fails unless the bundle says that it is complete, and its concepts are as they were exported.
    pub(super) fn require_intact(&self) -> Result<()> {
        let manifest = self
            .files
            .get(BundleManifest::FILE)
            .map(|bytes| sys::stored::decode::<BundleManifest>(bytes, BundleManifest::FILE.as_ref()))
            .transpose()?;
        let loom_block = self.page("index.md").and_then(|index| index.front.get("loom").cloned()).unwrap_or_default();
        let (is_complete, is_unedited) = match manifest {
            Some(BundleManifest { complete, files }) => {
                let is_same =
                    |(path, hash): (&String, &String)| self.files.get(path).is_some_and(|bytes| sha256(bytes) == *hash);
                (
                    complete,
                    files.iter().all(is_same) && self.strict_concepts().all(|(path, _)| files.contains_key(path)),
                )
            }
            None => (loom_block["complete"] == true, loom_block["corpus_digest"] == self.corpus_digest()),
        };
        let why = match (is_complete && self.strict_concepts().next().is_some(), is_unedited) {
            (true, true) => return Ok(()),
            (false, _) => "is empty, or does not say that it is complete",
            (true, false) => "has been edited since its export",
        };
        Err(Error::new(
            ErrorCode::BadInput,
            format!("nothing is imported: the bundle {why}, so it cannot say what to prune"),
        )
        .hint("export it anew, or leave --prune out"))
    }
}

/// Returns whether ClickHouse's Loom takes this Markdown file for supporting material, and not for a concept.
pub(super) fn is_supporting_file(path: &str) -> bool {
    ["README.md", "AGENTS.md"].contains(&name_of(path)) || path.starts_with("evidence/") || path.starts_with("digests/")
}

pub(super) fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Returns the folder of `path` with its closing slash, or an empty text at the top.
pub(super) fn folder_of(path: &str) -> &str {
    path.strip_suffix(name_of(path)).unwrap_or_default()
}

/// Returns the path in the bundle that a link in the file `from` leads to, or `None` if it leads elsewhere.
pub(super) fn resolve(from: &str, link: &str) -> Option<String> {
    let link = link.split(['#', '?']).next().filter(|link| !link.is_empty() && !link.contains(':'))?;
    let link = percent_encoding::percent_decode_str(link).decode_utf8_lossy();
    formats::repository_path(&link.strip_prefix('/').map_or(format!("{}{link}", folder_of(from)), String::from)).ok()
}

/// Returns the paths in the bundle that `body`, the text of the file `from`, links to.
pub(super) fn links_in(from: &str, body: &str) -> Vec<String> {
    use pulldown_cmark::{Event, Options, Parser, Tag};
    let link =
        |event| if let Event::Start(Tag::Link { dest_url, .. }) = event { resolve(from, &dest_url) } else { None };
    Parser::new_ext(body, Options::ENABLE_FOOTNOTES).filter_map(link).collect()
}
