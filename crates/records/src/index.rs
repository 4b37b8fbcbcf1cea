//! The index: a local copy of all records in one file, in which the records of one path are found without reading the
//! others.
//!
//! The file has a header, a lookup table, and a line for each record. Each copy carries the stamp of the file that it
//! was read from, and counts only while that file has the same stamp. So the index may be stale, torn or gone at any
//! time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Record, RecordKind};

const HEADER: &str = "lyx records index 1";

/// The inode, size and change time (seconds and nanoseconds) of a file or folder, by which a change is noticed without
/// reading it. A folder's stamp changes when its list of files does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileStamp(u64, u64, i64, i64);

/// The index's copy of one record, with the stamp that the record's file had when it was read.
#[derive(Serialize, Deserialize)]
pub(crate) struct RecordIndexEntry {
    pub stamp: FileStamp,
    pub record: Record,
}

/// A key by which records are looked up in the index, such as a path or a symbol that they are tied to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum LookupKey<'a> {
    /// An anchored path, or the file of a contract's implementation.
    Path(&'a str),
    /// The last part of an anchored symbol's name.
    Symbol(&'a str),
    /// The id of a record that another record links to.
    Id(&'a str),
    /// The key of every rule without an anchor, which applies to all code.
    Everywhere,
    /// The key of every contract.
    Contract,
}

/// The opened index file: a local cache of all records, with a table that leads from each [`LookupKey`] to the records
/// that have it.
pub(crate) struct RecordIndex {
    file: BufReader<File>,
    /// The stamp that the records' folder had when the index was written.
    pub folder: FileStamp,
    /// A line for each key, with the offsets of its records' lines.
    table: String,
    /// The offset in the file of the first record's line.
    start: u64,
}

impl FileStamp {
    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().map(|it| Self(it.ino(), it.size(), it.ctime(), it.ctime_nsec()))
    }
}

impl<'a> LookupKey<'a> {
    /// Returns the record's keys, except [`LookupKey::Id`], which depends on the other records.
    pub fn of(record: &'a Record) -> impl Iterator<Item = Self> {
        let anchors = record.own.anchors.iter().flat_map(|anchor| {
            let symbol = anchor.at.symbol().and_then(|name| name.rsplit('.').next());
            [Self::Path(&anchor.at.path)].into_iter().chain(symbol.map(Self::Symbol))
        });
        let contract = record
            .contract_fields()
            .into_iter()
            .flat_map(|fields| fields.implementation.iter().map(|at| Self::Path(&at.path)).chain([Self::Contract]));
        anchors
            .chain(contract)
            .chain((record.kind == RecordKind::Rule && record.own.anchors.is_empty()).then_some(Self::Everywhere))
    }

    fn parse(text: &'a str) -> Self {
        match text.split_at_checked(1) {
            Some(("/", path)) => Self::Path(path),
            Some((":", name)) => Self::Symbol(name),
            Some(("#", id)) => Self::Id(id),
            Some(("=", _)) => Self::Contract,
            _ => Self::Everywhere,
        }
    }

    fn text(self) -> String {
        match self {
            Self::Path(path) => format!("/{path}"),
            Self::Symbol(name) => format!(":{name}"),
            Self::Id(id) => format!("#{id}"),
            Self::Everywhere => "*".to_owned(),
            Self::Contract => "=".to_owned(),
        }
    }
}

impl RecordIndex {
    /// Reads the header and the table. Returns `None` if the file is missing, of another version or of the wrong
    /// length.
    pub fn open(path: &Path) -> Option<Self> {
        let mut file = BufReader::new(File::open(path).ok()?);
        let mut header = String::new();
        file.read_line(&mut header).ok()?;
        let (folder, table_bytes, all_bytes): (FileStamp, usize, u64) =
            serde_json::from_str(header.strip_prefix(HEADER)?).ok()?;
        let start = (header.len() + table_bytes) as u64;
        let mut table = vec![0; (path.metadata().ok()?.len() == start + all_bytes).then_some(table_bytes)?];
        std::io::Read::read_exact(&mut file, &mut table).ok()?;
        Some(Self { file, folder, table: String::from_utf8(table).ok()?, start })
    }

    /// Returns the content of an index file. `folder` is the stamp of the records' folder.
    pub fn encode(folder: FileStamp, entries: &[RecordIndexEntry]) -> String {
        let linked: std::collections::BTreeSet<_> =
            entries.iter().flat_map(|it| &it.record.own.links).map(|it| &it.to).collect();
        let mut table = BTreeMap::<String, String>::new();
        let mut lines = String::new();
        for entry @ RecordIndexEntry { record, .. } in entries {
            for key in
                LookupKey::of(record).chain(linked.contains(&record.id).then(|| LookupKey::Id(record.id.as_str())))
            {
                *table.entry(key.text()).or_default() += &format!(" {}", lines.len());
            }
            lines += &(serde_json::to_string(entry).unwrap_or_default() + "\n");
        }
        let table: String = table.iter().map(|(key, places)| format!("{key}\t{places}\n")).collect();
        format!("{HEADER}{}\n{table}{lines}", serde_json::json!((folder, table.len(), lines.len())))
    }

    pub fn keys(&self) -> impl Iterator<Item = LookupKey<'_>> {
        self.table.lines().filter_map(|line| line.split_once('\t')).map(|(key, _)| LookupKey::parse(key))
    }

    /// Returns the entries that have a key which `is_wanted` accepts, or `None` if the file is damaged.
    pub fn select(&mut self, is_wanted: &dyn Fn(LookupKey<'_>) -> bool) -> Option<Vec<RecordIndexEntry>> {
        let rows = self
            .table
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .filter(|(key, _)| is_wanted(LookupKey::parse(key)));
        let places = rows.flat_map(|(_, places)| places.split_whitespace()).map(|place| place.parse::<u64>().ok());
        let read = |place: u64| {
            let mut line = String::new();
            self.file.seek(SeekFrom::Start(self.start + place)).and_then(|_| self.file.read_line(&mut line)).ok()?;
            serde_json::from_str(&line).ok()
        };
        places.collect::<Option<std::collections::BTreeSet<u64>>>()?.into_iter().map(read).collect()
    }

    pub fn entries(self) -> impl Iterator<Item = RecordIndexEntry> {
        self.file.lines().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok())
    }
}
