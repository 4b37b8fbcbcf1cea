//! Running the tests that have not passed as they are now, and keeping the passes that are sure.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use evidence::Patterns;
use sys::{Machine, Result, fs};

use crate::claim::{Claim, Reports, from_root};
use crate::key::Keys;
use crate::runner::Order;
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
        let (yard, cache) = (Yard::new(ground, &self.machine)?, self.passes.clone().read_only().cache);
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
                Err(why) => (State::Error, why, None),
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
        let (mut keys, mut verified) = (Keys::new(&yard, &self.passes.cache, &self.settings)?, Verified::default());
        let (mut said, mut misses) = (BTreeMap::new(), Vec::new());
        for contract in contracts {
            match self.claim(book, contract, &yard, &mut keys)? {
                Ok(Claim { key, .. }) if !is_fresh && self.passes.has(&contract.name, &key) => {
                    verified.keys.push((contract.name.clone(), key));
                }
                Ok(claim) => misses.push(claim),
                Err(why) => drop(said.insert(&contract.name, (Status::Error, Some(why)))),
            }
        }
        if !misses.is_empty() {
            let (reports, mut passed) = (self.run(&misses, &yard, &mut keys)?, Vec::new());
            for claim in &misses {
                let failure = claim.failure(&reports, &self.settings.runners);
                match &failure {
                    Some(_) => self.passes.withdraw(&claim.contract.name, &claim.key)?,
                    None => passed.push(claim),
                }
                said.insert(
                    &claim.contract.name,
                    failure.map_or((Status::Pass, None), |(status, why)| (status, Some(why))),
                );
            }
            let strays = strays(&misses, &reports, &keys, yard.top());
            self.keep(book, &passed, &strays, &yard, &keys, &mut verified)?;
        }
        let verdict = |contract: &&Contract| {
            let (status, why) = said.remove(&contract.name).unwrap_or((Status::CachedPass, None));
            Verdict {
                name: contract.name.clone(),
                status,
                summary: why.as_deref().map(summary),
                inferred: book.inferred_under(contract),
            }
        };
        Ok(Verified { results: contracts.iter().map(verdict).collect(), ..verified })
    }

    fn run(&self, misses: &[Claim<'_>], yard: &Yard<'_>, keys: &mut Keys<'_>) -> Result<Reports> {
        let (mut due, mut reports) = (BTreeMap::<_, BTreeSet<_>>::new(), Reports::new());
        for (suite, (tests, _)) in misses.iter().flat_map(|claim| &claim.suites) {
            due.entry(suite).or_default().extend(tests.iter().map(|test| from_root(test, suite)));
        }
        if due.keys().any(|suite| suite.runner.trusts_times()) {
            keys.survey_mut().redate()?;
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

    /// A pass is kept only if nothing under its key has changed while the tests ran.
    fn keep(
        &self,
        book: &Book,
        passed: &[&Claim<'_>],
        strays: &Strays,
        yard: &Yard<'_>,
        keys: &Keys<'_>,
        verified: &mut Verified,
    ) -> Result<()> {
        let ((mut later, changed), outside, mut notes) =
            (keys.after_tests()?, keys.changed_outside()?, BTreeSet::new());
        let is_untouched = later.survey().changed_since(keys.survey()).is_empty();
        for claim in passed {
            let now = if is_untouched { None } else { self.claim(book, claim.contract, yard, &mut later)?.ok() };
            let covers =
                || claim.suites.values().chain(now.iter().flat_map(|it| it.suites.values())).map(|(_, cover)| cover);
            let key = now.as_ref().map_or(&claim.key, |it| &it.key);
            let touched = changed.iter().find(|file| covers().any(|it| it.includes(file))).cloned();
            let touched = touched
                .or(outside.as_ref().map(|it| it.display().to_string()))
                .or(changed.first().filter(|_| *key != claim.key).cloned());
            let is_whole = covers().all(|it| it.code.is_none());
            match (touched, strays.iter().find(|(_, is_on_path)| !(is_whole && **is_on_path))) {
                (Some(file), _) => notes.insert(format!(
                    "{file} changed while the tests ran, so a pass is not kept; if they only write it: lyx config contracts --set unread=PATH"
                )),
                (_, Some((file, _))) => notes.insert(format!("the tests imported {file}, which no key covers, so a pass is not kept")),
                _ => {
                    verified.keys.push((claim.contract.name.clone(), key.clone()));
                    self.passes.keep(key).map(|()| true)?
                }
            };
        }
        verified.notes.extend(notes);
        self.passes.cache.prune()
    }
}

/// The files that Python has imported although no key foresaw it, each with whether a key of the whole project covers it.
type Strays = BTreeMap<String, bool>;

fn strays(claims: &[Claim<'_>], reports: &Reports, keys: &Keys<'_>, top: &Path) -> Strays {
    let covers = Vec::from_iter(claims.iter().flat_map(|claim| claim.suites.values()).map(|(_, cover)| cover));
    let loaded = reports.iter().flat_map(|(suite, report)| {
        let python = keys.interpreter(&suite.root);
        report
            .loaded
            .iter()
            .map(|file| fs::without_dots(file))
            .filter(move |file| python.is_none_or(|it| !it.has_installed(file)))
    });
    let stray = |file: std::path::PathBuf| {
        let inside = file.strip_prefix(top).ok().and_then(Path::to_str).filter(|it| keys.survey().0.contains_key(*it));
        let is_foreseen = inside.is_some_and(|inside| covers.iter().any(|it| it.includes(inside)));
        (!is_foreseen && file.exists())
            .then(|| (file.display().to_string(), keys.outside().any(|it| file.starts_with(it))))
    };
    loaded.filter_map(stray).collect()
}
