//! Reading a snapshot's files as records, and importing those.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use formats::{FileFault, FileFaults};
use serde_json::{Value, json};
use symbols::LineRange;
use sys::{Error, ErrorCode, Result, fs};

use super::rows::{record_of, row_of};
use super::{IMPLEMENTATIONS, MANIFEST, SnapshotRow, SnapshotRowExtras, TABLES, VERSION};
use crate::code::RAW;
use crate::{
    Anchor, CodeTarget, FilePart, Record, RecordId, RecordImportOptions, RecordImportReport, RecordKind, RecordState,
    RecordStoreWriter,
};

/// The largest size of one file of a snapshot.
const BYTE_LIMIT: u64 = 128 << 20;

/// The records that were read from a snapshot, ready to be imported. A snapshot is the folder of `.loom/*.jsonl` files
/// that the tool jsuppe/loom exports.
pub struct JsonlSnapshot(BTreeMap<RecordId, Record>);

impl JsonlSnapshot {
    /// Reads the snapshot in `folder`, which is `.loom` or has that in it.
    pub fn read(folder: &Path) -> Result<Self> {
        let folder = &Some(folder.join(".loom")).filter(|inner| inner.is_dir()).unwrap_or(folder.to_owned());
        let refuse = |code, why: String| Error::new(code, format!("{} {why}", folder.display()));
        let manifest: Value = serde_json::from_str(&text_of(&folder.join(MANIFEST))?).unwrap_or_default();
        match manifest["version"].as_str() {
            Some(VERSION) => {}
            Some(other) => {
                return Err(refuse(
                    ErrorCode::NewerFormat,
                    format!("is a snapshot of version {other}, and lyx reads {VERSION}"),
                )
                .hint("install a newer lyx"));
            }
            None => {
                return Err(refuse(ErrorCode::BadInput, format!("has no {MANIFEST} of a snapshot"))
                    .hint("name the folder .loom; for OKF: lyx okf import DIR"));
            }
        }
        let mut snapshot = Self(BTreeMap::new());
        let mut faults = FileFaults::default();
        // The implementations come last, since they are added as anchors to the records of the other tables.
        for table in TABLES.into_iter().filter(|table| *table != IMPLEMENTATIONS).chain([IMPLEMENTATIONS]) {
            let name = format!("{table}.jsonl");
            for (line, number) in
                text_of(&folder.join(&name))?.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty())
            {
                let row = serde_json::from_str(line)
                    .map_err(|error| Error::new(ErrorCode::BadInput, format!("is no JSON object: {error}")));
                faults.0.extend(
                    row.and_then(|row| snapshot.add(table, &row))
                        .err()
                        .map(|error| FileFault::at(&name, number, error.message)),
                );
            }
        }
        faults.0.truncate(20);
        faults
            .into_result(Some(()))
            .map_err(|faults| faults.into_error(ErrorCode::BadInput).hint("mend those lines; nothing is imported"))?;
        let words: BTreeMap<RecordId, String> =
            snapshot.0.iter().map(|(id, record)| (id.clone(), record.wording_hash())).collect();
        for link in snapshot.0.values_mut().flat_map(|record| &mut record.own.links) {
            link.seen = words.get(&link.to).cloned().unwrap_or_default();
        }
        Ok(snapshot)
    }

    fn add(&mut self, table: &str, row: &SnapshotRow) -> Result<()> {
        if table == IMPLEMENTATIONS {
            return self.add_anchors(&json!(row));
        }
        let record = record_of(table, row)?;
        self.0
            .insert(record.id.clone(), record)
            .map_or(Ok(()), |twin| Err(Error::new(ErrorCode::BadInput, format!("{} is given twice", twin.id))))
    }

    /// Adds a row of the `implementations` table as an anchor to each record that the row names.
    fn add_anchors(&mut self, row: &Value) -> Result<()> {
        let list = |key: &str| row[key].as_array().into_iter().flatten();
        let requirements = list("satisfies").map(|it| &it["req_id"]);
        let owners =
            requirements.chain(list("satisfies_specs")).chain(list("satisfies_patterns")).filter_map(Value::as_str);
        let mut owners: Vec<RecordId> = owners.map(str::parse).collect::<Result<_>>()?;
        owners.extend(
            owners
                .is_empty()
                .then(|| format!("CODE-{}", row["id"].as_str().unwrap_or_default()).parse())
                .transpose()?,
        );
        // A path outside the project is made relative, so its anchor is kept and shows as code that is gone.
        let path = row["file"]
            .as_str()
            .unwrap_or_default()
            .replace('\\', "/")
            .replace(':', "")
            .trim_start_matches(['/', '.'])
            .to_owned();
        let path = row["file"]
            .as_str()
            .and_then(|file| file.parse::<CodeTarget>().ok())
            .map_or_else(|| path.parse::<CodeTarget>(), Ok)?
            .path;
        let at = CodeTarget {
            path,
            part: row["lines"].as_str().and_then(LineRange::parse).map_or(FilePart::Whole, FilePart::Lines),
        };
        for id in owners {
            let record = self.0.entry(id.clone()).or_insert_with(|| placeholder_record(id));
            let hash = format!("{RAW}{}", row["content_hash"].as_str().unwrap_or_default());
            record.own.anchors.push(Anchor {
                at: at.clone(),
                hash,
                seen: record.wording_hash(),
                commit: None,
                snapshot: Some(row.clone()),
            });
        }
        Ok(())
    }
}

