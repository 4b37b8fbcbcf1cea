//! Exporting records as a bundle. The same records always give the same bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};
use sys::fs::{self, FilesByPath};
use sys::text::{escape_markdown, list_first_few, one_line, sha256, shorten};
use sys::{Error, ErrorCode, Result, stored};

use super::bundle::{BundleManifest, folder_of, name_of};
use super::{ATTACHMENTS, OkfBundle, VERSION};
use crate::{Record, RecordCatalog, RecordId, RecordStore};

/// The characters that are percent-encoded in a Markdown link.
const IN_LINKS: &AsciiSet =
    &CONTROLS.add(b' ').add(b'(').add(b')').add(b'<').add(b'>').add(b'#').add(b'?').add(b'%').add(b':');

/// The result of exporting records as a bundle or a snapshot: what was left out, and which files were written or
/// removed.
#[derive(Debug, Default, Serialize)]
pub struct RecordExportReport {
    /// How many records were exported.
    pub records: usize,
    /// What was left out: the private records, and any record or file that seems to hold a secret.
    pub withheld: Vec<String>,
    pub written: Vec<String>,
    pub removed: Vec<String>,
    /// A message for each fault in the hub's files that cannot be read as records.
    pub faults: Vec<String>,
}

/// Exports the records as a bundle in `folder`. Without `force`, it refuses to replace a file there that an earlier
/// export did not write or that someone has edited, unless that file has been imported. With `with_private`, nothing is
/// withheld.
pub fn export(store: &RecordStore, folder: &Path, with_private: bool, force: bool) -> Result<RecordExportReport> {
    let mut catalog = store.catalog()?;
    let withheld = if with_private { Vec::new() } else { catalog.remove_withheld() };
    let records = catalog.all().count();
    let faults = catalog.faults.lines();
    let mut exported = RecordExportReport {
        records,
        withheld: withheld.iter().map(RecordId::to_string).collect(),
        faults,
        ..RecordExportReport::default()
    };

    let paths = paths_of(&catalog);
    let mut files: FilesByPath = catalog
        .all()
        .map(|record| (paths[&record.id].clone(), concept(record, &paths).to_markdown().into_bytes()))
        .collect();
    files.extend(indexes(&catalog, &paths));
    let attachments_folder = store.folder.join(ATTACHMENTS);
    for (name, content) in
        if attachments_folder.is_dir() { OkfBundle::read(&attachments_folder)?.files } else { FilesByPath::new() }
    {
        let path = name.split_once('/').map_or(&*name, |(_, path)| path);
        match files.get(path) {
            _ if !with_private && is_withheld(&content) => exported.withheld.push(name),
            Some(same) if *same == content => {}
            taken => drop(files.insert(if taken.is_some() { &name } else { path }.to_owned(), content)),
        }
    }
    let hashes = files.iter().map(|(path, content)| (path.clone(), sha256(content))).collect();
    let manifest = stored::encode(&BundleManifest { complete: exported.faults.is_empty(), files: hashes })?;
    files.insert(BundleManifest::FILE.to_owned(), manifest);
    exported.write(folder, &files, &catalog, force).map(|()| exported)
}

fn is_withheld(attachment: &[u8]) -> bool {
    let concept = formats::concept::OkfConcept::parse_with_optional_front_matter("", attachment)
        .map(|it| Record { front: it.front, ..Record::default() });
    // An attachment that is not valid text may still hold a secret, so the search goes on past bad bytes.
    concept.is_ok_and(|it| it.is_withheld()) || formats::secrets::looks_secret(&String::from_utf8_lossy(attachment))
}

impl RecordExportReport {
    /// Writes `files` into `folder`, removes those of the last export that are gone, and lists both in the report.
    fn write(&mut self, folder: &Path, files: &FilesByPath, catalog: &RecordCatalog, force: bool) -> Result<()> {
        let bundle = if folder.exists() { OkfBundle::read(folder)? } else { OkfBundle::default() };
        let is_odd = |path: &&String| {
            Path::new(path).ancestors().any(|it| it != Path::new("") && folder.join(it).is_symlink())
                || bundle.unread.0.iter().any(|fault| fault.file == **path)
        };
        if let Some(path) = files.keys().find(is_odd) {
            let message =
                format!("nothing is exported: {} is behind a link, or no plain file", folder.join(path).display());
            return Err(Error::new(ErrorCode::BadInput, message).hint("name another folder"));
        }
        let there = &bundle.files;
        let concepts = bundle.records("", catalog).unwrap_or_default();
        let is_taken_in = |path: &String| {
            let known = concepts.get(path).and_then(|it| Some((it, catalog.get(&it.id)?.own.imported.as_ref()?)));
            known.is_some_and(|(concept, origin)| concept.content_hash() == origin.hash)
        };
        let ours = stored::load::<BundleManifest>(&folder.join(BundleManifest::FILE))?.unwrap_or_default().files;
        let is_replaced = |path: &&String| {
            *path != BundleManifest::FILE
                && files.get(*path).map_or(ours.contains_key(*path), |new| *new != there[*path])
        };
        let edited: Vec<&String> = there
            .keys()
            .filter(is_replaced)
            .filter(|path| ours.get(*path) != Some(&sha256(&there[*path])) && !is_taken_in(path))
            .collect();
        if !edited.is_empty() && !force {
            let message = format!(
                "nothing is exported: {} has work that this would replace: {}",
                folder.display(),
                list_first_few(edited)
            );
            let error =
                Error::new(ErrorCode::UnsavedWork, message).hint("to take that work in first: lyx okf import DIR");
            return Err(error.hint("or name an empty folder, or add --force"));
        }
        self.removed =
            there.keys().filter(|path| ours.contains_key(*path) && !files.contains_key(*path)).cloned().collect();
        self.written = files.keys().filter(|path| there.get(*path) != files.get(*path)).cloned().collect();
        self.removed.iter().try_for_each(|path| fs::remove_file(&folder.join(path)))?;
        // The manifest comes last, so that it never vouches for what is not there.
        let (manifest, others) = self
            .written
            .iter()
            .map(|path| (path.clone(), files[path].clone()))
            .partition(|(path, _)| path == BundleManifest::FILE);
        fs::write_files(folder, &others).and_then(|()| fs::write_files(folder, &manifest))
    }
}

