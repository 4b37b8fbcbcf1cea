//! The contracts that are in force, and how they depend on each other.

use std::collections::{BTreeMap, BTreeSet};

use formats::FileFault;
use formats::plan::Plan;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{Dfs, Reversed};
use records::{Record, RecordStore};
use serde::Serialize;
use sys::{Error, ErrorCode, Result};

use crate::{Contract, ContractName};

/// A hub's contracts that are in force, by name, as a dependency graph. It answers what a contract depends on, and
/// which contracts a change to it affects.
#[derive(Debug, Clone, Default)]
pub struct ContractGraph(BTreeMap<ContractName, Contract>);

/// A contract that depends on a given one, directly or not, and so is affected when that one changes.
#[derive(Debug, Serialize)]
pub struct DependentContract {
    pub name: ContractName,
    /// Whether this contract, or one that it depends on, was inferred from code and has not been reviewed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inferred: bool,
}

impl ContractGraph {
    /// Reads the contracts in force from the hub's records.
    pub fn read(library: &RecordStore) -> Result<Self> {
        Ok(Self::of(&library.contracts()?))
    }

    pub(crate) fn of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        records.into_iter().filter(|record| record.is_in_force()).filter_map(Record::contract).collect()
    }

    pub fn all(&self) -> impl Iterator<Item = &Contract> {
        self.0.values()
    }

    pub fn get(&self, name: &ContractName) -> Option<&Contract> {
        self.0.get(name)
    }

    /// Returns the contract that a person has named as `typed`, or fails with a suggestion.
    pub fn require(&self, typed: &str) -> Result<&Contract> {
        typed.parse().ok().and_then(|name| self.get(&name)).ok_or_else(|| {
            let message = format!("there is no contract `{}`{}", sys::text::shorten(typed, 80), self.suggestion(typed));
            let hint = if self.0.is_empty() { "lyx contract import DIR" } else { "lyx contract status" };
            Error::new(ErrorCode::UnknownContract, message)
                .hint(hint)
                .hint("if its record cannot be read, this says why: lyx record check")
        })
    }

    /// Returns a fault for each contract that a card of `plan` names and that does not exist. The cards in `finished`
    /// are not checked.
    pub fn unknown_contract_faults(&self, plan: &Plan, finished: &[String]) -> Vec<FileFault> {
        let check =
            |name: &str| self.require(name).err().map(|error| format!("{error}. Name only contracts that exist"));
        let open = plan.cards.iter().filter(|card| !finished.contains(&card.name));
        open.flat_map(|card| card.contract_faults(check)).collect()
    }

    /// Returns the ending for a message that `typed` is unknown, which suggests what may have been meant.
    pub(crate) fn suggestion(&self, typed: &str) -> String {
        formats::contract::nearest_name_hint(typed, &Vec::from_iter(self.0.keys()))
    }

    /// Returns the other contracts that have `name` in their `deps`.
    pub fn callers<'a>(&'a self, name: &'a ContractName) -> impl Iterator<Item = &'a Contract> {
        self.all().filter(move |it| it.deps.contains(name) && it.name != *name)
    }

    /// Returns the other contracts that depend on `name`: directly, or with `is_transitive` also through others.
    pub fn dependents(&self, name: &ContractName, is_transitive: bool) -> Vec<DependentContract> {
        let found = if is_transitive { self.with_dependents([name]) } else { self.callers(name).collect() };
        let others = found.into_iter().filter(|it| it.name != *name);
        others
            .map(|it| DependentContract { name: it.name.clone(), inferred: !self.unreviewed_basis_of(it).is_empty() })
            .collect()
    }

    /// Returns the contracts with these names, and all that depend on them, directly or not.
    pub fn with_dependents<'a>(&'a self, names: impl IntoIterator<Item = &'a ContractName>) -> Vec<&'a Contract> {
        let graph =
            DiGraphMap::<_, ()>::from_edges(self.all().flat_map(|it| it.deps.iter().map(move |dep| (&it.name, dep))));
        let mut walk = Dfs::empty(&graph);
        let mut found = BTreeSet::new();
        for name in names {
            walk.move_to(name);
            found.extend(std::iter::from_fn(|| walk.next(Reversed(&graph))));
        }
        found.into_iter().filter_map(|name| self.get(name)).collect()
    }

    /// Returns the contract, and all that it depends on, directly or not.
    pub fn with_dependencies<'a>(&'a self, contract: &'a Contract) -> Vec<&'a Contract> {
        let mut found = BTreeMap::new();
        let mut open = vec![contract];
        while let Some(next) = open.pop() {
            if found.insert(&next.name, next).is_none() {
                open.extend(next.deps.iter().filter_map(|name| self.get(name)));
            }
        }
        found.into_values().collect()
    }

    /// Returns the names of the inferred contracts, which nobody has reviewed, among `contract` and all that it depends
    /// on.
    pub fn unreviewed_basis_of(&self, contract: &Contract) -> Vec<ContractName> {
        self.with_dependencies(contract).into_iter().filter(|it| it.is_inferred()).map(|it| it.name.clone()).collect()
    }

    /// Returns the contracts to verify for the names in `typed`, or all if there is no name. `with_radius` adds all
    /// that depend on the named ones. A contract without an implementation is left out unless it is named; with
    /// `with_radius`, it must then also have tests.
    pub fn select(&self, typed: &[String], with_radius: bool) -> Result<Vec<&Contract>> {
        let named = typed.iter().map(|typed| self.require(typed)).collect::<Result<Vec<_>>>()?;
        let mut seen = BTreeSet::new();
        let wider = match typed {
            [] => self.all().collect(),
            _ if with_radius => self.with_dependents(named.iter().map(|it| &it.name)),
            _ => Vec::new(),
        };
        let named = named.into_iter().filter(|it| !with_radius || !it.tests.is_empty() || it.implementation.is_some());
        let all = named.chain(wider.into_iter().filter(|it| it.implementation.is_some()));
        Ok(all.filter(|it| seen.insert(&it.name)).collect())
    }
}

impl FromIterator<Contract> for ContractGraph {
    fn from_iter<T: IntoIterator<Item = Contract>>(contracts: T) -> Self {
        Self(contracts.into_iter().map(|it| (it.name.clone(), it)).collect())
    }
}
