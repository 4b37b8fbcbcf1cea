//! Running the tests that have not passed as they are now, and keeping the passes that are sure.

use std::collections::{BTreeMap, BTreeSet};

use evidence::Patterns;
use sys::{Machine, Result};

use crate::aftermath::Aftermath;
use crate::claim::{Claim, Reports, Shortfall, from_root};
use crate::key::Keys;
use crate::runner::{Order, Runner, shares_its_builds};
use crate::verdict::summary;
use crate::yard::Yard;
use crate::{Book, Contract, Custom, Ground, Passes, Standing, State, Status, Verdict, Verified};

/// The `contracts` and `runners` config modules.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Whether what rests on an inferred contract is refused.
    pub strict: bool,
    pub python: Option<String>,
    /// Python packages that load none of the project's code by its name.
    pub trusted: Vec<String>,
    /// Files that no test reads.
    pub unread: Patterns,
    /// Further variables of the environment that count. A star stands for any ending.
    pub variables: Vec<String>,
    pub runners: Vec<Custom>,
}

#[derive(Clone)]
pub struct Verifier {
    pub machine: Machine,
    pub settings: Settings,
    pub passes: Passes,
}

impl Verifier {
    /// Runs no test, and writes nothing.
    pub fn standings(&self, book: &Book, ground: Ground<'_>) -> Result<Vec<Standing>> {
        let yard = Yard::new(ground, &self.machine)?;
        let cache = self.passes.clone().read_only().cache;
        let mut keys = Keys::new(&yard, &cache, &self.settings)?;
        let standing = |contract: &Contract| {
            let (state, detail, key) = match self.claim(book, contract, &yard, &mut keys)? {
                _ if contract.tests.is_empty() && contract.implementation.is_none() => {
                    (State::SpecOnly, String::new(), None)
                }
                Ok(Claim { suites, key, .. }) => {
                    let state = if self.passes.has(&contract.name, &key) { State::Verified } else { State::Stale };
                    (state, Vec::from_iter(suites.into_values().map(|(_, cover)| cover.extent)).join("; "), Some(key))
                }
                Err(shortfall) => (State::Error, shortfall.why().to_owned(), None),
            };
            Ok(Standing {
                name: contract.name.clone(),
                hash: contract.hash(),
                state,
                detail,
                inferred: book.inferred_under(contract),
                key,
            })
        };
        book.all().map(standing).collect()
    }

    /// With `is_fresh`, earlier passes do not count.
    pub fn verify(&self, book: &Book, contracts: &[&Contract], is_fresh: bool, ground: Ground<'_>) -> Result<Verified> {
        let yard = Yard::new(ground, &self.machine)?;
        let mut keys = Keys::new(&yard, &self.passes.cache, &self.settings)?;
        let mut verified = Verified::default();
        let mut shortfalls = BTreeMap::new();
        let mut misses = Vec::new();
        for contract in contracts {
            match self.claim(book, contract, &yard, &mut keys)? {
                Ok(Claim { key, .. }) if !is_fresh && self.passes.has(&contract.name, &key) => {
                    verified.keys.push((contract.name.clone(), key));
                }
                Ok(claim) => misses.push(claim),
                Err(shortfall) => drop(shortfalls.insert(&contract.name, shortfall)),
            }
        }
        if !misses.is_empty() {
            let reports = self.run(&misses, &yard, &mut keys)?;
            let mut aftermath = Aftermath::of(&misses, &reports, &keys, yard.top())?;
            let mut notes = BTreeSet::new();
            for claim @ Claim { contract, .. } in &misses {
                if let Some(shortfall) = claim.shortfall(&reports, &self.settings.runners) {
                    self.passes.withdraw(&contract.name, &claim.key)?;
                    shortfalls.insert(&contract.name, shortfall);
                    continue;
                }
                let again = aftermath.keys.as_mut().map(|keys| self.claim(book, contract, &yard, keys)).transpose()?;
                let after = again.as_ref().and_then(|it| it.as_ref().ok()).unwrap_or(claim);
                match aftermath.doubt(claim, after) {
                    Some(note) => drop(notes.insert(note)),
                    None => {
                        self.passes.keep(&after.key)?;
                        verified.keys.push((contract.name.clone(), after.key.clone()));
                    }
                }
            }
            verified.notes.extend(notes);
            self.passes.cache.prune()?;
        }
        let verdict = |contract: &&Contract| {
            let has_run = misses.iter().any(|it| it.contract.name == contract.name);
            let shortfall = shortfalls.remove(&contract.name);
            Verdict {
                name: contract.name.clone(),
                status: shortfall
                    .as_ref()
                    .map_or(if has_run { Status::Pass } else { Status::CachedPass }, Shortfall::status),
                summary: shortfall.as_ref().map(|it| summary(it.why())),
                inferred: book.inferred_under(contract),
                is_untested: matches!(shortfall, Some(Shortfall::Untested(_))),
            }
        };
        Ok(Verified { results: contracts.iter().map(verdict).collect(), ..verified })
    }

    fn run(&self, misses: &[Claim<'_>], yard: &Yard<'_>, keys: &mut Keys<'_>) -> Result<Reports> {
        let mut due = BTreeMap::<_, BTreeSet<_>>::new();
        let mut reports = Reports::new();
        for (suite, (tests, _)) in misses.iter().flat_map(|claim| &claim.suites) {
            due.entry(suite).or_default().extend(tests.iter().map(|test| from_root(test, suite)));
        }
        if due.keys().any(|suite| suite.runner.trusts_times()) {
            // Cargo would take another worktree's build for this one's.
            let is_shared = due.keys().any(|suite| suite.runner == Runner::Cargo) && shares_its_builds(yard)?;
            keys.survey_mut().redate(yard.top(), |name| is_shared && name.ends_with(".rs"))?;
        }
        for (suite, tests) in due {
            log::info!("running {} with {}", sys::text::count(tests.len(), "test"), suite.name(&self.settings.runners));
            let order = Order {
                yard,
                survey: keys.survey(),
                cache: &self.passes.cache,
                root: &suite.root,
                tests: &Vec::from_iter(tests),
            };
            reports.extend(
                suite.run(&order, keys.interpreter(&suite.root), &self.settings.runners)?.map(|it| (suite.clone(), it)),
            );
        }
        Ok(reports)
    }
}
