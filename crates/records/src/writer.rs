//! Changing records. One writer works at a time, and its changes become one commit of the board, or none.

use std::collections::BTreeMap;

use fabric::{Hub, SharedBranchStore};
use sys::text::one_line;
use sys::{Error, ErrorCode, Result, fs};

use crate::store::FOLDER;
use crate::{RECORD_LIMIT, Record, RecordCatalog, RecordId, RecordStore};

/// A transaction on a hub's records: it gathers changes in memory, and [`RecordStoreWriter::commit`] saves them as one
/// commit of the board. Only one works on a hub at a time.
pub struct RecordStoreWriter {
    record_store: RecordStore,
    /// The board, opened for writing. `None` in a dry run.
    shared: Option<SharedBranchStore>,
    /// All records, with the changes so far.
    pub catalog: RecordCatalog,
    /// The author of the changes, as OKF writes it: `human:NAME` or `process:NAME`.
    pub by: String,
    /// The new content of each changed file, by its path in the records' folder. `None` removes the file.
    files: BTreeMap<String, Option<Vec<u8>>>,
}

impl RecordStoreWriter {
    pub fn open(hub: &Hub, by: &str) -> Result<Self> {
        let shared = Some(hub.board().open()?);
        Ok(Self { shared, ..Self::dry_run(RecordStore::of(hub), by)? })
    }

    /// Returns a writer whose changes are never saved.
    pub fn dry_run(record_store: RecordStore, by: &str) -> Result<Self> {
        Ok(Self {
            catalog: record_store.catalog()?,
            record_store,
            shared: None,
            by: by.to_owned(),
            files: BTreeMap::new(),
        })
    }

    pub fn record_store(&self) -> &RecordStore {
        &self.record_store
    }

    /// Adds a record, and returns its id and whether it is new. If a record of the same kind and text exists, that
    /// one's id is returned, and nothing is added.
    pub fn add(&mut self, record: Record) -> Result<(RecordId, bool)> {
        if record.kind == crate::RecordKind::Contract {
            return Err(Error::new(ErrorCode::BadInput, "a contract is written as YAML").hint("lyx contract put FILE"));
        }
        let plain = |text: &str| one_line(text).to_lowercase();
        let ids: Vec<RecordId> = RecordId::candidates(record.kind, &plain(&record.text)).collect();
        let is_twin = |other: &&Record| other.kind == record.kind && plain(&other.text) == plain(&record.text);
        if let Some(twin) = ids.iter().map_while(|id| self.catalog.get(id)).find(is_twin) {
            return Ok((twin.id.clone(), false));
        }
        let id = self.free_id(ids)?;
        self.put(Record { id: id.clone(), ..record }).map(|()| (id, true))
    }

    /// Returns the first of `candidates` that neither a record nor a file has.
    pub(crate) fn free_id(&self, candidates: impl IntoIterator<Item = RecordId>) -> Result<RecordId> {
        let is_free = |id: &RecordId| self.catalog.get(id).is_none() && !fs::occupied(&self.record_store.file_of(id));
        let free = candidates.into_iter().find(is_free);
        free.ok_or_else(|| {
            Error::new(ErrorCode::BadInput, "every id for this record is taken").hint("word it another way")
        })
    }

    /// Applies `change` to the record that a person has named as `typed`, and returns that record's id.
    pub fn change(&mut self, typed: &str, change: impl FnOnce(&mut Record, &Self) -> Result<()>) -> Result<RecordId> {
        let mut record = self.catalog.require(typed)?.clone();
        change(&mut record, self)?;
        let id = record.id.clone();
        self.put(record).map(|()| id)
    }

    /// Adds or replaces a record under its own id. Refuses one that passes a limit, or that could not be read back.
    pub(crate) fn put(&mut self, record: Record) -> Result<()> {
        let known = self.catalog.get(&record.id);
        let name = format!("{}.md", record.id);
        let file = record.to_markdown();
        let refuse = |message: String, hint: &str| Err(Error::new(ErrorCode::BadInput, message).hint(hint));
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

    pub(crate) fn remove(&mut self, id: &RecordId) {
        self.catalog.records.remove(id);
        self.put_file(format!("{id}.md"), None);
    }

    pub(crate) fn put_file(&mut self, path: String, content: Option<Vec<u8>>) {
        self.files.insert(path, content);
    }

    /// Commits the changes to the board and rebuilds the index. Returns whether anything has changed, which in a dry
    /// run is never so.
    pub fn commit(self, subject: &str) -> Result<bool> {
        let (Some(SharedBranchStore { store, .. }), is_changed) = (&mut { self.shared }, !self.files.is_empty()) else {
            return Ok(false);
        };
        for (path, content) in self.files {
            match content {
                Some(content) => store.write(format!("{FOLDER}/{path}"), content),
                None => store.remove(&format!("{FOLDER}/{path}"))?,
            }
        }
        store.commit(subject)?;
        self.record_store.rebuild_index().map(|()| is_changed)
    }
}
