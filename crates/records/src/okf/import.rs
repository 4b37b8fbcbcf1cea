//! A bundle's concepts as records.

use std::collections::BTreeMap;

use formats::{Fault, Faults};
use serde_json::Value;
use sys::fs::Files;
use sys::{Code, Result};

use super::bundle::{Manifest, is_aside, name_of, resolve};
use super::export::mark_of;
use super::{ATTACHMENTS, Bundle};
use crate::{Catalog, Id, Imported, Link, Merging, Record, Relation, Writer};

impl Bundle {
    /// Its records, as they are, for a check without a hub.
    pub fn catalog(&self) -> Result<Catalog> {
        if self.concepts().next().is_none() && !self.is_an_export() {
            return Err(sys::Error::new(Code::BadInput, "the folder is no bundle").hint("lyx okf export DIR"));
        }
        Ok(self.records("", &Catalog::default())?.into_values().collect())
    }

    /// By their paths. A concept keeps the id that it was given by an earlier import into `known`.
    pub(super) fn records(&self, from: &str, known: &Catalog) -> Result<BTreeMap<String, Record>> {
        let origins = known
            .all()
            .filter_map(|it| Some((it.own.imported.as_ref().filter(|it| it.from == from)?.path.as_deref()?, &it.id)));
        let given = BTreeMap::from_iter(origins);
        let mut taken = BTreeMap::new();
        let mut records = BTreeMap::new();
        let mut faults = Faults(self.unread.0.iter().filter(|it| it.file.ends_with(".md")).cloned().collect());
        let mut unlinked = std::collections::BTreeSet::new();
        for (path, bytes) in self.concepts() {
            let parsed = Record::parse(Id::default(), path, bytes);
            if is_aside(path) && (parsed.is_err() || path.contains('/')) {
                continue;
            }
            let Some(mut record) = faults.gather(parsed) else { continue };
            let new = || {
                Id::candidates(record.kind, &format!("{from}/{path}"))
                    .find(|id| known.get(id).is_none() && !taken.contains_key(id))
            };
            record.id = record.own.id.clone().or(given.get(path).copied().cloned()).or_else(new).unwrap_or_default();
            // An export has made links of a concept's own edges already, whose paths may since mean something else.
            let is_exported = record.own.id.take().is_some();
            unlinked.extend((!is_exported || record.own.derived.contains_key("relates_to")).then_some(path));
            if let Some(other) = taken.insert(record.id.clone(), path) {
                faults.push(Fault::in_file(path, format!("has the id of {other}; remove its `lyx.id`")));
            }
            let derived = std::mem::take(&mut record.own.derived);
            record.front.retain(|key, value| derived.get(key).is_none_or(|mark| *mark != mark_of(value)));
            records.insert(path.to_owned(), record);
        }
        faults.or(Some(())).map_err(|faults| {
            let more = faults.0.len().checked_sub(20).filter(|more| *more > 0).map(|more| format!("and {more} more"));
            let lines = faults.lines().into_iter().take(20).chain(more).collect::<Vec<_>>().join("\n");
            sys::Error::new(Code::BadInput, format!("the bundle cannot be read:\n{lines}")).hint("lyx okf lint DIR")
        })?;
        let others: BTreeMap<String, (Id, String)> =
            records.iter().map(|(path, it)| (path.clone(), (it.id.clone(), it.words()))).collect();
        for (path, record) in records.iter_mut().filter(|(path, _)| unlinked.contains(path.as_str())) {
            let link = |edge: &Value| {
                let (to, seen) = others.get(&resolve(path, edge["path"].as_str()?)?)?.clone();
                Some(Link {
                    kind: edge["kind"].as_str().and_then(|it| it.parse().ok()).unwrap_or(Relation::RelatedTo),
                    to,
                    seen,
                })
            };
            let edges = record.front.get("relates_to").and_then(Value::as_array).into_iter().flatten().filter_map(link);
            let is_new = |new: &Link| record.own.links.iter().all(|old| (old.kind, &old.to) != (new.kind, &new.to));
            let new: Vec<Link> = edges.filter(is_new).collect();
            record.own.links.extend(new);
        }
        Ok(records)
    }
}

impl Writer {
    pub fn import_bundle(&mut self, bundle: &Bundle, merging: &Merging<'_>) -> Result<Imported> {
        let records = bundle.records(merging.from, &self.catalog)?;
        merging.prune.then(|| bundle.require_intact()).transpose()?;
        bundle.unread.0.iter().for_each(|fault| log::warn!("left out: {fault}"));

        let shelf = format!("{ATTACHMENTS}/{}", merging.from);
        let folder = self.library().folder.join(&shelf);
        let kept = if folder.is_dir() { Bundle::read(&folder)?.files } else { Files::new() };
        let is_attachment =
            |path: &str| !records.contains_key(path) && name_of(path) != "index.md" && path != Manifest::FILE;
        let new = bundle.files.iter().filter(|(path, bytes)| is_attachment(path) && kept.get(*path) != Some(bytes));
        let gone = kept.keys().filter(|path| merging.prune && !bundle.files.contains_key(*path));
        let changes: Vec<_> =
            new.map(|(path, bytes)| (path, Some(bytes.clone()))).chain(gone.map(|path| (path, None))).collect();
        let attachments = changes.len();
        changes.into_iter().for_each(|(path, content)| self.put_file(format!("{shelf}/{path}"), content));

        let records = records.into_iter().map(|(path, record)| (record, Some(path))).collect();
        Ok(Imported {
            attachments,
            ..self.merge(records, merging, |old, new| old.content_hash() == new.content_hash())?
        })
    }
}
