//! hashloom's folder: `contracts/`, with a YAML file for each, whose paths start in the folder above.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use formats::{Fault, Faults};
use records::{Library, Origin, Writer};
use serde::Serialize;
use sys::text::{sha256, some_of};
use sys::{Code, Error, Result, fs};

use crate::change::{records_of, require_deps};
use crate::{Book, Contract, Name};

const FOLDER: &str = "contracts";
const FILE_LIMIT: usize = 10_000;

/// What a folder holds.
pub struct Folder {
    contracts: Vec<Contract>,
    /// The YAML files that are something else.
    pub skipped: Vec<PathBuf>,
}

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub added: Vec<Name>,
    pub updated: Vec<Name>,
    pub unchanged: usize,
    /// They were changed here too, and are left as they are.
    pub conflicts: Vec<Name>,
    /// Those that depend on one whose hash has changed.
    pub invalidated: Vec<Name>,
    /// The YAML files that are no contracts.
    pub skipped: Vec<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct Exported {
    pub contracts: usize,
    pub written: Vec<PathBuf>,
}

impl Folder {
    /// `folder` is `contracts/`, or the one above it.
    pub fn read(folder: &Path, checkout: &Path) -> Result<Self> {
        let folder =
            Some(folder.join(FOLDER)).filter(|it| it.is_dir() && !folder.ends_with(FOLDER)).unwrap_or(folder.into());
        let refuse = |message: String| {
            Error::new(Code::BadInput, message).hint("name a folder with a NAME.yaml for each contract")
        };
        if folder.is_file() {
            return Err(Error::new(Code::BadInput, format!("{} is no folder", folder.display()))
                .hint("for one contract: lyx contract put FILE"));
        }
        let is_yaml = |file: &PathBuf| {
            let is_hidden = file
                .strip_prefix(&folder)
                .is_ok_and(|it| it.iter().any(|part| part.as_encoded_bytes().starts_with(b".")));
            file.extension().is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"))
                && !is_hidden
        };
        let mut files = Vec::from_iter(fs::files_below(&folder).filter(is_yaml).take(FILE_LIMIT + 1));
        if files.len() > FILE_LIMIT {
            return Err(refuse(format!("{} has more than the limit of {FILE_LIMIT} YAML files", folder.display())));
        }
        files.sort();
        let mut contracts = BTreeMap::new();
        let mut skipped = Vec::new();
        let mut faults = Faults::default();
        for file in files {
            let label = file.to_string_lossy();
            let expected = file.strip_prefix(&folder).unwrap_or(&file).with_extension("");
            let fault = |message: String| Fault::in_file(&label, message);
            match faults.gather(Contract::parse_if_one(&label, fs::read_text(&file)?.as_bytes())) {
                Some(Some(Contract { name, .. })) if Path::new(name.as_str()) != expected => faults.push(fault(
                    format!("its name is `{name}`, and its path says `{}`; make them the same", expected.display()),
                )),
                Some(Some(contract)) if contracts.contains_key(&contract.name) => {
                    faults.push(fault(format!("`{}` has two files; keep one", contract.name)));
                }
                Some(Some(contract)) => drop(contracts.insert(contract.name.clone(), contract)),
                Some(None) => skipped.push(file.clone()),
                None => {}
            }
        }
        let mut contracts = faults
            .or(Some(Vec::from_iter(contracts.into_values())))
            .map_err(|faults| faults.into_error(Code::BadInput).hint("nothing is imported; mend those files"))?;
        if contracts.is_empty() {
            return Err(refuse(format!("there is no contract in {}", folder.display())));
        }
        let project = project_of(&folder, checkout);
        let found_in = |top: &Path| {
            contracts.iter().flat_map(Contract::addresses).filter(|it| top.join(&it.path).exists()).count()
        };
        if found_in(&checkout.join(&project)) > found_in(checkout) {
            contracts.iter_mut().flat_map(Contract::addresses_mut).for_each(|it| it.path.insert_str(0, &project));
        }
        Ok(Self { contracts, skipped })
    }

