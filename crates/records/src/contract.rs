//! A contract as a record: its text is the signature, and its criteria are the invariants.

use formats::contract::{Address, Contract, Example, Name, Provenance};
use serde::{Deserialize, Serialize};
use sys::Result;

use crate::index::Key;
use crate::{Id, Kind, Library, Origin, Record, State, Target, Writer};

/// What a contract has, and other records do not.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    pub name: Name,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deps: Vec<Name>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<Example>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<Address>,
    /// It has no hash, since the code behind a contract may change freely.
    #[serde(default, rename = "impl", skip_serializing_if = "Option::is_none")]
    pub implementation: Option<Address>,
}

impl Record {
    pub fn contract(&self) -> Option<Contract> {
        let Binding { name, deps, examples, tests, implementation } = self.binding()?.clone();
        let status = if self.own.state == State::Inferred { Provenance::Inferred } else { Provenance::Confirmed };
        let signature = self.text.clone();
        let invariants = self.own.criteria.clone();
        Some(Contract { name, signature, deps, invariants, examples, tests, implementation, status })
    }

    pub(crate) fn binding(&self) -> Option<&Binding> {
        self.own.contract.as_ref().filter(|_| self.kind == Kind::Contract)
    }

    pub fn implementation(&self) -> Option<Target> {
        let Address { path, name } = self.binding()?.implementation.as_ref()?;
        Some(Target::at(path, Some(name.as_str()).filter(|name| !name.is_empty())))
    }
}

impl Library {
    /// In force or not.
    pub fn contracts(&self) -> Result<Vec<Record>> {
        if self.exists() { self.finder()?.select(&|key| key == Key::Contract) } else { Ok(Vec::new()) }
    }
}

impl Writer {
    /// Adds the contract, or changes the record `id` into it, keeping that record's links and rationale.
    pub fn put_contract(&mut self, id: Option<&Id>, contract: &Contract, origin: Option<Origin>) -> Result<()> {
        let Contract { name, signature, deps, invariants, examples, tests, implementation, status } = contract.clone();
        let state = if status == Provenance::Inferred { State::Inferred } else { State::Confirmed };
        let mut record = match id.and_then(|id| self.catalog.get(id)) {
            Some(record) => record.clone(),
            None => {
                let mut new = Record::new(Kind::Contract, "", &self.by);
                new.id = self.free_id(Id::candidates(Kind::Contract, name.as_str()))?;
                new.own.state = state;
                new
            }
        };
        record.move_to(state, &self.by, "")?;
        record.front.insert("title".to_owned(), name.as_str().into());
        record.text = signature;
        record.own.criteria = invariants;
        record.own.contract = Some(Binding { name, deps, examples, tests, implementation });
        record.own.imported = origin.or(record.own.imported);
        self.put(record)
    }
}
