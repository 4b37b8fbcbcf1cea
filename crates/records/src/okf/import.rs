//! Importing a bundle's concepts as records.

use std::collections::BTreeMap;

use formats::{FileFault, FileFaults};
use serde_json::Value;
use sys::fs::FilesByPath;
use sys::{ErrorCode, Result};

use super::bundle::{BundleManifest, is_supporting_file, name_of, resolve};
use super::export::derived_value_hash;
use super::{ATTACHMENTS, OkfBundle};
use crate::{
    LinkRelation, Record, RecordCatalog, RecordId, RecordImportOptions, RecordImportReport, RecordLink,
    RecordStoreWriter,
};

impl OkfBundle {
    /// Returns the bundle's concepts as records, so that they can be checked without a hub.
    pub fn catalog(&self) -> Result<RecordCatalog> {
        if self.concepts().next().is_none() && !self.is_an_export() {
            return Err(sys::Error::new(ErrorCode::BadInput, "the folder is no bundle").hint("lyx okf export DIR"));
        }
        Ok(self.records("", &RecordCatalog::default())?.into_values().collect())
    }

    /// Returns the bundle's concepts as records, by their paths. `from` is the bundle's name. A concept keeps the id
    /// that an earlier import into `known` gave it.
    pub(super) fn records(&self, from: &str, known: &RecordCatalog) -> Result<BTreeMap<String, Record>> {
        let origins = known
            .all()
            .filter_map(|it| Some((it.own.imported.as_ref().filter(|it| it.from == from)?.path.as_deref()?, &it.id)));
        let given = BTreeMap::from_iter(origins);
        let mut taken = BTreeMap::new();
        let mut records = BTreeMap::new();
        let mut faults = FileFaults(self.unread.0.iter().filter(|it| it.file.ends_with(".md")).cloned().collect());
        let mut unlinked = std::collections::BTreeSet::new();
        for (path, bytes) in self.concepts() {
            let parsed = Record::parse(RecordId::default(), path, bytes);
            if is_supporting_file(path) && (parsed.is_err() || path.contains('/')) {
                continue;
            }
            let Some(mut record) = faults.ok_or_collect(parsed) else { continue };
            let new = || {
                RecordId::candidates(record.kind, &format!("{from}/{path}"))
                    .find(|id| known.get(id).is_none() && !taken.contains_key(id))
            };
            record.id = record.own.id.clone().or(given.get(path).copied().cloned()).or_else(new).unwrap_or_default();
            // An exported record already has links for its own `relates_to` edges, and their paths may by now lead
            // to other files. So those edges are not turned into links again.
            let is_exported = record.own.id.take().is_some();
            unlinked.extend((!is_exported || record.own.derived.contains_key("relates_to")).then_some(path));
            if let Some(other) = taken.insert(record.id.clone(), path) {
                faults.push(FileFault::in_file(path, format!("has the id of {other}; remove its `lyx.id`")));
            }
            let derived = std::mem::take(&mut record.own.derived);
            record.front.retain(|key, value| derived.get(key).is_none_or(|mark| *mark != derived_value_hash(value)));
            records.insert(path.to_owned(), record);
        }
        faults.into_result(Some(())).map_err(|faults| {
            let more = faults.0.len().checked_sub(20).filter(|more| *more > 0).map(|more| format!("and {more} more"));
            let lines = faults.lines().into_iter().take(20).chain(more).collect::<Vec<_>>().join("\n");
            sys::Error::new(ErrorCode::BadInput, format!("the bundle cannot be read:\n{lines}"))
                .hint("lyx okf lint DIR")
        })?;
        let others: BTreeMap<String, (RecordId, String)> =
            records.iter().map(|(path, it)| (path.clone(), (it.id.clone(), it.wording_hash()))).collect();
        for (path, record) in records.iter_mut().filter(|(path, _)| unlinked.contains(path.as_str())) {
            let link = |edge: &Value| {
                let (to, seen) = others.get(&resolve(path, edge["path"].as_str()?)?)?.clone();
                Some(RecordLink {
                    kind: edge["kind"].as_str().and_then(|it| it.parse().ok()).unwrap_or(LinkRelation::RelatedTo),
                    to,
                    seen,
                })
            };
            let edges = record.front.get("relates_to").and_then(Value::as_array).into_iter().flatten().filter_map(link);
            let is_new =
                |new: &RecordLink| record.own.links.iter().all(|old| (old.kind, &old.to) != (new.kind, &new.to));
            let new: Vec<RecordLink> = edges.filter(is_new).collect();
            record.own.links.extend(new);
        }
        Ok(records)
    }
}

impl RecordStoreWriter {
    /// Merges the bundle's concepts into the hub's records, and keeps its other files as attachments.
    pub fn import_bundle(
        &mut self,
        bundle: &OkfBundle,
        options: &RecordImportOptions<'_>,
    ) -> Result<RecordImportReport> {
        let records = bundle.records(options.from, &self.catalog)?;
        options.prune.then(|| bundle.require_intact()).transpose()?;
        bundle.unread.0.iter().for_each(|fault| log::warn!("left out: {fault}"));

        let attachments_folder = format!("{ATTACHMENTS}/{}", options.from);
        let folder = self.record_store().folder.join(&attachments_folder);
        let kept = if folder.is_dir() { OkfBundle::read(&folder)?.files } else { FilesByPath::new() };
        let is_attachment =
            |path: &str| !records.contains_key(path) && name_of(path) != "index.md" && path != BundleManifest::FILE;
        let new = bundle.files.iter().filter(|(path, bytes)| is_attachment(path) && kept.get(*path) != Some(bytes));
        let gone = kept.keys().filter(|path| options.prune && !bundle.files.contains_key(*path));
        let changes: Vec<_> =
            new.map(|(path, bytes)| (path, Some(bytes.clone()))).chain(gone.map(|path| (path, None))).collect();
        let attachments = changes.len();
        changes.into_iter().for_each(|(path, content)| self.put_file(format!("{attachments_folder}/{path}"), content));

        let records = records.into_iter().map(|(path, record)| (record, Some(path))).collect();
        Ok(RecordImportReport {
            attachments,
            ..self.merge(records, options, |old, new| old.content_hash() == new.content_hash())?
        })
    }
}