    pub fn import(&self, writer: &mut Writer, force: bool) -> Result<Imported> {
        let mut imported = Imported { skipped: self.skipped.clone(), ..Imported::default() };
        let mut changed = Vec::new();
        let known: BTreeMap<_, _> = records_of(writer).into_iter().map(|(name, it)| (name, it.clone())).collect();
        for contract in &self.contracts {
            let name = contract.name.clone();
            let record = known.get(&contract.name);
            let old = record.filter(|it| it.is_in_force()).and_then(|it| it.contract());
            let last = record.and_then(|it| it.own.imported.as_ref()).map(|origin| origin.hash.clone());
            match &old {
                None => imported.added.push(name),
                Some(old) if old == contract => imported.unchanged += 1,
                Some(old) if force || last == Some(mark_of(old)) => imported.updated.push(name),
                Some(_) if last == Some(mark_of(contract)) => {
                    imported.unchanged += 1;
                    continue;
                }
                Some(_) => {
                    imported.conflicts.push(name);
                    continue;
                }
            }
            changed.extend(old.filter(|old| old.hash() != contract.hash()).map(|_| &contract.name));
            let origin = Origin { from: "hashloom".to_owned(), path: None, hash: mark_of(contract) };
            writer.put_contract(record.map(|it| &it.id), contract, Some(origin))?;
        }
        let book = Book::of(writer.catalog.all());
        require_deps(&book, &self.contracts)?;
        let resting = book.resting_on(changed.iter().copied()).into_iter().map(|it| it.name.clone());
        Ok(Imported { invalidated: resting.filter(|name| !changed.contains(&name)).collect(), ..imported })
    }
}

/// Leaves alone a file that says the same. Without `force` it replaces only what was imported or exported as it is.
pub fn export(library: &Library, folder: &Path, checkout: &Path, force: bool) -> Result<Exported> {
    let records = library.contracts()?;
    let project = project_of(folder, checkout);
    let records =
        Vec::from_iter(records.iter().filter(|it| it.is_in_force()).filter_map(|it| Some((it, it.contract()?))));
    let is_inside = records.iter().flat_map(|(_, it)| it.addresses()).all(|it| it.path.starts_with(&project));
    let prefix = if is_inside { project.as_str() } else { "" };
    let mut due = Vec::new();
    let mut foreign = Vec::new();
    for (record, contract) in &records {
        let [usual, other] = ["yaml", "yml"].map(|ending| folder.join(format!("{}.{ending}", contract.name)));
        let file = if other.exists() { other } else { usual };
        if let Some(bytes) = fs::read(&file)? {
            let mut there = Contract::parse("", &bytes).unwrap_or_default();
            there.addresses_mut().for_each(|it| it.path.insert_str(0, prefix));
            let is_imported = record.own.imported.as_ref().is_some_and(|it| it.hash == mark_of(&there));
            if there == *contract {
                continue;
            } else if !force && !is_imported && library.note(&file.to_string_lossy()) != Some(sha256(&bytes)) {
                foreign.push(file.to_string_lossy().into_owned());
            }
        }
        let mut contract = contract.clone();
        contract.addresses_mut().for_each(|it| drop(it.path.drain(..prefix.len())));
        due.push((file, contract.to_yaml()));
    }
    if !foreign.is_empty() {
        let message = format!("nothing is written: these have changes that the hub lacks: {}", some_of(foreign));
        return Err(Error::new(Code::Conflict, message).hint("import them first; or to replace them, add --force"));
    }
    for (file, text) in &due {
        fs::write(file, text).and_then(|()| library.keep_note(&file.to_string_lossy(), &sha256(text)))?;
    }
    Ok(Exported { contracts: records.len(), written: due.into_iter().map(|(file, _)| file).collect() })
}

/// The folder above, from the checkout's top and with a slash; empty if that is the top, or outside.
fn project_of(folder: &Path, checkout: &Path) -> String {
    let folder = fs::without_dots(folder);
    let above = folder.parent().and_then(|it| it.strip_prefix(checkout).ok()).and_then(Path::to_str);
    above.filter(|it| !it.is_empty()).map(|it| format!("{it}/")).unwrap_or_default()
}

/// Tells a later change of any part of it.
fn mark_of(contract: &Contract) -> String {
    format!("{:.12}", sha256(contract.to_yaml()))
}
