//! Merging imported records into a hub, without losing the edits that were made to them in the hub.

use serde::Serialize;
use sys::Result;

use crate::record::ImportOrigin;
use crate::{Record, RecordId, RecordStoreWriter};

/// The options for importing a bundle or a snapshot of records into a hub: the source's name, and whether to overwrite
/// local edits and to remove dropped records.
pub struct RecordImportOptions<'a> {
    /// The name of the bundle or the snapshot, by which a later import knows what this one wrote.
    pub from: &'a str,
    /// Whether an imported record overwrites an edit that was made in the hub.
    pub force: bool,
    /// Whether to remove the records that came from this source earlier, and that it no longer has.
    pub prune: bool,
}

/// The result of importing a bundle or a snapshot: which of the hub's records were added, updated, removed, or left
/// alone because of a conflict.
#[derive(Debug, Default, Serialize)]
pub struct RecordImportReport {
    pub added: Vec<RecordId>,
    pub updated: Vec<RecordId>,
    pub unchanged: usize,
    /// The records that were edited in the hub, and so are left as they are.
    pub conflicts: Vec<RecordId>,
    /// The records that were removed because the source no longer has them.
    pub pruned: Vec<RecordId>,
    /// How many of a bundle's files that are no records were written or removed.
    pub attachments: usize,
}

impl Record {
    /// Returns a hash of the record's file, without the fields that only track imports and exports.
    pub(crate) fn content_hash(&self) -> String {
        let mut bare = self.clone();
        bare.own.imported = None;
        bare.own.exported = None;
        format!("{:.12}", sys::text::sha256(bare.to_markdown()))
    }

    /// Returns whether the record was imported, and has not been edited since.
    fn is_as_imported(&self) -> bool {
        self.own.imported.as_ref().is_some_and(|origin| origin.hash == self.content_hash())
    }
}

impl RecordStoreWriter {
    /// Merges `records` into the hub. Each comes with its path in the bundle, if it is from one. `is_same` says whether
    /// two records would be exported alike.
    pub(crate) fn merge(
        &mut self,
        records: Vec<(Record, Option<String>)>,
        options: &RecordImportOptions<'_>,
        is_same: impl Fn(&Record, &Record) -> bool,
    ) -> Result<RecordImportReport> {
        let mut imported = RecordImportReport::default();
        let ids = std::collections::BTreeSet::from_iter(records.iter().map(|(it, _)| it.id.clone()));
        for (mut record, path) in records {
            let hash = record.content_hash();
            let exported = record.own.exported.take();
            let list = match self.catalog.get(&record.id) {
                Some(old)
                    if is_same(old, &record)
                        || (!options.force && old.own.imported.as_ref().is_some_and(|it| it.hash == hash)) =>
                {
                    imported.unchanged += 1;
                    continue;
                }
                Some(old) if options.force || old.is_as_imported() || exported == Some(old.content_hash()) => {
                    &mut imported.updated
                }
                None if options.force || !sys::fs::occupied(&self.record_store().file_of(&record.id)) => {
                    &mut imported.added
                }
                _ => {
                    imported.conflicts.push(record.id);
                    continue;
                }
            };
            list.push(record.id.clone());
            // A snapshot does not carry these fields reliably, so the hub's values are kept.
            if let Some(old) = self.catalog.get(&record.id).filter(|_| path.is_none()) {
                record.own.private |= old.own.private;
                record.own.test.clone_from(&old.own.test);
            }
            record.own.imported = Some(ImportOrigin { from: options.from.to_owned(), path, hash });
            self.put(record)?;
        }
        let is_dropped = |it: &&Record| {
            options.prune && it.own.imported.as_ref().is_some_and(|it| it.from == options.from) && !ids.contains(&it.id)
        };
        // Exports leave withheld records out, so the absence of one does not mean that it was dropped.
        for record in self.catalog.all().filter(is_dropped).filter(|record| !record.is_withheld()) {
            if options.force || record.is_as_imported() { &mut imported.pruned } else { &mut imported.conflicts }
                .push(record.id.clone());
        }
        imported.pruned.iter().for_each(|id| self.remove(id));
        Ok(imported)
    }
}
