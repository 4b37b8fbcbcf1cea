//! Working out which tests must pass for one contract and the key of that pass, and judging the tests' results.

use std::collections::BTreeMap;
use std::path::Path;

use lazy_regex::regex;
use sys::text::{digest, last_lines, list_first_few};
use sys::{Error, ErrorCode, Result, fs};

use crate::key::{PassKeyBuilder, TestInputs};
use crate::runner::{SuiteReport, TestOutcome, TestRunner, TestSuite};
use crate::{
    CodeAddress, Contract, ContractGraph, ContractVerdictStatus, CustomTestRunner, PassStore, VerifierSettings,
};

/// The plan for verifying one contract: the tests that must pass, grouped by suite, and the key under which their pass
/// is cached.
pub(crate) struct ContractTestPlan<'a> {
    pub contract: &'a Contract,
    /// For each suite, the contract's tests in it and the inputs that those can reach.
    pub suites: BTreeMap<TestSuite, (Vec<CodeAddress>, TestInputs)>,
    /// The pass key: a hash of the contract, its dependencies, its revocations and its tests' inputs.
    pub key: String,
}

/// The maker of the test plans for the contracts of one graph, in one checkout.
pub(crate) struct TestPlanner<'a> {
    pub graph: &'a ContractGraph,
    pub settings: &'a VerifierSettings,
    /// The store whose revocations are part of each pass key.
    pub passes: &'a PassStore,
    /// The top folder of the checkout.
    pub top: &'a Path,
}

/// The report of each test suite that has run in one verification.
pub(crate) type SuiteReports = BTreeMap<TestSuite, SuiteReport>;

/// The reason why a contract has not passed its verification, with a message. The worst sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum VerificationProblem {
    /// A test ran and failed.
    Failed(String),
    /// Something is missing, or cannot be built.
    Broken(String),
    /// A test was skipped, or this machine cannot run it. That says nothing of the code.
    Untested(String),
}

impl VerificationProblem {
    pub fn status(&self) -> ContractVerdictStatus {
        if let Self::Failed(_) = self { ContractVerdictStatus::Fail } else { ContractVerdictStatus::Error }
    }

    pub fn why(&self) -> &str {
        let (Self::Failed(why) | Self::Broken(why) | Self::Untested(why)) = self;
        why
    }
}

