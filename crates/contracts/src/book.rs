//! The contracts that are in force, and how they rest on each other.

use std::collections::{BTreeMap, BTreeSet};

use formats::Fault;
use formats::plan::Plan;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{Dfs, Reversed};
use records::{Library, Record};
use serde::Serialize;
use sys::{Code, Error, Result};

use crate::{Contract, Name};

#[derive(Debug, Clone, Default)]
pub struct Book(BTreeMap<Name, Contract>);

#[derive(Debug, Serialize)]
pub struct Dependent {
    pub name: Name,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inferred: bool,
}

impl Book {
    pub fn read(library: &Library) -> Result<Self> {
        Ok(Self::of(&library.contracts()?))
    }

    pub(crate) fn of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        records.into_iter().filter(|record| record.is_in_force()).filter_map(Record::contract).collect()
    }

    pub fn all(&self) -> impl Iterator<Item = &Contract> {
        self.0.values()
    }

    pub fn get(&self, name: &Name) -> Option<&Contract> {
        self.0.get(name)
    }

    pub fn require(&self, typed: &str) -> Result<&Contract> {
        typed.parse().ok().and_then(|name| self.get(&name)).ok_or_else(|| {
            let message = format!("there is no contract `{}`{}", sys::text::shorten(typed, 80), self.suggestion(typed));
            let hint = if self.0.is_empty() { "lyx contract import DIR" } else { "lyx contract status" };
            Error::new(Code::UnknownContract, message)
                .hint(hint)
                .hint("if its record cannot be read, this says why: lyx record check")
        })
    }

    /// A fault for each name that is no contract, in the cards that are not `finished`.
    pub fn unknown_in(&self, plan: &Plan, finished: &[String]) -> Vec<Fault> {
        let check =
            |name: &str| self.require(name).err().map(|error| format!("{error}. Name only contracts that exist"));
        let open = plan.cards.iter().filter(|card| !finished.contains(&card.name));
        open.flat_map(|card| card.contract_faults(check)).collect()
    }

    /// Goes on a sentence that says that `typed` is unknown.
    pub(crate) fn suggestion(&self, typed: &str) -> String {
        formats::contract::suggestion(typed, &Vec::from_iter(self.0.keys()))
    }

    /// Those that name it in their `deps`.
    pub fn callers<'a>(&'a self, name: &'a Name) -> impl Iterator<Item = &'a Contract> {
        self.all().filter(move |it| it.deps.contains(name) && it.name != *name)
    }

    pub fn dependents(&self, name: &Name, is_transitive: bool) -> Vec<Dependent> {
        let found = if is_transitive { self.resting_on([name]) } else { self.callers(name).collect() };
        let others = found.into_iter().filter(|it| it.name != *name);
        others.map(|it| Dependent { name: it.name.clone(), inferred: !self.inferred_under(it).is_empty() }).collect()
    }

    /// These, and all that depend on them, directly or not.
    pub fn resting_on<'a>(&'a self, names: impl IntoIterator<Item = &'a Name>) -> Vec<&'a Contract> {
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

    /// The contract, and all that it depends on, directly or not.
    pub fn under<'a>(&'a self, contract: &'a Contract) -> Vec<&'a Contract> {
        let mut found = BTreeMap::new();
        let mut open = vec![contract];
        while let Some(next) = open.pop() {
            if found.insert(&next.name, next).is_none() {
                open.extend(next.deps.iter().filter_map(|name| self.get(name)));
            }
        }
        found.into_values().collect()
    }

    pub fn inferred_under(&self, contract: &Contract) -> Vec<Name> {
        self.under(contract).into_iter().filter(|it| it.is_inferred()).map(|it| it.name.clone()).collect()
    }

    /// Those whose tests are to run for these names; for no name, all. One that has no implementation is left out of
    /// a radius.
    pub fn select(&self, typed: &[String], with_radius: bool) -> Result<Vec<&Contract>> {
        let named = typed.iter().map(|typed| self.require(typed)).collect::<Result<Vec<_>>>()?;
        let mut seen = BTreeSet::new();
        let wider = match typed {
            [] => self.all().collect(),
            _ if with_radius => self.resting_on(named.iter().map(|it| &it.name)),
            _ => Vec::new(),
        };
        let named = named.into_iter().filter(|it| !with_radius || !it.tests.is_empty() || it.implementation.is_some());
        let all = named.chain(wider.into_iter().filter(|it| it.implementation.is_some()));
        Ok(all.filter(|it| seen.insert(&it.name)).collect())
    }
}

impl FromIterator<Contract> for Book {
    fn from_iter<T: IntoIterator<Item = Contract>>(contracts: T) -> Self {
        Self(contracts.into_iter().map(|it| (it.name.clone(), it)).collect())
    }
}
