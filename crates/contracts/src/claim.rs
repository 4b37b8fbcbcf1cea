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

impl Verifier {
    /// Or why it cannot be verified.
    pub(crate) fn claim<'a>(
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
}

impl Claim<'_> {
    /// The worst that has become of its tests, unless all have passed.
    pub fn failure(&self, reports: &Reports, customs: &[Custom]) -> Option<(Status, String)> {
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

pub(crate) fn from_root(test: &Address, suite: &Suite) -> Address {
    Address { path: test.path.strip_prefix(&suite.root).unwrap_or(&test.path).to_owned(), name: test.name.clone() }
}