impl TestPlanner<'_> {
    /// Makes the test plan of `contract`. The inner error says why the contract cannot be verified.
    pub fn plan<'a>(
        &self,
        contract: &'a Contract,
        key_builder: &mut PassKeyBuilder<'_>,
    ) -> Result<Result<ContractTestPlan<'a>, VerificationProblem>> {
        let under = self.graph.with_dependencies(contract);
        let by_suite = match self.tests_of(contract) {
            Ok(by_suite) => by_suite,
            Err(problem) => return Ok(Err(problem)),
        };
        let code = Vec::from_iter(under.iter().filter_map(|it| it.implementation.as_ref()));
        let mut suites = BTreeMap::new();
        let mut parts =
            Vec::from_iter(under.iter().map(|it| it.hash()).chain(self.passes.revocations(&contract.name)?));
        parts.extend(contract.addresses().map(CodeAddress::to_string).chain([contract.name.to_string()]));
        for (suite, tests) in by_suite {
            let inputs = match key_builder.test_inputs(&suite, &tests, &code) {
                Err(Error { code: ErrorCode::MissingProgram, message, hints }) => {
                    return Ok(Err(VerificationProblem::Untested([vec![message], hints].concat().join("; "))));
                }
                inputs => inputs?,
            };
            parts.extend([suite.root.clone(), inputs.digest.clone()]);
            suites.insert(suite, (tests, inputs));
        }
        Ok(Ok(ContractTestPlan { contract, suites, key: digest(parts) }))
    }

    /// Returns the contract's tests by suite, or why they cannot run in the checkout.
    fn tests_of(&self, contract: &Contract) -> Result<BTreeMap<TestSuite, Vec<CodeAddress>>, VerificationProblem> {
        let top = self.top;
        let broken = |why| Err(VerificationProblem::Broken(why));
        if let inferred @ [_, ..] = &self.graph.unreviewed_basis_of(contract)[..]
            && self.settings.strict
        {
            return broken(format!(
                "strict mode refuses what nobody has reviewed: {}; then: lyx contract confirm NAME",
                list_first_few(inferred)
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
            let suite =
                TestSuite::of(&test.path, top, &self.settings.runners).map_err(VerificationProblem::Untested)?;
            if suite.runner.required_word_of(&test.name).is_some_and(|word| lacks_word(&top.join(&test.path), word)) {
                return broken(format!("there is no test {test}"));
            }
            by_suite.entry(suite).or_default().push(test.clone());
        }
        Ok(by_suite)
    }
}

impl ContractTestPlan<'_> {
    /// Returns the inputs of the tests in each suite.
    pub fn all_inputs(&self) -> impl Iterator<Item = &TestInputs> {
        self.suites.values().map(|(_, inputs)| inputs)
    }

    /// Returns the worst problem that `reports` show for the plan's tests, or `None` if all have passed.
    pub fn worst_problem(
        &self,
        reports: &SuiteReports,
        custom_runners: &[CustomTestRunner],
    ) -> Option<VerificationProblem> {
        use VerificationProblem::{Broken, Failed, Untested};
        let tests = self.suites.iter().flat_map(|(suite, (tests, _))| tests.iter().map(move |test| (suite, test)));
        let problem = |(suite, test): (&TestSuite, &CodeAddress)| {
            let Some(report) = reports.get(suite) else { return Some(Untested(format!("{test} did not run"))) };
            let runner = suite.name(custom_runners);
            Some(match report.outcome(&relative_to_suite(test, suite)) {
                _ if let Some(file) = &report.foreign => {
                    Untested(format!("the tests imported {}, which is another worktree's", file.display()))
                }
                Some(TestOutcome::Failed(why)) => Failed(format!("{test}: {why}")),
                Some(TestOutcome::Broken(why)) => Broken(format!("{test} cannot run: {}", error_excerpt(why))),
                _ if report.ran.exit_code.is_none() => Broken(format!("{runner} was ended at its time limit")),
                _ if report.ran.exit_code == Some(127) => {
                    Untested(format!("{runner} is not installed: {}", error_excerpt(&report.ran.output)))
                }
                _ if report.has_unexplained_failure() => {
                    Broken(format!("{runner} failed: {}", error_excerpt(&report.ran.output)))
                }
                Some(TestOutcome::Skipped) => {
                    Untested(format!("{test} was skipped, in whole or in part, or is expected to fail"))
                }
                None if !report.ran.passed() && matches!(suite.runner, TestRunner::Cargo | TestRunner::Go) => {
                    Broken(format!("{runner} ran no test {test}, or a test has ended its process first"))
                }
                None => Broken(format!("{runner} ran no test {test}")),
                Some(TestOutcome::Passed) => return None,
            })
        };
        tests.filter_map(problem).min()
    }
}

/// Returns `output` from the first line that tells of an error, or else its last lines.
fn error_excerpt(output: &str) -> String {
    let first = regex!(r"(?m)^.*(\berror\b|Error\b|ERROR\b).{4}").find(output).and_then(|it| output.get(it.start()..));
    first.map_or_else(|| last_lines(output, 4), String::from)
}

/// Returns whether the contract's implementation seems to exist in the checkout at `top`: its file is there, and has
/// the implementation's name as a word.
pub fn is_written(contract: &Contract, top: &Path) -> bool {
    let is_there = |at: &CodeAddress| {
        top.join(&at.path).exists()
            && !lacks_word(&top.join(&at.path), at.name.rsplit(['.', ':']).next().unwrap_or_default())
    };
    contract.implementation.as_ref().is_some_and(is_there)
}

/// Returns whether the file can be read, and does not have `word` as a whole word.
fn lacks_word(file: &Path, word: &str) -> bool {
    let Ok(text) = fs::read_text(file) else { return false };
    let is_letter = |it: char| it.is_alphanumeric() || it == '_';
    let stands_alone = |(at, _): (usize, _)| {
        !text.get(..at).is_some_and(|it| it.ends_with(is_letter))
            && !text.get(at + word.len()..).is_some_and(|it| it.starts_with(is_letter))
    };
    !word.is_empty() && !text.match_indices(word).any(stands_alone)
}

/// Returns the test's address with its path relative to the suite's root.
pub(crate) fn relative_to_suite(test: &CodeAddress, suite: &TestSuite) -> CodeAddress {
    CodeAddress { path: test.path.strip_prefix(&suite.root).unwrap_or(&test.path).to_owned(), name: test.name.clone() }
}