/// Fails if the snapshot in `folder` has a record that the hub has neither exported nor imported, since an export would
/// overwrite that.
pub(super) fn require_nothing_lost(folder: &Path, catalog: &crate::RecordCatalog) -> Result<()> {
    let there = folder.join(MANIFEST).exists().then(|| JsonlSnapshot::read(folder)).transpose()?;
    let is_known = |new: &Record| {
        let is_taken_in = |old: &Record| old.own.imported.as_ref().is_some_and(|it| it.hash == new.content_hash());
        // The format gives a test spec no id of its own.
        let mut olds =
            catalog.get(&new.id).into_iter().chain(catalog.all().take_while(|_| new.kind == RecordKind::TestSpec));
        olds.any(|old| is_same(old, new) || is_taken_in(old))
    };
    let lost: Vec<&str> =
        there.iter().flat_map(|it| it.0.values()).filter(|it| !is_known(it)).map(|it| it.id.as_str()).collect();
    let message = format!(
        "nothing is exported: {} has work that the hub lacks: {}",
        folder.display(),
        sys::text::list_first_few(&lost)
    );
    let error =
        Error::new(ErrorCode::UnsavedWork, message).hint("lyx record import").hint("or to drop it, add --force");
    if lost.is_empty() { Ok(()) } else { Err(error) }
}

/// Returns whether the two records would be exported alike. A placeholder counts as the same as the record that it
/// stands for, so that it never replaces that.
fn is_same(old: &Record, new: &Record) -> bool {
    let paths = |record: &Record| BTreeSet::from_iter(record.own.anchors.iter().map(|it| it.at.path.clone()));
    let rows = |record: &Record| Vec::from_iter(record.own.anchors.iter().filter_map(|it| it.snapshot.clone()));
    let has_same_code = || paths(old) == paths(new) && rows(old).iter().all(|row| rows(new).contains(row));
    (row_of(old) == row_of(new) && has_same_code()) || (row_of(new).is_none() && row_of(old).is_some())
}

/// Makes an archived placeholder for a record that the snapshot ties code to, but has no row for.
fn placeholder_record(id: RecordId) -> Record {
    let kind = [RecordKind::Spec, RecordKind::Pattern]
        .into_iter()
        .find(|kind| id.as_str().starts_with(kind.prefix()))
        .unwrap_or_default();
    let mut record = Record { id, ..Record::new(kind, "A snapshot ties code to this id, and has no such record.", "") };
    record.front.shift_remove("generated");
    record.own.state = RecordState::Archived;
    record.own.snapshot = Some(SnapshotRowExtras { absent: true, ..SnapshotRowExtras::default() });
    record
}

/// Reads a file of the snapshot. Returns an empty text if there is no such file.
fn text_of(file: &Path) -> Result<String> {
    let bytes = if file.metadata().is_ok_and(|it| it.len() > BYTE_LIMIT) {
        None
    } else {
        Some(fs::read(file)?.unwrap_or_default())
    };
    let why = format!("{} is no UTF-8 text within the limit of {} MiB", file.display(), BYTE_LIMIT >> 20);
    bytes
        .as_deref()
        .and_then(sys::text::decode)
        .ok_or_else(|| Error::new(ErrorCode::BadInput, why).hint("export the snapshot anew"))
}

impl RecordStoreWriter {
    pub fn import_snapshot(
        &mut self,
        snapshot: JsonlSnapshot,
        options: &RecordImportOptions<'_>,
    ) -> Result<RecordImportReport> {
        self.merge(snapshot.0.into_values().map(|record| (record, None)).collect(), options, is_same)
    }
}
