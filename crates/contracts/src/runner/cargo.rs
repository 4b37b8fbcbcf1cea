//! Running tests with `cargo test`, and parsing what it prints, which is its only stable report of them.

use std::collections::HashMap;
use std::path::Path;

use evidence::CommandResult;
use lazy_regex::regex;
use serde_json::Value;
use sys::Result;

use super::{SuiteReport, SuiteRequest, TestCaseResult, TestLocation, TestOutcome, text_of};
use crate::executor::{CommandExecutor, all_quoted, quoted, read_report};

pub(super) fn run(request: &SuiteRequest<'_>) -> Result<SuiteReport> {
    let file = request.executor.scratch_folder()?.join("report");
    let names = all_quoted(request.names().unwrap_or_default());
    let ran = request.run(&format!(
        "unset RUST_TEST_NOCAPTURE; CARGO_TERM_QUIET=false cargo test --workspace --tests --no-fail-fast --color never \
         --message-format json-render-diagnostics -- --format pretty --color never -- {} >{} 2>&1",
        names.replace('.', "::"),
        quoted(&file)
    ))?;
    let printed = read_report(&file);
    let output = Vec::from_iter(printed.lines().filter(|line| !line.starts_with("{\"reason\""))).join("\n");
    Ok(SuiteReport::of(CommandResult { output, ..ran }, cases_in(&printed, &request.folder())))
}

/// Returns whether several worktrees may build into one target folder.
pub(crate) fn shares_target_folder(executor: &CommandExecutor<'_>) -> Result<bool> {
    let homes = executor.top().ancestors().chain(executor.machine.home()).map(|it| it.join(".cargo"));
    let mut settings =
        homes.chain(executor.machine.variable("CARGO_HOME").map(Into::into)).map(|it| text_of(&it.join("config.toml")));
    let is_moved = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"]
        .iter()
        .any(|it| executor.machine.has_variable(it))
        || settings.any(|text| text.contains("target-dir") || text.contains("build-dir"));
    Ok(is_moved && !executor.other_checkouts()?.is_empty())
}

/// Returns the test results in what cargo has printed when run in `folder`.
fn cases_in(printed: &str, folder: &Path) -> Vec<TestCaseResult> {
    let built = |line: &str| {
        let artifact: Value = serde_json::from_str(line).ok()?;
        let root = Path::new(artifact["target"]["src_path"].as_str()?).strip_prefix(folder).ok()?.to_str()?.to_owned();
        Some((sys::fs::name_of(artifact["executable"].as_str()?.as_ref()), root))
    };
    let roots: HashMap<_, _> = printed.lines().filter_map(built).collect();
    let mut cases = Vec::new();
    for section in printed.split("\n     Running ").skip(1) {
        let heading = section.lines().next().unwrap_or_default();
        let Some((_, root)) = roots.iter().find(|(program, _)| heading.contains(program.as_str())) else { continue };
        cases.extend(outcomes_in(section).into_iter().map(|(name, outcome)| {
            let location = TestLocation::Crate { root: root.clone(), test: name.to_owned() };
            TestCaseResult::named(location, &Vec::from_iter(name.split("::")), &["::", "."], outcome)
        }));
    }
    cases
}

/// Returns each test's name and outcome from the output of one test program. What a test's child process prints can
/// stand in the middle of the test's line. Then the closing lists tell its outcome.
fn outcomes_in(section: &str) -> Vec<(&str, TestOutcome)> {
    let lines = regex!(r"test ([\w:#]+)(?: - should panic)? \.\.\. (ok\b|FAILED|ignored|)").captures_iter(section);
    let lines = Vec::from_iter(lines.map(|found| found.extract().1));
    let ignored = lines.iter().filter(|[_, word]| *word == "ignored").count();
    let is_complete = section
        .rsplit_once("\ntest result: ")
        .is_some_and(|(_, counts)| counts.contains(&format!("; {ignored} ignored;")));
    let failures = section.rsplit_once("\nfailures:\n").map_or("", |(_, names)| names);
    let outcome = |name: &str, word: &str| match word {
        _ if word == "FAILED" || failures.lines().any(|line| line.trim() == name) => {
            Some(TestOutcome::Failed(failure_of(name, section).unwrap_or_default().to_owned()))
        }
        "ignored" => Some(TestOutcome::Skipped),
        _ => is_complete.then_some(TestOutcome::Passed),
    };
    lines.into_iter().filter_map(|[name, word]| Some((name, outcome(name, word)?))).collect()
}

/// Returns the panic message of the failed test `name`, or else what it has printed.
fn failure_of<'a>(name: &str, section: &'a str) -> Option<&'a str> {
    let said = section.split_once(&format!("---- {name} stdout ----\n"))?.1;
    let said = ["\n---- ", "\nfailures:", "\nnote: run with", "\nstack backtrace"]
        .iter()
        .try_fold(said, |said, end| said.split(end).next())?;
    Some(said.split_once("panicked at ").map_or(said, |(_, words)| words))
}

/// Returns whether `test`, in the crate whose root file is `root`, lies in the file `path` or in a module below it.
pub(super) fn is_in(root: &str, test: &str, path: &str) -> bool {
    let below = Path::new(root).parent().and_then(|folder| Path::new(path).strip_prefix(folder).ok());
    let module = |below: &Path| {
        let parts = below.with_extension("");
        parts.iter().filter(|part| *part != "mod").map(|part| format!("{}::", part.display())).collect::<String>()
    };
    root == path || below.is_some_and(|below| test.starts_with(&module(below)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_test_is_found_in_its_crate_and_module_with_its_outcome() {
        let printed = "{\"executable\": \"/p/target/a-12\", \"target\": {\"src_path\": \"/p/a/src/lib.rs\"}}\n     \
                       Running unittests src/lib.rs (target/a-12)\n\
                       test tax::tests::a ... hi\nok\ntest tests::b - should panic ... FAILED\ntest c ... ignored, slow\n\n\
                       ---- tests::b stdout ----\nthread 'x' panicked at src/lib.rs:3:\nno\nnote: run with\ntest result: FAILED. 1 passed; 1 failed; 1 ignored;";
        let cases = cases_in(printed, Path::new("/p"));
        let outcomes = [TestOutcome::Passed, TestOutcome::Failed("src/lib.rs:3:\nno".to_owned()), TestOutcome::Skipped];
        assert_eq!(Vec::from_iter(cases.iter().map(|it| it.outcome.clone())), outcomes);
        let holds = ["a/src/tax/mod.rs", "a/src/lib.rs", "a/src/fee.rs", "b/src/tax.rs"]
            .map(|it| cases[0].location.matches_file(it));
        assert_eq!(holds, [true, true, false, false]);
    }

    #[test]
    fn fuzz_what_cargo_prints() {
        let sample = "     Running unittests src/lib.rs (/p/target/debug/deps/a-1)\n\nrunning 2 tests\ntest a::b ... ok\n\
            test c ... FAILED\n\nfailures:\n\n---- c stdout ----\nIt broke\n\nfailures:\n    c\n\ntest result: FAILED.\n";
        fuzz::text(&[sample], |it| format!("{:?}", (outcomes_in(it), cases_in(it, Path::new("/p")).len())));
    }
}
