//! Adding, replacing, confirming and removing contracts.

use std::collections::BTreeMap;

use records::{Record, RecordId, RecordState, RecordStoreWriter};
use serde::Serialize;
use serde_json::{Value, json};
use sys::text::list_first_few;
use sys::{Error, ErrorCode, Result};

use crate::{Contract, ContractGraph, ContractName, DependentContract};

/// The result of adding or replacing one contract (`lyx contract put`): what has changed in it, and which other
/// contracts that affects.
#[derive(Debug, Serialize)]
pub struct ContractPutReport {
    pub name: ContractName,
    pub hash: String,
    pub is_new: bool,
    /// Whether the contract is new or its hash has changed. The hash covers what callers rely on.
    pub changed: bool,
    /// For each field that differs: its `old` and `new` values, or for a list, what was `added` and `removed`.
    pub diff: BTreeMap<String, Value>,
    /// The contracts that depend on this one, directly or not, if it has changed.
    pub invalidated: Vec<DependentContract>,
    /// The inferred contracts, which nobody has reviewed, among this one and all that it depends on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inferred: Vec<ContractName>,
}

/// Adds the contract, or replaces the one of the same name. Fails if one of its dependencies does not exist.
pub fn put(writer: &mut RecordStoreWriter, contract: &Contract) -> Result<ContractPutReport> {
    let old = ContractGraph::of(writer.catalog.all()).get(&contract.name).cloned();
    writer.put_contract(records_of(writer).get(&contract.name).map(|it| it.id.clone()).as_ref(), contract, None)?;
    let graph = ContractGraph::of(writer.catalog.all());
    require_deps(&graph, [contract])?;
    let changed = old.as_ref().is_none_or(|old| old.hash() != contract.hash());
    Ok(ContractPutReport {
        name: contract.name.clone(),
        hash: format!("{:.12}", contract.hash()),
        is_new: old.is_none(),
        changed,
        diff: old.map(|old| differences(&old, contract)).unwrap_or_default(),
        invalidated: if changed { graph.dependents(&contract.name, true) } else { Vec::new() },
        inferred: graph.unreviewed_basis_of(contract),
    })
}

/// Marks the named contracts as reviewed by a person, and returns their names.
pub fn confirm(writer: &mut RecordStoreWriter, typed: &[String]) -> Result<Vec<ContractName>> {
    set_states(writer, typed, RecordState::Confirmed)
}

/// Archives the named contracts, and returns their names. Fails if a remaining contract depends on one.
pub fn remove(writer: &mut RecordStoreWriter, typed: &[String]) -> Result<Vec<ContractName>> {
    let names = set_states(writer, typed, RecordState::Archived)?;
    let graph = ContractGraph::of(writer.catalog.all());
    for name in &names {
        if let callers @ [_, ..] = &Vec::from_iter(graph.callers(name).map(|it| &it.name))[..] {
            let message = format!("nothing is removed: `{name}` is in the deps of {}", list_first_few(callers));
            return Err(Error::new(ErrorCode::Conflict, message).hint("remove those too, or put them without it"));
        }
    }
    Ok(names)
}

/// Sets the state of the named contracts' records, and returns the names, sorted and without duplicates.
fn set_states(writer: &mut RecordStoreWriter, typed: &[String], state: RecordState) -> Result<Vec<ContractName>> {
    let graph = ContractGraph::of(writer.catalog.all());
    let names = typed.iter().map(|typed| graph.require(typed).map(|it| it.name.clone())).collect::<Result<Vec<_>>>()?;
    let names = Vec::from_iter(std::collections::BTreeSet::from_iter(names));
    let records = records_of(writer);
    let ids: Vec<RecordId> = names.iter().filter_map(|name| records.get(name)).map(|it| it.id.clone()).collect();
    ids.iter().try_for_each(|id| writer.set_state(id.as_str(), state, "").map(drop)).map(|()| names)
}

/// Returns the record of each contract by its name, archived ones too. A record in force wins over others of its name.
pub(crate) fn records_of(writer: &RecordStoreWriter) -> BTreeMap<ContractName, &Record> {
    let mut records = Vec::from_iter(writer.catalog.all().filter(|it| it.own.state != RecordState::Superseded));
    records.sort_by_key(|record| record.is_in_force());
    records.into_iter().filter_map(|record| Some((record.contract()?.name, record))).collect()
}

/// Fails if one of `contracts` depends on a name that is not in `graph`.
pub(crate) fn require_deps<'a>(graph: &ContractGraph, contracts: impl IntoIterator<Item = &'a Contract>) -> Result<()> {
    let edges = contracts.into_iter().flat_map(|it| it.deps.iter().map(move |dep| (&it.name, dep)));
    let fault = |(name, dep): (&ContractName, &ContractName)| {
        format!("`{name}` depends on `{dep}`, which is no contract{}", graph.suggestion(dep.as_str()))
    };
    match &Vec::from_iter(edges.filter(|(_, dep)| graph.get(dep).is_none()).take(20).map(fault))[..] {
        [] => Ok(()),
        faults => {
            Err(Error::new(ErrorCode::UnknownContract, faults.join("\n"))
                .hint("mend the name, or add that contract first"))
        }
    }
}

/// Returns the fields that differ, in the form of [`ContractPutReport::diff`].
fn differences(old: &Contract, new: &Contract) -> BTreeMap<String, Value> {
    let [old, new] = [old, new].map(|it| sys::envelope::fields(it).unwrap_or_default());
    let difference = |key: &String| {
        let [old, new] = [&old, &new].map(|fields| fields.get(key).unwrap_or(&Value::Null));
        let only_in = |one: &Value, other: &Value| {
            let items = one.as_array().into_iter().flatten();
            Value::from_iter(items.filter(|item| other.as_array().is_none_or(|it| !it.contains(item))).cloned())
        };
        let said = match old.is_array() || new.is_array() {
            true => json!({ "added": only_in(new, old), "removed": only_in(old, new) }),
            false => json!({ "old": old, "new": new }),
        };
        (old != new).then(|| (key.clone(), said))
    };
    old.keys().chain(new.keys()).filter_map(difference).collect()
}
