//! Reading and writing the records that hold a hub's contracts.

use formats::contract::{Contract, ContractProvenance};
use sys::Result;

use crate::index::LookupKey;
use crate::{ContractFields, ImportOrigin, Record, RecordId, RecordKind, RecordState, RecordStore, RecordStoreWriter};

impl RecordStore {
    /// Returns the records of all contracts, in force or not.
    pub fn contracts(&self) -> Result<Vec<Record>> {
        if self.exists() { self.finder()?.select(&|key| key == LookupKey::Contract) } else { Ok(Vec::new()) }
    }
}

impl RecordStoreWriter {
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
