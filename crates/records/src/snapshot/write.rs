use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use git::CommitId;
use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::{Value, json};
use sys::{Result, fs};

use super::read::require_nothing_lost;
use super::rows::row_of;
use super::{IMPLEMENTATIONS, MANIFEST, Row, TABLES, VERSION};
use crate::okf::Exported;
use crate::{Anchor, Catalog, Code, Found, Id, Kind, Library, Record, Target};

const OWNERS: [&str; 3] = ["satisfies", "satisfies_specs", "satisfies_patterns"];

pub struct Export<'a> {
    pub library: &'a Library,
    pub code: &'a Code,
    pub folder: &'a Path,
    /// For the manifest.
    pub project: String,
    pub head: CommitId,
    pub with_private: bool,
    pub force: bool,
}

impl Export<'_> {
    /// Writes the files that would change.
    pub fn run(&self) -> Result<Exported> {
        // A snapshot that is as this machine last wrote it has nobody's work.
        let state = || {
            TABLES
                .iter()
                .map(|it| Ok(fs::read(&self.folder.join(format!("{it}.jsonl")))?.unwrap_or_default()))
                .collect::<Result<Vec<_>>>()
                .map(sys::text::digest)
        };
        let catalog = self.library.catalog()?;
        let note = format!("snapshot {}", self.folder.display());
        if !self.force && self.library.note(&note) != Some(state()?) {
            require_nothing_lost(self.folder, &catalog)?;
        }
        let exported = write(catalog, self)?;
        self.library.keep_note(&note, &state()?).map(|()| exported)
    }
}

fn write(mut catalog: Catalog, export: &Export<'_>) -> Result<Exported> {
    let Export { code, folder, project, head, with_private, .. } = export;
    let withheld = if *with_private { Vec::new() } else { catalog.withhold() };
    let mut exported = Exported {
        withheld: withheld.iter().map(Id::to_string).collect(),
        faults: catalog.faults.lines(),
        ..Exported::default()
    };
    let mut tables = BTreeMap::from([(IMPLEMENTATIONS, implementations(&catalog, code)?)]);
    for (table, row) in catalog.all().filter_map(row_of) {
        tables.entry(table).or_default().push(row);
        exported.records += 1;
    }
    fs::make_folder(folder)?;
    let mut counts = Row::new();
    for table in TABLES {
        let mut rows = tables.remove(table).unwrap_or_default();
        let name = format!("{table}.jsonl");
        rows.sort_by_cached_key(|row| row.get("id").or(row.get("req_id")).map(Value::to_string));
        counts.insert(table.to_owned(), json!(rows.len()));
        let content: Vec<u8> = rows.into_iter().flat_map(line_of).collect();
        if fs::read(&folder.join(&name))?.as_ref() != Some(&content) {
            fs::write(&folder.join(&name), content)?;
            exported.written.push(name);
        }
    }
    if !exported.written.is_empty() || !folder.join(MANIFEST).exists() {
        let at = format!("{:.6}", sys::clock::now()).replace('Z', "+00:00");
        let manifest = json!({ "version": VERSION, "exported_at": at, "project": project, "git_head": head, "entity_counts": counts });
        fs::write(&folder.join(MANIFEST), format!("{manifest:#}\n"))?;
        exported.written.push(MANIFEST.to_owned());
    }
    Ok(exported)
}

/// One row for each place in the code, with all records that are tied to it.
fn implementations(catalog: &Catalog, code: &Code) -> Result<Vec<Row>> {
    let mut rows = BTreeMap::<String, (Value, Value)>::new();
    for record in catalog.all().filter(|record| !matches!(record.kind, Kind::Concept | Kind::Contract | Kind::TestSpec))
    {
        for anchor in &record.own.anchors {
            let Some(new) =
                anchor.snapshot.clone().map_or_else(|| plain_row(anchor, record, code), |row| Ok(Some(row)))?
            else {
                continue;
            };
            let (row, old) = rows.entry(new["id"].to_string()).or_insert_with(|| {
                let mut empty = new.clone();
                OWNERS.iter().for_each(|key| empty[key] = json!([]));
                (empty, new)
            });
            let key =
                OWNERS[[Kind::Spec, Kind::Pattern].iter().position(|it| *it == record.kind).map_or(0, |it| it + 1)];
            let known =
                old[key].as_array().into_iter().flatten().find(|it| it["req_id"] == record.id.as_str()).cloned();
            let link_type = if record.kind == Kind::Finding { "evidences" } else { "satisfies" };
            let claim = || json!({ "link_type": link_type, "req_id": record.id, "req_version": row_of(record).map(|(_, row)| row["timestamp"].clone()) });
            let owner = if key == OWNERS[0] { known.unwrap_or_else(claim) } else { json!(record.id) };
            let Some(owners) =
                row[key].as_array_mut().filter(|it| !it.contains(&owner) && !record.id.as_str().starts_with("CODE-"))
            else {
                continue;
            };
            owners.push(owner);
            owners.sort_by_key(|owner| {
                old[key].as_array().and_then(|all| all.iter().position(|it| it == owner)).unwrap_or(usize::MAX)
            });
        }
    }
    rows.into_values().map(|(row, _)| sys::envelope::fields(row)).collect()
}

/// A symbol is written as its lines. Code that has drifted gets no hash, so that it is drift there too.
fn plain_row(anchor: &Anchor, record: &Record, code: &Code) -> Result<Option<Value>> {
    let (at, is_same): (Target, _) = match code.find(anchor)? {
        Found::Same(at) => (at, true),
        Found::Changed(at) => (at, false),
        Found::Vanished => (anchor.at.clone(), false),
    };
    let hash = if is_same { code.raw_hash(&at)? } else { Some(String::new()) };
    let lines = code.lines_of(&at)?.map_or("all".to_owned(), |lines| lines.to_string());
    Ok(hash.map(|hash| {
        json!({
            "content_hash": hash, "file": at.path, "id": format!("{:.16}", sys::text::sha256(format!("{}:{lines}", at.path))),
            "lines": lines, "symbol_signature_hash": null, "symbol_ticket": null,
            "timestamp": row_of(record).and_then(|(_, row)| row.get("timestamp").cloned()),
        })
    }))
}

/// With sorted keys, and a space after each comma and colon, as Python writes it.
fn line_of(row: Row) -> Vec<u8> {
    struct Spaced;
    impl Formatter for Spaced {
        fn begin_array_value<W: ?Sized + io::Write>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()> {
            writer.write_all(if is_first { b"" } else { b", " })
        }

        fn begin_object_key<W: ?Sized + io::Write>(&mut self, writer: &mut W, is_first: bool) -> io::Result<()> {
            self.begin_array_value(writer, is_first)
        }

        fn begin_object_value<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
            writer.write_all(b": ")
        }
    }
    let mut row = Value::from(row);
    let mut line = Vec::new();
    row.sort_all_objects();
    let _ = row.serialize(&mut serde_json::Serializer::with_formatter(&mut line, Spaced));
    line.push(b'\n');
    line
}
