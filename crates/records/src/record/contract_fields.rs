//! How a record holds a contract: the record's text is the signature, and its criteria are the invariants.

use formats::contract::{CodeAddress, Contract, ContractExample, ContractName, ContractProvenance};
use serde::{Deserialize, Serialize};

use super::Record;
use crate::{CodeTarget, RecordKind, RecordState};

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
