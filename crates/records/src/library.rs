//! Reading a hub's records, from their files as they are. Only [`Library::refresh`] writes, and only the index.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use fabric::Hub;
use formats::{Fault, Faults};
use serde::{Deserialize, Serialize};
use sys::{Result, fs};

use crate::index::{Entry, Index, Key, Stamp};
use crate::{Catalog, Id, Record};

/// On the board.
pub(crate) const FOLDER: &str = "records";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Library {
    pub(crate) folder: PathBuf,
    /// For what is this machine's alone, and can be made again.
    pub(crate) cache: PathBuf,
}

/// Finds a few records among many.
pub(crate) enum Finder<'a> {
    Indexed(&'a Library, Index),
    /// Where the index is behind.
    Read(Catalog),
}

impl Library {
    pub fn of(hub: &Hub) -> Self {
        Self { folder: hub.board_folder().join(FOLDER), cache: hub.local_folder().join("records") }
    }

    /// That of a project without a hub.
    pub fn none() -> Self {
        Self { folder: "/nonexistent".into(), cache: "/nonexistent".into() }
    }

    /// Whether there is any record. That is quick to learn.
    pub fn exists(&self) -> bool {
        self.folder.is_dir()
    }

    pub fn file_of(&self, id: &Id) -> PathBuf {
        self.folder.join(format!("{id}.md"))
    }

    pub fn catalog(&self) -> Result<Catalog> {
        let (entries, faults) = self.entries()?;
        Ok(Catalog { faults, ..entries.into_iter().map(|entry| entry.record).collect() })
    }

    /// Writes the index anew.
    pub fn refresh(&self) -> Result<()> {
        let Some(folder) = Stamp::of(&self.folder) else { return Ok(()) };
        let (entries, faults) = self.entries()?;
        // A broken file can be mended in place, which the folder's stamp would not show.
        let index = Index::encode(if faults.0.is_empty() { folder } else { Stamp::default() }, &entries);
        fs::make_folder(&self.cache).and_then(|()| fs::replace_via(&self.cache, &self.index_file(), index))
    }

    /// What this machine has noted of an import or an export.
    pub fn note(&self, name: &str) -> Option<String> {
        fs::read_text(&self.note_file(name)).ok()
    }

    pub fn keep_note(&self, name: &str, text: &str) -> Result<()> {
        fs::make_folder(&self.cache).and_then(|()| fs::replace_via(&self.cache, &self.note_file(name), text))
    }

    fn note_file(&self, name: &str) -> PathBuf {
        self.cache.join(format!("note-{:.12}", sys::text::sha256(name)))
    }

    pub fn refresh_if_behind(&self) -> Result<()> {
        if self.fresh_index().is_some() { Ok(()) } else { self.refresh() }
    }

    pub(crate) fn finder(&self) -> Result<Finder<'_>> {
        self.fresh_index().map_or_else(
            || self.catalog().inspect(|it| pass_over(&it.faults)).map(Finder::Read),
            |index| Ok(Finder::Indexed(self, index)),
        )
    }

    fn fresh_index(&self) -> Option<Index> {
        Index::open(&self.index_file()).filter(|index| Some(index.folder) == Stamp::of(&self.folder))
    }

    fn index_file(&self) -> PathBuf {
        self.cache.join("index")
    }

    fn entries(&self) -> Result<(Vec<Entry>, Faults)> {
        let copies = Index::open(&self.index_file()).into_iter().flat_map(Index::entries);
        let mut copies: HashMap<Id, Entry> = copies.map(|entry| (entry.record.id.clone(), entry)).collect();
        let mut entries = Vec::new();
        let mut faults = Faults::default();
        for file in fs::entries(&self.folder)? {
            let name = fs::name_of(&file);
            match name.strip_suffix(".md").filter(|stem| !formats::plan::is_debris(stem)).map(str::parse::<Id>) {
                Some(Ok(id)) => entries.extend(faults.gather(self.entry(copies.remove(&id), id)).flatten()),
                Some(Err(_)) if ["README.md", "index.md", "log.md"].contains(&name.as_str()) => {}
                Some(Err(error)) => faults.push(Fault::in_file(&file.to_string_lossy(), format!("{error}; rename it"))),
                None => {}
            }
        }
        Ok((entries, faults))
    }

    /// The `copy` if it still holds. `None` if there is no such file.
    fn entry(&self, copy: Option<Entry>, id: Id) -> Result<Option<Entry>, Faults> {
        let file = self.file_of(&id);
        let Some(stamp) = Stamp::of(&file) else { return Ok(None) };
        let read = || Ok(Entry { stamp, record: Record::parse(id, &file.to_string_lossy(), &bytes_of(&file)?)? });
        copy.filter(|copy| copy.stamp == stamp).map_or_else(read, Ok).map(Some)
    }
}

fn pass_over(faults: &Faults) {
    faults.0.iter().take(3).for_each(|fault| log::warn!("a record is passed over: {fault}"));
}

/// Of a file that is no larger than a text may be.
pub(crate) fn bytes_of(file: &Path) -> Result<Vec<u8>, Faults> {
    let fault = |message: String| Faults::from(Fault::in_file(&file.to_string_lossy(), message));
    if !file.metadata().is_ok_and(|it| it.is_file() && it.len() <= fs::TEXT_LIMIT) {
        return Err(fault("is no plain file within the limit of 2 MiB".to_owned()));
    }
    Ok(fs::read(file).map_err(|error| fault(error.message))?.unwrap_or_default())
}

impl Finder<'_> {
    /// A file that cannot be read is passed over.
    pub fn select(&mut self, is_wanted: &dyn Fn(Key<'_>) -> bool) -> Result<Vec<Record>> {
        match self {
            Self::Indexed(library, index) => {
                let Some(copies) = index.select(is_wanted) else {
                    *self = Self::Read(library.catalog()?);
                    return self.select(is_wanted);
                };
                let fresh = |copy: Entry| {
                    let id = copy.record.id.clone();
                    let entry = library.entry(Some(copy), id);
                    Some(entry.map_err(|faults| pass_over(&faults)).ok()??.record)
                };
                Ok(copies.into_iter().filter_map(fresh).collect())
            }
            Self::Read(catalog) => {
                let is_wanted =
                    |record: &&Record| is_wanted(Key::Id(record.id.as_str())) || Key::of(record).any(is_wanted);
                Ok(catalog.all().filter(is_wanted).cloned().collect())
            }
        }
    }

    pub fn get(&self, id: &Id) -> Option<Record> {
        match self {
            Self::Indexed(library, _) => Some(library.entry(None, id.clone()).ok()??.record),
            Self::Read(catalog) => catalog.get(id).cloned(),
        }
    }

    /// All that are anchored.
    pub fn paths<'a>(&'a self) -> BTreeSet<&'a str> {
        let path = |key: Key<'a>| if let Key::Path(path) = key { Some(path) } else { None };
        match self {
            Self::Indexed(_, index) => index.keys().filter_map(path).collect(),
            Self::Read(catalog) => catalog.all().flat_map(Key::of).filter_map(path).collect(),
        }
    }
}
