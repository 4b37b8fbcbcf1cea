//! Running the tests that have not passed as they are now, and keeping the passes that are sure.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use evidence::Patterns;
use lazy_regex::regex;
use sys::text::{digest, last_lines, some_of};
use sys::{Code, Error, Machine, Result, fs};

use crate::key::{Cover, Keys};
use crate::runner::{Order, Outcome, Report, Runner, Suite};
use crate::verdict::summary;
use crate::yard::Yard;
use crate::{Address, Book, Contract, Custom, Ground, Passes, Standing, State, Status, Verdict, Verified};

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

/// A contract, and what its tests can reach.
struct Claim<'a> {
    contract: &'a Contract,
    suites: BTreeMap<Suite, (Vec<Address>, Cover)>,
    key: String,
}

type Reports = BTreeMap<Suite, Report>;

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

    /// Or why it cannot be verified.
    fn claim<'a>(
        &self,
        book: &Book,
        contract: &'a Contract,
        yard: &Yard<'_>,
        keys: &mut Keys<'_>,
    ) -> Result<Result<Claim<'a>, String>> {
        let under = book.under(contract);
        let by_suite = match self.tests_of(book, contract, yard.top()) {
            Ok(by_suite) => by_suite,
            Err(why) => return Ok(Err(why)),
        };
        let (code, mut suites) =
            (Vec::from_iter(under.iter().filter_map(|it| it.implementation.as_ref())), BTreeMap::new());
        let mut parts =
            Vec::from_iter(under.iter().map(|it| it.hash()).chain(self.passes.revocations(&contract.name)?));
        parts.extend(contract.addresses().map(Address::to_string).chain([contract.name.to_string()]));
        for (suite, tests) in by_suite {
            let cover = match keys.cover(&suite, &tests, &code) {
                Err(Error { code: Code::MissingProgram, message, hints }) => {
                    return Ok(Err([vec![message], hints].concat().join("; ")));
                }
                cover => cover?,
            };
            parts.extend([suite.root.clone(), cover.digest.clone()]);
            suites.insert(suite, (tests, cover));
        }
        Ok(Ok(Claim { contract, suites, key: digest(parts) }))
    }

    fn tests_of(&self, book: &Book, contract: &Contract, top: &Path) -> Result<BTreeMap<Suite, Vec<Address>>, String> {
        if let inferred @ [_, ..] = &book.inferred_under(contract)[..]
            && self.settings.strict
        {
            return Err(format!(
                "strict mode refuses what nobody has reviewed: {}; then: lyx contract confirm NAME",
                some_of(inferred)
            ));
        }
        if contract.tests.is_empty() {
            return Err("it names no test; add `tests: [PATH::NAME]`".to_owned());
        }
        if let Some(missing) = contract.addresses().find(|it| !top.join(&it.path).exists()) {
            return Err(format!("there is no file {}", missing.path));
        }
        if let Some(at) = contract.implementation.as_ref().filter(|_| !is_written(contract, top)) {
            return Err(format!("there is no `{}` in {}", at.name, at.path));
        }
        let mut by_suite = BTreeMap::<_, Vec<_>>::new();
        for test in &contract.tests {
            let suite = Suite::of(&test.path, top, &self.settings.runners)?;
            if suite.runner.word_of(&test.name).is_some_and(|word| lacks(&top.join(&test.path), word)) {
                return Err(format!("there is no test {test}"));
            }
            by_suite.entry(suite).or_default().push(test.clone());
        }
        Ok(by_suite)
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

impl Claim<'_> {
    /// The worst that has become of its tests, unless all have passed.
    fn failure(&self, reports: &Reports, customs: &[Custom]) -> Option<(Status, String)> {
        let tests = self.suites.iter().flat_map(|(suite, (tests, _))| tests.iter().map(move |test| (suite, test)));
        let failure = |(suite, test): (&Suite, &Address)| {
            let Some(report) = reports.get(suite) else { return Some((Status::Error, format!("{test} did not run"))) };
            let runner = suite.name(customs);
            Some(match report.outcome(&from_root(test, suite)) {
                Some(Outcome::Failed(why)) => (Status::Fail, format!("{test}: {why}")),
                Some(Outcome::Broken(why)) => (Status::Error, format!("{test} cannot run: {}", gist(why))),
                _ if report.ran.exit_code.is_none() => (Status::Error, format!("{runner} was ended at its time limit")),
                _ if report.is_void() => (Status::Error, format!("{runner} failed: {}", gist(&report.ran.output))),
                Some(Outcome::Skipped) => (Status::Error, format!("{test} was skipped")),
                None if !report.ran.passed() && matches!(suite.runner, Runner::Cargo | Runner::Go) => {
                    (Status::Error, format!("{runner} ran no test {test}, or a test has ended its process first"))
                }
                None => (Status::Error, format!("{runner} ran no test {test}")),
                Some(Outcome::Passed) => return None,
            })
        };
        tests.filter_map(failure).min_by_key(|(status, _)| *status != Status::Fail)
    }
}

/// From the first line that tells of an error; or else the last lines.
fn gist(output: &str) -> String {
    let first = regex!(r"(?m)^.*(\berror\b|Error\b|ERROR\b).{4}").find(output).and_then(|it| output.get(it.start()..));
    first.map_or_else(|| last_lines(output, 4), String::from)
}

/// Whether its implementation is there, by the look of it.
pub fn is_written(contract: &Contract, top: &Path) -> bool {
    let is_there = |at: &Address| {
        top.join(&at.path).exists()
            && !lacks(&top.join(&at.path), at.name.rsplit(['.', ':']).next().unwrap_or_default())
    };
    contract.implementation.as_ref().is_some_and(is_there)
}

fn lacks(file: &Path, word: &str) -> bool {
    let Ok(text) = fs::read_text(file) else { return false };
    let is_letter = |it: char| it.is_alphanumeric() || it == '_';
    let stands_alone = |(at, _): (usize, _)| {
        !text.get(..at).is_some_and(|it| it.ends_with(is_letter))
            && !text.get(at + word.len()..).is_some_and(|it| it.starts_with(is_letter))
    };
    !word.is_empty() && !text.match_indices(word).any(stands_alone)
}

fn from_root(test: &Address, suite: &Suite) -> Address {
    Address { path: test.path.strip_prefix(&suite.root).unwrap_or(&test.path).to_owned(), name: test.name.clone() }
}
