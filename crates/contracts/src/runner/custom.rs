//! Running tests with a command that the user has configured, and that writes JUnit's XML.

use evidence::PathPatterns;
use lazy_regex::regex;
use sys::{Result, fs};

use super::{SuiteReport, SuiteRequest, TestLocation, junit};
use crate::executor::{all_quoted, quoted, read_report};

/// The hint for a test that no runner is known for.
pub(super) const REMEDY: &str = "to add one: lyx config edit runners";

/// A test runner that the user has defined in the `runners` config module: a shell command that runs certain test
/// files, and writes a report in JUnit's XML.
#[derive(Debug, Clone)]
pub struct CustomTestRunner {
    pub name: String,
    /// The test files that the runner is chosen for.
    pub files: PathPatterns,
    /// The shell command, with the placeholder `{report}`, and any of `{files}`, `{names}` and `{tests}`.
    pub command: String,
    /// A shell command that prints the versions that the tests run with.
    pub toolchain: String,
}

impl CustomTestRunner {
    pub(super) fn run(&self, request: &SuiteRequest<'_>) -> Result<SuiteReport> {
        let scratch = request.executor.scratch_folder()?;
        let tests = request.tests.iter();
        let command =
            regex!(r"\{(report|files|names|tests)\}").replace_all(&self.command, |found: &lazy_regex::Captures<'_>| {
                match &found[1] {
                    "report" => quoted(scratch.join("report.xml")),
                    "files" => all_quoted(tests.clone().map(|test| format!("./{}", test.path))),
                    "names" => all_quoted(request.names().unwrap_or_default()),
                    _ => all_quoted(tests.clone().map(|test| format!("./{test}"))),
                }
            });
        let ran = request.run(&command)?;
        // Some runners take `{report}` for a folder, and write a report for each class into it.
        let cases = fs::files_below(&scratch)
            .flat_map(|file| junit::cases_in(&read_report(&file), &request.folder(), |_| TestLocation::Unknown));
        Ok(SuiteReport::of(ran, cases.collect()))
    }
}
