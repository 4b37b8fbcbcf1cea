//! Importing and exporting contracts in the format of the tool hashloom: a folder `contracts/` with a YAML file for
//! each. The paths in those files start in the folder above.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use formats::{FileFault, FileFaults};
use records::{ImportOrigin, RecordStore, RecordStoreWriter};
use serde::Serialize;
use sys::text::{list_first_few, sha256};
use sys::{Error, ErrorCode, Result, fs};

use crate::change::{records_of, require_deps};
use crate::{Contract, ContractGraph, ContractName};

const FOLDER: &str = "contracts";
const FILE_LIMIT: usize = 10_000;

/// The contracts that were read from a `contracts/` folder of YAML files, ready to be imported into a hub.
pub struct ContractFolder {
    contracts: Vec<Contract>,
    /// The folder's YAML files that are no contracts.
    pub skipped: Vec<PathBuf>,
}

/// The result of importing a folder of contracts into a hub: which contracts were added, updated, or left alone because
/// of a conflict.
#[derive(Debug, Default, Serialize)]
pub struct ContractImportReport {
    pub added: Vec<ContractName>,
    pub updated: Vec<ContractName>,
    pub unchanged: usize,
    /// The contracts that were changed in the hub too, and so are left as they are.
    pub conflicts: Vec<ContractName>,
    /// The contracts that depend on one whose hash has changed.
    pub invalidated: Vec<ContractName>,
    /// The YAML files that are no contracts.
    pub skipped: Vec<PathBuf>,
}

/// The result of exporting a hub's contracts as a folder of YAML files.
#[derive(Debug, Serialize)]
pub struct ContractExportReport {
    /// How many contracts are in force.
    pub contracts: usize,
    /// The files that were written. Those that were up to date are not listed.
    pub written: Vec<PathBuf>,
}

impl ContractFolder {
    /// Reads the contracts in `folder`, which is `contracts/` or the folder above it. Their paths are made to start at
    /// the top of `checkout`.
    pub fn read(folder: &Path, checkout: &Path) -> Result<Self> {
        let folder =
            Some(folder.join(FOLDER)).filter(|it| it.is_dir() && !folder.ends_with(FOLDER)).unwrap_or(folder.into());
        let refuse = |message: String| {
            Error::new(ErrorCode::BadInput, message).hint("name a folder with a NAME.yaml for each contract")
        };
        if folder.is_file() {
            return Err(Error::new(ErrorCode::BadInput, format!("{} is no folder", folder.display()))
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
        let mut faults = FileFaults::default();
        for file in files {
            let label = file.to_string_lossy();
            let expected = file.strip_prefix(&folder).unwrap_or(&file).with_extension("");
            let fault = |message: String| FileFault::in_file(&label, message);
            match faults.ok_or_collect(Contract::parse_if_contract(&label, fs::read_text(&file)?.as_bytes())) {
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
            .into_result(Some(Vec::from_iter(contracts.into_values())))
            .map_err(|faults| faults.into_error(ErrorCode::BadInput).hint("nothing is imported; mend those files"))?;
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

    /// Adds the contracts to the hub, or updates them there. With `force`, they overwrite changes that were made in the
    /// hub.
    pub fn import(&self, writer: &mut RecordStoreWriter, force: bool) -> Result<ContractImportReport> {
        let mut imported = ContractImportReport { skipped: self.skipped.clone(), ..ContractImportReport::default() };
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
                Some(old) if force || last == Some(content_hash(old)) => imported.updated.push(name),
                Some(_) if last == Some(content_hash(contract)) => {
                    imported.unchanged += 1;
                    continue;
                }
                Some(_) => {
                    imported.conflicts.push(name);
                    continue;
                }
            }
            changed.extend(old.filter(|old| old.hash() != contract.hash()).map(|_| &contract.name));
            let origin = ImportOrigin { from: "hashloom".to_owned(), path: None, hash: content_hash(contract) };
            writer.put_contract(record.map(|it| &it.id), contract, Some(origin))?;
        }
        let graph = ContractGraph::of(writer.catalog.all());
        require_deps(&graph, &self.contracts)?;
        let resting = graph.with_dependents(changed.iter().copied()).into_iter().map(|it| it.name.clone());
        Ok(ContractImportReport { invalidated: resting.filter(|name| !changed.contains(&name)).collect(), ..imported })
    }
}

/// Writes a YAML file into `folder` for each contract in force, unless its file says the same already. Without `force`,
/// it replaces only files that are unchanged since they were imported or exported, and otherwise fails.
pub fn export(library: &RecordStore, folder: &Path, checkout: &Path, force: bool) -> Result<ContractExportReport> {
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
            let is_imported = record.own.imported.as_ref().is_some_and(|it| it.hash == content_hash(&there));
            if there == *contract {
                continue;
            } else if !force && !is_imported && library.read_note(&file.to_string_lossy()) != Some(sha256(&bytes)) {
                foreign.push(file.to_string_lossy().into_owned());
            }
        }
        let mut contract = contract.clone();
        contract.addresses_mut().for_each(|it| drop(it.path.drain(..prefix.len())));
        due.push((file, contract.to_yaml()));
    }
    if !foreign.is_empty() {
        let message = format!("nothing is written: these have changes that the hub lacks: {}", list_first_few(foreign));
        return Err(Error::new(ErrorCode::Conflict, message).hint("import them first; or to replace them, add --force"));
    }
    for (file, text) in &due {
        fs::write(file, text).and_then(|()| library.write_note(&file.to_string_lossy(), &sha256(text)))?;
    }
    Ok(ContractExportReport { contracts: records.len(), written: due.into_iter().map(|(file, _)| file).collect() })
}

/// Returns the folder above `folder`, from the checkout's top and with a closing slash. Returns an empty text if that
/// is the top, or outside the checkout.
fn project_of(folder: &Path, checkout: &Path) -> String {
    let folder = fs::without_dots(folder);
    let above = folder.parent().and_then(|it| it.strip_prefix(checkout).ok()).and_then(Path::to_str);
    above.filter(|it| !it.is_empty()).map(|it| format!("{it}/")).unwrap_or_default()
}

/// Returns a hash of all fields of the contract, by which a later change to any of them is noticed.
fn content_hash(contract: &Contract) -> String {
    format!("{:.12}", sha256(contract.to_yaml()))
}
