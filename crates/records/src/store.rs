//! Reading a hub's records from their files as they are now. Nothing here writes a record: only this machine's index
//! and notes are written.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use fabric::Hub;
use formats::{FileFault, FileFaults};
use serde::{Deserialize, Serialize};
use sys::{Result, fs};

use crate::index::{FileStamp, LookupKey, RecordIndex, RecordIndexEntry};
use crate::{Record, RecordCatalog, RecordId};

/// The folder on the board that holds the records.
pub(crate) const FOLDER: &str = "records";

/// The place where a hub's records are stored, with methods to read them: their folder on the board, and this machine's
/// cache. Records are changed through a [`RecordStoreWriter`](crate::RecordStoreWriter).
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RecordStore {
    /// The folder with one Markdown file for each record.
    pub(crate) folder: PathBuf,
    /// The folder for what belongs to this machine alone and can be made again: the index, notes and embeddings.
    pub(crate) cache: PathBuf,
}

/// A way to look up a few records among many: through the index if that is up to date, or else among all records in
/// memory.
pub(crate) enum RecordFinder<'a> {
    /// The index is up to date, so only the selected records are read.
    Indexed(&'a RecordStore, RecordIndex),
    /// The index is missing, out of date or damaged, so all records have been read.
    Read(RecordCatalog),
}

impl RecordStore {
    pub fn of(hub: &Hub) -> Self {
        Self { folder: hub.board_folder().join(FOLDER), cache: hub.local_folder().join("records") }
    }

    /// Returns an empty store, for a project without a hub.
    pub fn none() -> Self {
        Self { folder: "/nonexistent".into(), cache: "/nonexistent".into() }
    }

    /// Returns whether the records' folder exists, which is a quick way to learn whether there can be any record.
    pub fn exists(&self) -> bool {
        self.folder.is_dir()
    }

    pub fn file_of(&self, id: &RecordId) -> PathBuf {
        self.folder.join(format!("{id}.md"))
    }

    /// Reads all records. Files that cannot be read are listed in the catalog's `faults`.
    pub fn catalog(&self) -> Result<RecordCatalog> {
        let (entries, faults) = self.entries()?;
        Ok(RecordCatalog { faults, ..entries.into_iter().map(|entry| entry.record).collect() })
    }

    /// Writes the index anew from the records' files.
    pub fn rebuild_index(&self) -> Result<()> {
        let Some(folder) = FileStamp::of(&self.folder) else { return Ok(()) };
        let (entries, faults) = self.entries()?;
        // A broken file can be mended in place, which the folder's stamp would not show.
        let index = RecordIndex::encode(if faults.0.is_empty() { folder } else { FileStamp::default() }, &entries);
        fs::make_folder(&self.cache).and_then(|()| fs::replace_via(&self.cache, &self.index_file(), index))
    }

    /// Returns the text that an import or an export has saved on this machine under `name`, if any.
    pub fn read_note(&self, name: &str) -> Option<String> {
        fs::read_text(&self.note_file(name)).ok()
    }

    /// Saves `text` on this machine under `name`, for a later import or export to compare with.
    pub fn write_note(&self, name: &str, text: &str) -> Result<()> {
        fs::make_folder(&self.cache).and_then(|()| fs::replace_via(&self.cache, &self.note_file(name), text))
    }

    fn note_file(&self, name: &str) -> PathBuf {
        self.cache.join(format!("note-{:.12}", sys::text::sha256(name)))
    }

    /// Rebuilds the index if it is missing, or the records' folder has changed since it was written.
    pub fn rebuild_index_if_stale(&self) -> Result<()> {
        if self.fresh_index().is_some() { Ok(()) } else { self.rebuild_index() }
    }

