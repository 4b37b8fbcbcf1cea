//! Changing records. One writer works at a time, and its changes become one commit of the board, or none.

use std::collections::BTreeMap;

use fabric::{Hub, SharedStore};
use sys::text::one_line;
use sys::{Code, Error, Result, fs};

use crate::library::FOLDER;
use crate::{Catalog, Id, Library, RECORD_LIMIT, Record};

pub struct Writer {
    library: Library,
    /// `None` in a dry run.
    shared: Option<SharedStore>,
    /// With the changes so far.
    pub catalog: Catalog,
    /// The actor of OKF that the changes are by.
    pub by: String,
    /// By the path in the records' folder; `None` removes.
    files: BTreeMap<String, Option<Vec<u8>>>,
}

impl Writer {
    pub fn open(hub: &Hub, by: &str) -> Result<Self> {
        let shared = Some(hub.board().open()?);
        Ok(Self { shared, ..Self::dry(Library::of(hub), by)? })
    }

    /// One whose changes go nowhere.
    pub fn dry(library: Library, by: &str) -> Result<Self> {
        Ok(Self { catalog: library.catalog()?, library, shared: None, by: by.to_owned(), files: BTreeMap::new() })
    }

    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Gives its id, and whether it is new: one of the same kind and words is not added again.
    pub fn add(&mut self, record: Record) -> Result<(Id, bool)> {
        if record.kind == crate::Kind::Contract {
            return Err(Error::new(Code::BadInput, "a contract is written as YAML").hint("lyx contract put FILE"));
        }
        let plain = |text: &str| one_line(text).to_lowercase();
        let ids: Vec<Id> = Id::candidates(record.kind, &plain(&record.text)).collect();
        let is_twin = |other: &&Record| other.kind == record.kind && plain(&other.text) == plain(&record.text);
        if let Some(twin) = ids.iter().map_while(|id| self.catalog.get(id)).find(is_twin) {
            return Ok((twin.id.clone(), false));
        }
        let id = self.free_id(ids)?;
        self.put(Record { id: id.clone(), ..record }).map(|()| (id, true))
    }

    pub(crate) fn free_id(&self, candidates: impl IntoIterator<Item = Id>) -> Result<Id> {
        let is_free = |id: &Id| self.catalog.get(id).is_none() && !fs::occupied(&self.library.file_of(id));
        let free = candidates.into_iter().find(is_free);
        free.ok_or_else(|| Error::new(Code::BadInput, "every id for this record is taken").hint("word it another way"))
    }

    /// Applies `change` to the record that a person has named.
    pub fn change(&mut self, typed: &str, change: impl FnOnce(&mut Record, &Self) -> Result<()>) -> Result<Id> {
        let mut record = self.catalog.require(typed)?.clone();
        change(&mut record, self)?;
        let id = record.id.clone();
        self.put(record).map(|()| id)
    }

    /// Refuses what could not be read back.
    pub(crate) fn put(&mut self, record: Record) -> Result<()> {
        let known = self.catalog.get(&record.id);
        let name = format!("{}.md", record.id);
        let file = record.file();
        let refuse = |message: String, hint: &str| Err(Error::new(Code::BadInput, message).hint(hint));
        if known == Some(&record) {
            return Ok(());
        }
        if known.is_none() && self.catalog.records.len() >= RECORD_LIMIT {
            return refuse(
                format!("the hub would pass its limit of {RECORD_LIMIT} records"),
                "delete the files of some",
            );
        }
        if file.len() as u64 > fs::TEXT_LIMIT / 2 {
            return refuse(format!("{} would be larger than the limit of 1 MiB", record.id), "shorten it");
        }
        match Record::parse(record.id.clone(), &name, file.as_bytes()) {
            Ok(read) => self.catalog.records.insert(read.id.clone(), read),
            Err(faults) => return refuse(faults.lines().join("\n"), "shorten it"),
        };
        self.put_file(name, Some(file.into_bytes()));
        Ok(())
    }

    pub(crate) fn remove(&mut self, id: &Id) {
        self.catalog.records.remove(id);
        self.put_file(format!("{id}.md"), None);
    }

    pub(crate) fn put_file(&mut self, path: String, content: Option<Vec<u8>>) {
        self.files.insert(path, content);
    }

    /// Says whether anything has changed.
    pub fn commit(self, subject: &str) -> Result<bool> {
        let (Some(SharedStore { store, .. }), is_changed) = (&mut { self.shared }, !self.files.is_empty()) else {
            return Ok(false);
        };
        for (path, content) in self.files {
            match content {
                Some(content) => store.write(format!("{FOLDER}/{path}"), content),
                None => store.remove(&format!("{FOLDER}/{path}"))?,
            }
        }
        store.commit(subject)?;
        self.library.refresh().map(|()| is_changed)
    }
}
