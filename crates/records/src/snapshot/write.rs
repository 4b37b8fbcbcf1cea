//! Writing a hub's records as a snapshot.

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
use super::{IMPLEMENTATIONS, MANIFEST, SnapshotRow, TABLES, VERSION};
use crate::okf::RecordExportReport;
use crate::{Anchor, AnchorStatus, CodeTarget, ProjectCode, Record, RecordCatalog, RecordId, RecordKind, RecordStore};

/// The keys under which a row of `implementations` lists its requirements, its specs and its patterns.
const OWNERS: [&str; 3] = ["satisfies", "satisfies_specs", "satisfies_patterns"];

/// A request to export a hub's records as a snapshot, the `.loom/*.jsonl` files of the tool jsuppe/loom.
/// [`SnapshotExport::run`] carries it out.
pub struct SnapshotExport<'a> {
    pub store: &'a RecordStore,
    /// The code that anchors are looked up in.
    pub code: &'a ProjectCode,
    /// The folder to write into.
    pub folder: &'a Path,
    /// The project's name, for the manifest.
    pub project: String,
    /// The project's commit, for the manifest.
    pub head: CommitId,
    /// Whether to export also the records that are usually withheld.
    pub with_private: bool,
    /// Whether to overwrite a snapshot that has work which the hub lacks.
    pub force: bool,
}

impl SnapshotExport<'_> {
    /// Exports the records. Only the files whose content would change are written.
    pub fn run(&self) -> Result<RecordExportReport> {
        // A snapshot that is still as this machine last wrote it holds nobody's edits, and is safe to overwrite.
        let state = || {
            TABLES
                .iter()
                .map(|it| Ok(fs::read(&self.folder.join(format!("{it}.jsonl")))?.unwrap_or_default()))
                .collect::<Result<Vec<_>>>()
                .map(sys::text::digest)
        };
        let catalog = self.store.catalog()?;
        let note = format!("snapshot {}", self.folder.display());
        if !self.force && self.store.read_note(&note) != Some(state()?) {
            require_nothing_lost(self.folder, &catalog)?;
        }
        let exported = write(catalog, self)?;
        self.store.write_note(&note, &state()?).map(|()| exported)
    }
}

fn write(mut catalog: RecordCatalog, export: &SnapshotExport<'_>) -> Result<RecordExportReport> {
    let SnapshotExport { code, folder, project, head, with_private, .. } = export;
    let withheld = if *with_private { Vec::new() } else { catalog.remove_withheld() };
    let mut exported = RecordExportReport {
        withheld: withheld.iter().map(RecordId::to_string).collect(),
        faults: catalog.faults.lines(),
        ..RecordExportReport::default()
    };
    let mut tables = BTreeMap::from([(IMPLEMENTATIONS, implementations(&catalog, code)?)]);
    for (table, row) in catalog.all().filter_map(row_of) {
        tables.entry(table).or_default().push(row);
        exported.records += 1;
    }
    fs::make_folder(folder)?;
    let mut counts = SnapshotRow::new();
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

/// Returns the `implementations` table: one row for each place in the code, with all records that are tied to it.
fn implementations(catalog: &RecordCatalog, code: &ProjectCode) -> Result<Vec<SnapshotRow>> {
    let mut rows = BTreeMap::<String, (Value, Value)>::new();
    for record in catalog
        .all()
        .filter(|record| !matches!(record.kind, RecordKind::Concept | RecordKind::Contract | RecordKind::TestSpec))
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
            let key = OWNERS[[RecordKind::Spec, RecordKind::Pattern]
                .iter()
                .position(|it| *it == record.kind)
                .map_or(0, |it| it + 1)];
            let known =
                old[key].as_array().into_iter().flatten().find(|it| it["req_id"] == record.id.as_str()).cloned();
            let link_type = if record.kind == RecordKind::Finding { "evidences" } else { "satisfies" };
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

/// Returns the row for an anchor that was not imported, or `None` for an unchanged anchor to a folder. A symbol is
/// written as its lines. Code that has drifted gets an empty hash, so that it is drift in the snapshot too.
fn plain_row(anchor: &Anchor, record: &Record, code: &ProjectCode) -> Result<Option<Value>> {
    let (at, is_same): (CodeTarget, _) = match code.find(anchor)? {
        AnchorStatus::Same(at) => (at, true),
        AnchorStatus::Changed(at) => (at, false),
        AnchorStatus::Vanished => (anchor.at.clone(), false),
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

/// Returns a row as a line of JSON, as Python writes it: with sorted keys, and a space after each comma and colon.
fn line_of(row: SnapshotRow) -> Vec<u8> {
    /// A JSON formatter that puts a space after each comma and colon, as Python's does.
    struct PythonJsonFormatter;
    impl Formatter for PythonJsonFormatter {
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
    let _ = row.serialize(&mut serde_json::Serializer::with_formatter(&mut line, PythonJsonFormatter));
    line.push(b'\n');
    line
}