    pub(crate) fn finder(&self) -> Result<RecordFinder<'_>> {
        self.fresh_index().map_or_else(
            || self.catalog().inspect(|it| warn_of_skipped(&it.faults)).map(RecordFinder::Read),
            |index| Ok(RecordFinder::Indexed(self, index)),
        )
    }

    /// Opens the index, unless the records' folder has changed since it was written.
    fn fresh_index(&self) -> Option<RecordIndex> {
        RecordIndex::open(&self.index_file()).filter(|index| Some(index.folder) == FileStamp::of(&self.folder))
    }

    fn index_file(&self) -> PathBuf {
        self.cache.join("index")
    }

    /// Returns all records, and the faults of the files that cannot be read. An unchanged file's record is taken from
    /// the index.
    fn entries(&self) -> Result<(Vec<RecordIndexEntry>, FileFaults)> {
        let copies = RecordIndex::open(&self.index_file()).into_iter().flat_map(RecordIndex::entries);
        let mut copies: HashMap<RecordId, RecordIndexEntry> =
            copies.map(|entry| (entry.record.id.clone(), entry)).collect();
        let mut entries = Vec::new();
        let mut faults = FileFaults::default();
        for file in fs::entries(&self.folder)? {
            let name = fs::name_of(&file);
            match name.strip_suffix(".md").filter(|stem| !formats::plan::is_junk_file(stem)).map(str::parse::<RecordId>)
            {
                Some(Ok(id)) => entries.extend(faults.ok_or_collect(self.entry(copies.remove(&id), id)).flatten()),
                Some(Err(_)) if ["README.md", "index.md", "log.md"].contains(&name.as_str()) => {}
                Some(Err(error)) => {
                    faults.push(FileFault::in_file(&file.to_string_lossy(), format!("{error}; rename it")))
                }
                None => {}
            }
        }
        Ok((entries, faults))
    }

    /// Returns the index's `copy` of a record if the file is unchanged, and otherwise reads the file. Returns `None` if
    /// there is no such file.
    fn entry(&self, copy: Option<RecordIndexEntry>, id: RecordId) -> Result<Option<RecordIndexEntry>, FileFaults> {
        let file = self.file_of(&id);
        let Some(stamp) = FileStamp::of(&file) else { return Ok(None) };
        let read = || {
            Ok(RecordIndexEntry { stamp, record: Record::parse(id, &file.to_string_lossy(), &read_limited(&file)?)? })
        };
        copy.filter(|copy| copy.stamp == stamp).map_or_else(read, Ok).map(Some)
    }
}

/// Warns of the first few files that are skipped because they cannot be read.
fn warn_of_skipped(faults: &FileFaults) {
    faults.0.iter().take(3).for_each(|fault| log::warn!("a record is passed over: {fault}"));
}

/// Reads a file, and fails unless it is a regular file within the size limit for texts.
pub(crate) fn read_limited(file: &Path) -> Result<Vec<u8>, FileFaults> {
    let fault = |message: String| FileFaults::from(FileFault::in_file(&file.to_string_lossy(), message));
    if !file.metadata().is_ok_and(|it| it.is_file() && it.len() <= fs::TEXT_LIMIT) {
        return Err(fault("is no plain file within the limit of 2 MiB".to_owned()));
    }
    Ok(fs::read(file).map_err(|error| fault(error.message))?.unwrap_or_default())
}

impl RecordFinder<'_> {
    /// Returns the records that have a key which `is_wanted` accepts. A file that cannot be read is skipped.
    pub fn select(&mut self, is_wanted: &dyn Fn(LookupKey<'_>) -> bool) -> Result<Vec<Record>> {
        match self {
            Self::Indexed(store, index) => {
                let Some(copies) = index.select(is_wanted) else {
                    *self = Self::Read(store.catalog()?);
                    return self.select(is_wanted);
                };
                let fresh = |copy: RecordIndexEntry| {
                    let id = copy.record.id.clone();
                    let entry = store.entry(Some(copy), id);
                    Some(entry.map_err(|faults| warn_of_skipped(&faults)).ok()??.record)
                };
                Ok(copies.into_iter().filter_map(fresh).collect())
            }
            Self::Read(catalog) => {
                let is_wanted = |record: &&Record| {
                    is_wanted(LookupKey::Id(record.id.as_str())) || LookupKey::of(record).any(is_wanted)
                };
                Ok(catalog.all().filter(is_wanted).cloned().collect())
            }
        }
    }

    pub fn get(&self, id: &RecordId) -> Option<Record> {
        match self {
            Self::Indexed(store, _) => Some(store.entry(None, id.clone()).ok()??.record),
            Self::Read(catalog) => catalog.get(id).cloned(),
        }
    }

    /// Returns every path that some record is tied to, by an anchor or as a contract's implementation.
    pub fn paths<'a>(&'a self) -> BTreeSet<&'a str> {
        let path = |key: LookupKey<'a>| if let LookupKey::Path(path) = key { Some(path) } else { None };
        match self {
            Self::Indexed(_, index) => index.keys().filter_map(path).collect(),
            Self::Read(catalog) => catalog.all().flat_map(LookupKey::of).filter_map(path).collect(),
        }
    }
}
