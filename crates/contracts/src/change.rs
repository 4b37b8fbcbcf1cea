//! Changing one contract.

use std::collections::BTreeMap;

use records::{Id, Record, State, Writer};
use serde::Serialize;
use serde_json::{Value, json};
use sys::text::some_of;
use sys::{Code, Error, Result};

use crate::{Book, Contract, Dependent, Name};

#[derive(Debug, Serialize)]
pub struct Put {
    pub name: Name,
    pub hash: String,
    pub is_new: bool,
    /// Whether its hash has changed, and so what callers rely on.
    pub changed: bool,
    /// For each key that differs: `old` and `new`, or of a list `added` and `removed`.
    pub diff: BTreeMap<String, Value>,
    pub invalidated: Vec<Dependent>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inferred: Vec<Name>,
}

pub fn put(writer: &mut Writer, contract: &Contract) -> Result<Put> {
    let old = Book::of(writer.catalog.all()).get(&contract.name).cloned();
    writer.put_contract(records_of(writer).get(&contract.name).map(|it| it.id.clone()).as_ref(), contract, None)?;
    let book = Book::of(writer.catalog.all());
    require_deps(&book, [contract])?;
    let changed = old.as_ref().is_none_or(|old| old.hash() != contract.hash());
    Ok(Put {
        name: contract.name.clone(),
        hash: format!("{:.12}", contract.hash()),
        is_new: old.is_none(),
        changed,
        diff: old.map(|old| differences(&old, contract)).unwrap_or_default(),
        invalidated: if changed { book.dependents(&contract.name, true) } else { Vec::new() },
        inferred: book.inferred_under(contract),
    })
}

/// Notes that a person has reviewed them.
pub fn confirm(writer: &mut Writer, typed: &[String]) -> Result<Vec<Name>> {
    move_all(writer, typed, State::Confirmed)
}

/// Archives them, unless another depends on one.
pub fn remove(writer: &mut Writer, typed: &[String]) -> Result<Vec<Name>> {
    let names = move_all(writer, typed, State::Archived)?;
    let book = Book::of(writer.catalog.all());
    for name in &names {
        if let callers @ [_, ..] = &Vec::from_iter(book.callers(name).map(|it| &it.name))[..] {
            let message = format!("nothing is removed: `{name}` is in the deps of {}", some_of(callers));
            return Err(Error::new(Code::Conflict, message).hint("remove those too, or put them without it"));
        }
    }
    Ok(names)
}

fn move_all(writer: &mut Writer, typed: &[String], state: State) -> Result<Vec<Name>> {
    let book = Book::of(writer.catalog.all());
    let names = typed.iter().map(|typed| book.require(typed).map(|it| it.name.clone())).collect::<Result<Vec<_>>>()?;
    let names = Vec::from_iter(std::collections::BTreeSet::from_iter(names));
    let records = records_of(writer);
    let ids: Vec<Id> = names.iter().filter_map(|name| records.get(name)).map(|it| it.id.clone()).collect();
    ids.iter().try_for_each(|id| writer.set_state(id.as_str(), state, "").map(drop)).map(|()| names)
}

/// The record of each name, archived ones too.
pub(crate) fn records_of(writer: &Writer) -> BTreeMap<Name, &Record> {
    let mut records = Vec::from_iter(writer.catalog.all().filter(|it| it.own.state != State::Superseded));
    records.sort_by_key(|record| record.is_in_force());
    records.into_iter().filter_map(|record| Some((record.contract()?.name, record))).collect()
}

pub(crate) fn require_deps<'a>(book: &Book, contracts: impl IntoIterator<Item = &'a Contract>) -> Result<()> {
    let edges = contracts.into_iter().flat_map(|it| it.deps.iter().map(move |dep| (&it.name, dep)));
    let fault = |(name, dep): (&Name, &Name)| {
        format!("`{name}` depends on `{dep}`, which is no contract{}", book.suggestion(dep.as_str()))
    };
    match &Vec::from_iter(edges.filter(|(_, dep)| book.get(dep).is_none()).take(20).map(fault))[..] {
        [] => Ok(()),
        faults => {
            Err(Error::new(Code::UnknownContract, faults.join("\n")).hint("mend the name, or add that contract first"))
        }
    }
}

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
