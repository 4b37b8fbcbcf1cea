//! What would have to pass for one contract, and whether it has.

use std::collections::BTreeMap;
use std::path::Path;

use lazy_regex::regex;
use sys::text::{digest, last_lines, some_of};
use sys::{Code, Error, Result, fs};

use crate::key::{Cover, Keys};
use crate::runner::{Outcome, Report, Runner, Suite};
use crate::yard::Yard;
use crate::{Address, Book, Contract, Custom, Status, Verifier};

/// A contract, and what its tests can reach.
pub(crate) struct Claim<'a> {
    pub contract: &'a Contract,
    pub suites: BTreeMap<Suite, (Vec<Address>, Cover)>,
    pub key: String,
}

pub(crate) type Reports = BTreeMap<Suite, Report>;

/// Why a contract has not passed, the worst first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Shortfall {
    Failed(String),
    /// Something is missing, or cannot be built.
    Broken(String),
    /// A test was skipped, or this machine cannot run it. That says nothing of the code.
    Untested(String),
}

impl Shortfall {
    pub fn status(&self) -> Status {
        if let Self::Failed(_) = self { Status::Fail } else { Status::Error }
    }

    pub fn why(&self) -> &str {
        let (Self::Failed(why) | Self::Broken(why) | Self::Untested(why)) = self;
        why
    }
}

impl Verifier {
    /// Or why it cannot be verified.
    pub(crate) fn claim<'a>(
        &self,
        book: &Book,
        contract: &'a Contract,
        yard: &Yard<'_>,
        keys: &mut Keys<'_>,
    ) -> Result<Result<Claim<'a>, Shortfall>> {
        let under = book.under(contract);
        let by_suite = match self.tests_of(book, contract, yard.top()) {
            Ok(by_suite) => by_suite,
            Err(shortfall) => return Ok(Err(shortfall)),
        };
        let code = Vec::from_iter(under.iter().filter_map(|it| it.implementation.as_ref()));
        let mut suites = BTreeMap::new();
        let mut parts =
            Vec::from_iter(under.iter().map(|it| it.hash()).chain(self.passes.revocations(&contract.name)?));
        parts.extend(contract.addresses().map(Address::to_string).chain([contract.name.to_string()]));
        for (suite, tests) in by_suite {
            let cover = match keys.cover(&suite, &tests, &code) {
                Err(Error { code: Code::MissingProgram, message, hints }) => {
                    return Ok(Err(Shortfall::Untested([vec![message], hints].concat().join("; "))));
                }
                cover => cover?,
            };
            parts.extend([suite.root.clone(), cover.digest.clone()]);
            suites.insert(suite, (tests, cover));
        }
        Ok(Ok(Claim { contract, suites, key: digest(parts) }))
    }

    fn tests_of(
        &self,
        book: &Book,
        contract: &Contract,
        top: &Path,
    ) -> Result<BTreeMap<Suite, Vec<Address>>, Shortfall> {
        let broken = |why| Err(Shortfall::Broken(why));
        if let inferred @ [_, ..] = &book.inferred_under(contract)[..]
            && self.settings.strict
        {
            return broken(format!(
                "strict mode refuses what nobody has reviewed: {}; then: lyx contract confirm NAME",
                some_of(inferred)
            ));
        }
        if contract.tests.is_empty() {
            return broken("it names no test; add `tests: [PATH::NAME]`".to_owned());
        }
        if let Some(missing) = contract.addresses().find(|it| !top.join(&it.path).exists()) {
            return broken(format!("there is no file {}", missing.path));
        }
        if let Some(at) = contract.implementation.as_ref().filter(|_| !is_written(contract, top)) {
            return broken(format!("there is no `{}` in {}", at.name, at.path));
        }
        let mut by_suite = BTreeMap::<_, Vec<_>>::new();
        for test in &contract.tests {
            let suite = Suite::of(&test.path, top, &self.settings.runners).map_err(Shortfall::Untested)?;
            if suite.runner.word_of(&test.name).is_some_and(|word| lacks(&top.join(&test.path), word)) {
                return broken(format!("there is no test {test}"));
            }
            by_suite.entry(suite).or_default().push(test.clone());
        }
        Ok(by_suite)
    }
}

impl Claim<'_> {
    pub fn covers(&self) -> impl Iterator<Item = &Cover> {
        self.suites.values().map(|(_, cover)| cover)
    }

    /// The worst that has become of its tests, unless all have passed.
    pub fn shortfall(&self, reports: &Reports, customs: &[Custom]) -> Option<Shortfall> {
        use Shortfall::{Broken, Failed, Untested};
        let tests = self.suites.iter().flat_map(|(suite, (tests, _))| tests.iter().map(move |test| (suite, test)));
        let shortfall = |(suite, test): (&Suite, &Address)| {
            let Some(report) = reports.get(suite) else { return Some(Untested(format!("{test} did not run"))) };
            let runner = suite.name(customs);
            Some(match report.outcome(&from_root(test, suite)) {
                _ if let Some(file) = &report.foreign => {
                    Untested(format!("the tests imported {}, which is another worktree's", file.display()))
                }
                Some(Outcome::Failed(why)) => Failed(format!("{test}: {why}")),
                Some(Outcome::Broken(why)) => Broken(format!("{test} cannot run: {}", gist(why))),
                _ if report.ran.exit_code.is_none() => Broken(format!("{runner} was ended at its time limit")),
                _ if report.ran.exit_code == Some(127) => {
                    Untested(format!("{runner} is not installed: {}", gist(&report.ran.output)))
                }
                _ if report.is_void() => Broken(format!("{runner} failed: {}", gist(&report.ran.output))),
                Some(Outcome::Skipped) => {
                    Untested(format!("{test} was skipped, in whole or in part, or is expected to fail"))
                }
                None if !report.ran.passed() && matches!(suite.runner, Runner::Cargo | Runner::Go) => {
                    Broken(format!("{runner} ran no test {test}, or a test has ended its process first"))
                }
                None => Broken(format!("{runner} ran no test {test}")),
                Some(Outcome::Passed) => return None,
            })
        };
        tests.filter_map(shortfall).min()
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

pub(crate) fn from_root(test: &Address, suite: &Suite) -> Address {
    Address { path: test.path.strip_prefix(&suite.root).unwrap_or(&test.path).to_owned(), name: test.name.clone() }
}
