//! Taking records in from outside, without losing what was done to them here.

use serde::Serialize;
use sys::Result;

use crate::record::Origin;
use crate::{Id, Record, Writer};

pub struct Merging<'a> {
    /// The name of the bundle or the snapshot, by which a later import knows what this one wrote.
    pub from: &'a str,
    /// Whether what comes in wins over an edit that was made here.
    pub force: bool,
    pub prune: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub added: Vec<Id>,
    pub updated: Vec<Id>,
    pub unchanged: usize,
    /// They were edited here, and are left as they are.
    pub conflicts: Vec<Id>,
    pub pruned: Vec<Id>,
    /// How many other files of a bundle were written or removed.
    pub attachments: usize,
}

impl Record {
    pub(crate) fn content_hash(&self) -> String {
        let mut bare = self.clone();
        bare.own.imported = None;
        bare.own.exported = None;
        format!("{:.12}", sys::text::sha256(bare.file()))
    }

    fn is_as_imported(&self) -> bool {
        self.own.imported.as_ref().is_some_and(|origin| origin.hash == self.content_hash())
    }
}

impl Writer {
    /// Each record comes with its path in a bundle. `is_same` says whether two would be exported alike.
    pub(crate) fn merge(
        &mut self,
        records: Vec<(Record, Option<String>)>,
        merging: &Merging<'_>,
        is_same: impl Fn(&Record, &Record) -> bool,
    ) -> Result<Imported> {
        let mut imported = Imported::default();
        let ids = std::collections::BTreeSet::from_iter(records.iter().map(|(it, _)| it.id.clone()));
        for (mut record, path) in records {
            let hash = record.content_hash();
            let exported = record.own.exported.take();
            let list = match self.catalog.get(&record.id) {
                Some(old)
                    if is_same(old, &record)
                        || (!merging.force && old.own.imported.as_ref().is_some_and(|it| it.hash == hash)) =>
                {
                    imported.unchanged += 1;
                    continue;
                }
                Some(old) if merging.force || old.is_as_imported() || exported == Some(old.content_hash()) => {
                    &mut imported.updated
                }
                None if merging.force || !sys::fs::occupied(&self.library().file_of(&record.id)) => &mut imported.added,
                _ => {
                    imported.conflicts.push(record.id);
                    continue;
                }
            };
            list.push(record.id.clone());
            // Not every format carries these.
            if let Some(old) = self.catalog.get(&record.id).filter(|_| path.is_none()) {
                record.own.private |= old.own.private;
                record.own.test.clone_from(&old.own.test);
            }
            record.own.imported = Some(Origin { from: merging.from.to_owned(), path, hash });
            self.put(record)?;
        }
        let is_dropped = |it: &&Record| {
            merging.prune && it.own.imported.as_ref().is_some_and(|it| it.from == merging.from) && !ids.contains(&it.id)
        };
        // No export says whether such a record is still there.
        for record in self.catalog.all().filter(is_dropped).filter(|record| !record.is_withheld()) {
            if merging.force || record.is_as_imported() { &mut imported.pruned } else { &mut imported.conflicts }
                .push(record.id.clone());
        }
        imported.pruned.iter().for_each(|id| self.remove(id));
        Ok(imported)
    }
}
