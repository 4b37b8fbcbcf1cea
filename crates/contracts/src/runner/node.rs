//! Running tests with Vitest or Jest, which write the same JSON report.

use std::path::{Path, PathBuf};

use lazy_regex::{regex_find, regex_is_match};
use serde::Deserialize;
use serde_json::Value;
use sys::Result;

use super::{SuiteReport, SuiteRequest, TestCaseResult, TestLocation, TestOutcome, TestRunner, folders_above, text_of};
use crate::executor::{all_quoted, quoted, read_report};

/// The JSON report that Jest or Vitest writes of a whole run.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestFileResult>,
}

/// The results of one test file in the JSON report of Jest or Vitest.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JestFileResult {
    name: PathBuf,
    status: String,
    message: String,
    assertion_results: Vec<JestTestResult>,
}

/// The result of one test in the JSON report of Jest or Vitest.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JestTestResult {
    /// The titles of the groups that the test is in, the outermost first.
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

/// Returns the runner that the `package.json` in `folder` names in its test script, or else in its dependencies.
pub(super) fn runner_in(folder: &Path) -> Option<TestRunner> {
    let package: Value = serde_json::from_str(&text_of(&folder.join("package.json"))).ok()?;
    let is_run =
        |runner: &TestRunner| package["scripts"]["test"].as_str().is_some_and(|it| it.contains(&runner.to_string()));
    let is_needed = |runner: &TestRunner| {
        ["devDependencies", "dependencies"].iter().any(|it| package[it].get(runner.to_string()).is_some())
    };
    let both = [TestRunner::Vitest, TestRunner::Jest].into_iter();
    both.clone().find(is_run).or_else(|| both.clone().find(is_needed))
}

pub(super) fn run(request: &SuiteRequest<'_>, runner: TestRunner) -> Result<SuiteReport> {
    let file = request.executor.scratch_folder()?.join("report.json");
    let folder = request.folder();
    let installed = folders_above(request.root)
        .map(|it| request.executor.top().join(it).join(format!("node_modules/.bin/{runner}")));
    let program = installed.into_iter().find(|it| it.exists()).map_or(runner.to_string(), quoted);
    let flags = match runner {
        TestRunner::Vitest => "run --reporter=json --reporter=dot --coverage.enabled=false --bail=0",
        _ => "--json --ci --coverage=false --bail=0 --runTestsByPath",
    };
    // A title is matched with those of its groups before it, and spaces between.
    let pattern = |name: &&str| Vec::from_iter(name.split(" > ").map(lazy_regex::regex::escape)).join(" (> )?");
    let filter = request
        .names()
        .map(|names| quoted(format!("--testNamePattern={}", Vec::from_iter(names.iter().map(pattern)).join("|"))));
    let files = all_quoted(request.tests.iter().map(|test| folder.join(&test.path)));
    let filter = filter.unwrap_or_default();
    let option = if runner == TestRunner::Vitest { "--outputFile.json" } else { "--outputFile" };
    // Jest needs this option to load a package of ES modules.
    let is_module =
        runner == TestRunner::Jest && text_of(&folder.join("package.json")).contains("--experimental-vm-modules");
    let options = if is_module { "NODE_OPTIONS=\"--experimental-vm-modules $NODE_OPTIONS\" " } else { "" };
    let ran =
        request.run(&format!("{options}NO_COLOR=1 {program} {flags} {files} {filter} {option}={}", quoted(&file)))?;
    let JestReport { test_results } = serde_json::from_str(&read_report(&file)).unwrap_or_default();
    // Vitest's JSON omits an error that no test caught, and Vitest does not know which test caused it.
    let uncaught = regex_is_match!(r"(?m)^\s*Errors\s+\d+ error", &ran.output).then(|| {
        let said = ran.output.split_once("Unhandled").map_or("", |(_, said)| said);
        let first = regex_find!(r"(?m)^\w*Error\b.*", said).unwrap_or_default();
        TestCaseResult {
            location: TestLocation::Unknown,
            names: None,
            outcome: TestOutcome::Broken(format!("a test of this run left an unhandled {first}")),
        }
    });
    Ok(SuiteReport::of(ran, test_results.iter().flat_map(|file| file.cases(&folder)).chain(uncaught).collect()))
}

impl JestFileResult {
    fn cases(&self, folder: &Path) -> Vec<TestCaseResult> {
        let location =
            TestLocation::File(self.name.strip_prefix(folder).unwrap_or(&self.name).to_string_lossy().into_owned());
        let case = |test: &JestTestResult| {
            let outcome = match test.status.as_str() {
                "passed" => TestOutcome::Passed,
                "failed" => {
                    TestOutcome::Failed(without_stack(&test.failure_messages.clone().unwrap_or_default().join("\n")))
                }
                _ => TestOutcome::Skipped,
            };
            let titles =
                test.ancestor_titles.iter().chain([&test.title]).map(|it| it.trim()).filter(|it| !it.is_empty());
            TestCaseResult::named(location.clone(), &Vec::from_iter(titles), &[" > ", " ", "::"], outcome)
        };
        let is_broken = self.status == "failed" && self.assertion_results.iter().all(|test| test.status != "failed");
        let broken = is_broken.then(|| TestCaseResult {
            location: location.clone(),
            names: None,
            outcome: TestOutcome::Broken(without_stack(&self.message)),
        });
        self.assertion_results.iter().map(case).chain(broken).collect()
    }
}

fn without_stack(message: &str) -> String {
    message.split("\n    at ").next().unwrap_or(message).to_owned()
}
