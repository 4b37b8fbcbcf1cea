//! How a contract is stored as a record: the record's text is the signature, and its criteria are the invariants.

use formats::contract::{CodeAddress, Contract, ContractExample, ContractName, ContractProvenance};
use serde::{Deserialize, Serialize};
use sys::Result;

use crate::index::LookupKey;
use crate::{CodeTarget, ImportOrigin, Record, RecordId, RecordKind, RecordState, RecordStore, RecordWriter};

/// The fields of a contract that an ordinary record has no place for: its name, dependencies, examples, tests and
/// implementation. They are stored under `lyx.contract` in the record's front matter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ContractFields {
    pub name: ContractName,
    /// The contracts that this one depends on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deps: Vec<ContractName>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<ContractExample>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<CodeAddress>,
    /// Where the contract's code is. Unlike an anchor it has no hash, since that code may change freely.
    #[serde(default, rename = "impl", skip_serializing_if = "Option::is_none")]
    pub implementation: Option<CodeAddress>,
}

impl Record {
    /// Returns the contract that this record holds, or `None` for any other kind of record.
    pub fn contract(&self) -> Option<Contract> {
        let ContractFields { name, deps, examples, tests, implementation } = self.contract_fields()?.clone();
        let status = if self.own.state == RecordState::Inferred {
            ContractProvenance::Inferred
        } else {
            ContractProvenance::Confirmed
        };
        let signature = self.text.clone();
        let invariants = self.own.criteria.clone();
        Some(Contract { name, signature, deps, invariants, examples, tests, implementation, status })
    }

    pub(crate) fn contract_fields(&self) -> Option<&ContractFields> {
        self.own.contract.as_ref().filter(|_| self.kind == RecordKind::Contract)
    }

    /// Returns where the contract's code is, or `None` if this is no contract or names no code.
    pub fn implementation(&self) -> Option<CodeTarget> {
        let CodeAddress { path, name } = self.contract_fields()?.implementation.as_ref()?;
        Some(CodeTarget::at(path, Some(name.as_str()).filter(|name| !name.is_empty())))
    }
}

impl RecordStore {
    /// Returns the records of all contracts, in force or not.
    pub fn contracts(&self) -> Result<Vec<Record>> {
        if self.exists() { self.finder()?.select(&|key| key == LookupKey::Contract) } else { Ok(Vec::new()) }
    }
}

impl RecordWriter {
    /// Adds the contract, or changes the record `id` into it, keeping that record's links and rationale.
    pub fn put_contract(
        &mut self,
        id: Option<&RecordId>,
        contract: &Contract,
        origin: Option<ImportOrigin>,
    ) -> Result<()> {
        let Contract { name, signature, deps, invariants, examples, tests, implementation, status } = contract.clone();
        let state = if status == ContractProvenance::Inferred { RecordState::Inferred } else { RecordState::Confirmed };
        let mut record = match id.and_then(|id| self.catalog.get(id)) {
            Some(record) => record.clone(),
            None => {
                let mut new = Record::new(RecordKind::Contract, "", &self.by);
                new.id = self.free_id(RecordId::candidates(RecordKind::Contract, name.as_str()))?;
                new.own.state = state;
                new
            }
        };
        record.move_to(state, &self.by, "")?;
        record.front.insert("title".to_owned(), name.as_str().into());
        record.text = signature;
        record.own.criteria = invariants;
        record.own.contract = Some(ContractFields { name, deps, examples, tests, implementation });
        record.own.imported = origin.or(record.own.imported);
        self.put(record)
    }
}
