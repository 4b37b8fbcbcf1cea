//! Running tests with `go test`, and reading its stream of JSON events.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use lazy_regex::regex_captures;
use serde::Deserialize;
use sys::Result;

use super::{SuiteReport, SuiteRequest, TestCaseResult, TestLocation, TestOutcome, text_of};
use crate::executor::{all_quoted, quoted, read_report};

/// One line that `go test -json` prints: some output of a test or a package, or how one has ended.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct GoTestEvent {
    action: String,
    package: String,
    /// The test's name, which is empty for an event of the whole package.
    test: String,
    output: String,
}

pub(super) fn run(request: &SuiteRequest<'_>) -> Result<SuiteReport> {
    let file = request.executor.scratch_folder()?.join("report");
    let packages = all_quoted(request.tests.iter().map(|test| Path::new(".").join(&test.path).with_file_name("")));
    let top_level = |name: &&str| lazy_regex::regex::escape(name.split('/').next().unwrap_or(name));
    let filter = request
        .names()
        .map_or(".".to_owned(), |names| format!("^({})$", Vec::from_iter(names.iter().map(top_level)).join("|")));
    let ran = request.run(&format!("go test -json -count=1 -run {} {packages} >{}", quoted(filter), quoted(&file)))?;
    let manifest = text_of(&request.folder().join("go.mod"));
    let module = regex_captures!(r#"(?m)^\s*module\s+"?([^\s"]+)"#, &manifest).map_or("", |(_, name)| name);
    Ok(SuiteReport::of(ran, cases_in(&read_report(&file), module)))
}

/// Returns the test results in a stream of events. `module` is the module's path in `go.mod`.
fn cases_in(stream: &str, module: &str) -> Vec<TestCaseResult> {
    // The output by package and test. The compiler's output comes with both empty.
    let mut printed = HashMap::<_, String>::new();
    let mut ended = BTreeMap::new();
    for GoTestEvent { action, package, test, output } in
        stream.lines().filter_map(|line| serde_json::from_str(line).ok())
    {
        if ["pass", "skip", "fail"].contains(&action.as_str()) {
            ended.insert((package, test), action);
        } else if !["=== ", "--- ", "# "].iter().any(|it| output.trim_start().starts_with(it)) {
            *printed.entry((package, test)).or_default() += &output;
        }
    }
    let said = |key: &(String, String)| printed.get(key).cloned().unwrap_or_default();
    let is_below =
        |inner: &str, outer: &str| inner != outer && (outer.is_empty() || inner.starts_with(&format!("{outer}/")));
    let failed = Vec::from_iter(ended.iter().filter(|(_, action)| *action == "fail").map(|(key, _)| key));
    // A test or package that fails by itself, and not through a test below it, fails all tests below it too.
    let causes =
        Vec::from_iter(failed.iter().filter(|key| !failed.iter().any(|it| it.0 == key.0 && is_below(&it.1, &key.1))));
    let case = |(key @ (package, test), action): (&(String, String), &String)| {
        let location =
            TestLocation::Folder(package.strip_prefix(module).unwrap_or(package).trim_start_matches('/').to_owned());
        let is_related = |it: &&&&(String, String)| {
            it.0 == *package && (it.1 == *test || is_below(test, &it.1) || is_below(&it.1, test))
        };
        let outcome = match causes.iter().find(is_related) {
            Some(cause) if cause.1.is_empty() => TestOutcome::Broken(said(&Default::default()) + &said(cause)),
            _ if test.is_empty() => return None,
            Some(cause) => TestOutcome::Failed(said(cause)),
            None if action == "pass" => TestOutcome::Passed,
            None => TestOutcome::Skipped,
        };
        let case = TestCaseResult::named(location, &Vec::from_iter(test.split('/')), &["/"], outcome);
        Some(TestCaseResult { names: case.names.filter(|_| !key.1.is_empty()), ..case })
    };
    ended.iter().filter_map(case).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_that_fails_outside_its_tests_is_broken() {
        let stream = r#"{"Action":"pass","Package":"m/a","Test":"TestA"}
            {"Action":"output","Package":"m/a","Output":"leak"}
            {"Action":"fail","Package":"m/a"}"#;
        let cases = cases_in(stream, "m");
        assert_eq!(cases[1].outcome, TestOutcome::Broken("leak".to_owned()));
        assert!(cases[1].location.matches_file("a/a_test.go") && !cases[1].location.matches_file("a/b/a_test.go"));
    }

    #[test]
    fn fuzz_events() {
        let sample = r#"{"Action":"output","Package":"m/a","Test":"TestB/c","Output":"d\n"}
            {"Action":"fail","Package":"m/a","Test":"TestB/c"}
            {"Action":"pass","Package":"m/a","Test":"TestE"}
            {"Action":"fail","Package":"m/a"}"#;
        fuzz::text(&[sample], |it| cases_in(it, "m"));
    }
}