/// Returns each record's path in the bundle. An imported concept keeps its path, so that the links in the bodies still
/// work. If an imported bundle would take a path of an earlier one, it goes into a folder of its own name.
fn paths_of(catalog: &RecordCatalog) -> BTreeMap<RecordId, String> {
    let is_concept = |path: &String| path.ends_with(".md") && !["index.md", "log.md"].contains(&name_of(path));
    let mut bundles = BTreeMap::<&str, Vec<(&RecordId, &str)>>::new();
    let mut paths = BTreeMap::new();
    for record in catalog.all() {
        let origin = record.own.imported.as_ref().and_then(|it| Some((it.from.as_str(), it.path.as_deref()?)));
        origin.inspect(|(from, path)| bundles.entry(from).or_default().push((&record.id, path)));
        paths.insert(record.id.clone(), format!("{}/{}.md", record.kind.folder(), record.id));
    }
    let mut taken = BTreeMap::from_iter(paths.iter().map(|(id, path)| (path.clone(), id.clone())));
    for (from, concepts) in bundles {
        let clashes = concepts.iter().any(|(id, path)| taken.get(*path).is_some_and(|other| other != *id));
        for (id, path) in concepts {
            let path = formats::repository_path(&if clashes { format!("{from}/{path}") } else { path.to_owned() });
            let Some(path) = path.ok().filter(|path| is_concept(path) && !taken.contains_key(path)) else { continue };
            taken.insert(path.clone(), id.clone());
            paths.insert(id.clone(), path);
        }
    }
    paths
}

/// Returns the record as it is exported: with its id, and with the keys that other tools look for, where it lacks them.
fn concept(record: &Record, paths: &BTreeMap<RecordId, String>) -> Record {
    let mut concept = record.clone();
    let path = &paths[&record.id];
    let up = "../".repeat(path.matches('/').count());
    let links = record
        .own
        .links
        .iter()
        .filter_map(|link| Some(json!({ "path": format!("{up}{}", paths.get(&link.to)?), "kind": link.kind })));
    let is_native = folder_of(path) == format!("{}/", record.kind.folder());
    let derived = [
        ("title", json!(record.title())),
        ("description", json!(description(record))),
        ("relates_to", Some(links.collect::<Vec<Value>>()).filter(|links| !links.is_empty()).into()),
        ("loom", is_native.then(|| json!({ "memory_key": record.id, "memory_type": record.kind.folder() })).into()),
    ];
    for (key, value) in derived.into_iter().filter(|(key, value)| !value.is_null() && !record.front.contains_key(*key))
    {
        concept.own.derived.insert(key.to_owned(), json!(derived_value_hash(&value)));
        concept.front.insert(key.to_owned(), value);
    }
    concept.own.exported = Some(record.content_hash());
    concept.own.id = Some(record.id.clone());
    concept.own.imported = None;
    concept
}

/// Returns the hash of a value that the export has added. By it, an import knows that the key has not been edited, and
/// so can be derived again.
pub(super) fn derived_value_hash(value: &Value) -> String {
    format!("{:.8}", sha256(value.to_string()))
}

fn description(record: &Record) -> String {
    shorten(&one_line(record.front_text("description").unwrap_or(&record.text)), 200)
}

/// Returns an `index.md` for each folder, which lists its concepts and its subfolders. The root's lists every concept.
fn indexes(catalog: &RecordCatalog, paths: &BTreeMap<RecordId, String>) -> FilesByPath {
    let mut lists = BTreeMap::from([("", BTreeMap::<String, BTreeSet<String>>::new())]);
    let item = |title: &str, link: &str, about: &str| {
        format!(
            "* [{}]({}) - {}\n",
            escape_markdown(title),
            utf8_percent_encode(link, IN_LINKS),
            escape_markdown(about)
        )
    };
    for record in catalog.all() {
        let path = &paths[&record.id];
        let kind = one_line(record.front_text("type").unwrap_or_default());
        for folder in BTreeSet::from(["", folder_of(path)]) {
            let line = item(&record.title(), path.strip_prefix(folder).unwrap_or(path), &description(record));
            lists.entry(folder).or_default().entry(kind.clone()).or_default().insert(line);
        }
        for folder in path.match_indices('/').filter_map(|(end, _)| path.get(..end)) {
            let line = item(name_of(folder), &format!("{}/index.md", name_of(folder)), "A folder of concepts.");
            lists.entry(folder_of(folder)).or_default().entry("Subdirectories".to_owned()).or_default().insert(line);
        }
    }
    let page = |(folder, sections): (&str, BTreeMap<String, BTreeSet<String>>)| {
        let front = folder.is_empty().then(|| format!("---\nokf_version: \"{VERSION}\"\n---\n"));
        let sections = sections
            .into_iter()
            .map(|(name, items)| format!("# {}\n\n{}", escape_markdown(&name), String::from_iter(items)));
        (format!("{folder}index.md"), front.into_iter().chain(sections).collect::<Vec<_>>().join("\n").into_bytes())
    };
    lists.into_iter().map(page).collect()
}
