//! A local copy of all records in one file, in which those of one path are found without reading the others.
//!
//! It has a header, a table, and a line for each record. Each copy names the state of the file that
//! it was read from, and counts only while that holds. So the index may be stale, torn or gone at any time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Kind, Record};

const HEADER: &str = "lyx records index 1";

/// Changes whenever a file does, or the list of a folder's files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp(u64, u64, i64, i64);

#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub stamp: Stamp,
    pub record: Record,
}

/// What records are looked up by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Key<'a> {
    Path(&'a str),
    /// The last part of an anchored symbol's name.
    Symbol(&'a str),
    /// Of a record that another links to.
    Id(&'a str),
    /// Of a rule without an anchor.
    Everywhere,
    Contract,
}

pub(crate) struct Index {
    file: BufReader<File>,
    /// Of the records' folder.
    pub folder: Stamp,
    table: String,
    /// Where the first record's line begins.
    start: u64,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().map(|it| Self(it.ino(), it.size(), it.ctime(), it.ctime_nsec()))
    }
}

impl<'a> Key<'a> {
    pub fn of(record: &'a Record) -> impl Iterator<Item = Self> {
        let anchors = record.own.anchors.iter().flat_map(|anchor| {
            let symbol = anchor.at.symbol().and_then(|name| name.rsplit('.').next());
            [Self::Path(&anchor.at.path)].into_iter().chain(symbol.map(Self::Symbol))
        });
        let contract = record
            .binding()
            .into_iter()
            .flat_map(|binding| binding.implementation.iter().map(|at| Self::Path(&at.path)).chain([Self::Contract]));
        anchors
            .chain(contract)
            .chain((record.kind == Kind::Rule && record.own.anchors.is_empty()).then_some(Self::Everywhere))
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

impl Index {
    pub fn open(path: &Path) -> Option<Self> {
        let mut file = BufReader::new(File::open(path).ok()?);
        let mut header = String::new();
        file.read_line(&mut header).ok()?;
        let (folder, table_bytes, all_bytes): (Stamp, usize, u64) =
            serde_json::from_str(header.strip_prefix(HEADER)?).ok()?;
        let start = (header.len() + table_bytes) as u64;
        let mut table = vec![0; (path.metadata().ok()?.len() == start + all_bytes).then_some(table_bytes)?];
        std::io::Read::read_exact(&mut file, &mut table).ok()?;
        Some(Self { file, folder, table: String::from_utf8(table).ok()?, start })
    }

    pub fn encode(folder: Stamp, entries: &[Entry]) -> String {
        let linked: std::collections::BTreeSet<_> =
            entries.iter().flat_map(|it| &it.record.own.links).map(|it| &it.to).collect();
        let mut table = BTreeMap::<String, String>::new();
        let mut lines = String::new();
        for entry @ Entry { record, .. } in entries {
            for key in Key::of(record).chain(linked.contains(&record.id).then(|| Key::Id(record.id.as_str()))) {
                *table.entry(key.text()).or_default() += &format!(" {}", lines.len());
            }
            lines += &(serde_json::to_string(entry).unwrap_or_default() + "\n");
        }
        let table: String = table.iter().map(|(key, places)| format!("{key}\t{places}\n")).collect();
        format!("{HEADER}{}\n{table}{lines}", serde_json::json!((folder, table.len(), lines.len())))
    }

    pub fn keys(&self) -> impl Iterator<Item = Key<'_>> {
        self.table.lines().filter_map(|line| line.split_once('\t')).map(|(key, _)| Key::parse(key))
    }

    /// `None` if the file is damaged.
    pub fn select(&mut self, is_wanted: &dyn Fn(Key<'_>) -> bool) -> Option<Vec<Entry>> {
        let rows =
            self.table.lines().filter_map(|line| line.split_once('\t')).filter(|(key, _)| is_wanted(Key::parse(key)));
        let places = rows.flat_map(|(_, places)| places.split_whitespace()).map(|place| place.parse::<u64>().ok());
        let read = |place: u64| {
            let mut line = String::new();
            self.file.seek(SeekFrom::Start(self.start + place)).and_then(|_| self.file.read_line(&mut line)).ok()?;
            serde_json::from_str(&line).ok()
        };
        places.collect::<Option<std::collections::BTreeSet<u64>>>()?.into_iter().map(read).collect()
    }

    pub fn entries(self) -> impl Iterator<Item = Entry> {
        self.file.lines().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok())
    }
}
