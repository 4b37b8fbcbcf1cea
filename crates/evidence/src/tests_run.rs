//! Finds out whether a command ran any test, from the command's text and the summaries that common test runners print.

use lazy_regex::{regex, regex_captures, regex_is_match};
use serde::{Deserialize, Serialize};

/// Whether a command ran any test, as far as its text and the summaries of the test runners in its output show. Of
/// several runners' answers the greatest counts, so one test anywhere gives `Some`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TestsRun {
    /// The output has no summary of a runner that lyx knows.
    #[default]
    Unknown,
    /// Each runner found no test or skipped them all, or the command only builds, lints or lists.
    None,
    /// A runner ran a test, or failed in loading one.
    Some,
}

impl TestsRun {
    /// Works out whether `command`, which printed `output`, ran any test.
    pub(crate) fn of(command: &str, output: &str) -> Self {
        let parts = regex!(r"&&|\|\||;|\n").split(command).map(str::trim).filter(|part| !part.is_empty());
        let others = Vec::from_iter(parts.filter(|part| !only_lists_tests(part)));
        match Self::in_output(output) {
            _ if others.is_empty() => Self::None,
            Self::Unknown if others.into_iter().all(only_builds_or_lints) => Self::None,
            said => said,
        }
    }

    fn in_output(output: &str) -> Self {
        let plain = regex!(r"\x1b\[[0-9;]*[A-Za-z]").replace_all(output, "");
        let mut said = Self::Unknown;
        // Python's unittest gives the total in one line, and the skipped ones in a later one.
        let mut unittest_total = None;
        for line in plain.lines() {
            if let Some((_, total)) = regex_captures!(r"^Ran ([0-9]+) tests? in ", line) {
                unittest_total = Some(total);
            } else if let Some(total) = unittest_total.take_if(|_| regex_is_match!(r"^(OK|FAILED|NO TESTS RAN)", line))
            {
                said = said.max(Self::none_if(total == "0" || line == format!("OK (skipped={total})")));
            } else {
                said = said.max(Self::in_line(line));
            }
        }
        said
    }

    fn in_line(line: &str) -> Self {
        let with_skips = regex!(
            r"(?x) Tests\ run:\ ([0-9]+),\ Failures:.*Skipped:\ ([0-9]+)  # Maven
            | ^([0-9]+)\ examples?,\ [0-9]+\ failures?(?:,\ ([0-9]+)\ pending)?  # RSpec
            | ^([0-9]+)\ runs,\ .*\ ([0-9]+)\ skips  # Minitest"
        );
        if let Some(found) = with_skips.captures(line) {
            let counts = Vec::from_iter(found.iter().skip(1).flatten().map(|count| count.as_str()));
            return Self::none_if(counts.first() == Some(counts.get(1).unwrap_or(&"0")) && !line.contains("error"));
        }
        let is_a_summary = regex_is_match!(
            r"(?x) ^test\ result:\ | ^\s*Summary\ \[.*\ run:  # cargo, nextest
            | ^(=+\ )?([0-9]+\ \w+,?\ )+in\ [0-9.]+s  # pytest
            | ^Tests:\ .*\ total | ^\s+(Tests|Test\ Files)\ {2}  # Jest, Vitest
            | ^\s+[0-9]+\ (passing|failing|pass$|fail$)  # Mocha, Bun
            | ^[\#ℹ]\ (pass|fail)\ +[0-9]+$  # Node, tape",
            line
        );
        if is_a_summary {
            let is_of_files = line.contains("Test Files");
            let failed = regex_is_match!(r"\b[1-9][0-9]* (fail|error|xfail)|fail +[1-9]", line);
            let passed = regex_is_match!(r"\b[1-9][0-9]* x?pass|pass +[1-9]", line) && !is_of_files;
            return Self::none_if(!failed && !passed);
        }
        let says_none = regex_is_match!(
            r"(?x) ^(=+\ )?(no\ tests\ ran|[0-9/]+\ tests?\ collected) | ^No\ test(s|\ files)\ found | ^Error:\ No\ test\ files\ found
            | ^(ok|\?)\ +\t.*\[no\ (tests\ to\ run|test\ files)\]  # Go
            | ^\[INFO\]\ (No\ tests\ to\ run|Tests\ are\ skipped) | ^>\ Task\ \S*:test\ (NO-SOURCE|SKIPPED)
            | ^No\ tests\ (were\ found|executed) | ^No\ test\ is\ available",
            line
        );
        let says_some = regex_is_match!(
            r"(?x) ^(ok\ \ |FAIL)\t | ^>\ Task\ \S*[Tt]est($|\ (UP-TO-DATE|FROM-CACHE|FAILED))
            | ^ImportError\ while\ loading\ conftest | Test\ suite\ failed\ to\ run | Exception\ during\ run
            | tests\ passed,\ .*\ out\ of\ [1-9] | ^OK\ \([1-9][0-9]*\ tests? | ^(Passed|Failed)!\ +-\ Failed:
            | ^Files=[0-9]+,\ Tests=[1-9] | ^\#\ \{\ total:.*\ pass:\ [1-9]  # prove, tap",
            line
        );
        match (says_none, says_some) {
            (true, _) => Self::None,
            (_, true) => Self::Some,
            _ => Self::Unknown,
        }
    }

    /// Returns `Self::None` if `ran_none`, and otherwise `Self::Some`.
    fn none_if(ran_none: bool) -> Self {
        if ran_none { Self::None } else { Self::Some }
    }
}

/// Returns whether this single command loads the tests and runs none, though it may print the summary of a run.
fn only_lists_tests(command: &str) -> bool {
    regex_is_match!(
        r"\b(rspec|mocha|cucumber|behave)\b.* --dry-run\b|\bgo test\b.* --?list\b|\bjest\b.* --listTests",
        command
    )
}

/// Returns whether this single command is a well-known build or linter.
fn only_builds_or_lints(command: &str) -> bool {
    regex_is_match!(
        r"(?x) ^(?: (npx|uv\ run|poetry\ run|bundle\ exec|python3?\ -m)\ )?
        ( cargo\ (check|build|clippy|fmt|doc) | go\ (build|vet) | (swift|dotnet|dart|cabal)\ build | mix\ compile
        | (mvn|\./mvnw|sbt)(\ -\S+|\ clean)*\ (test-)?compile(\ -\S+)*$
        | (gradle|\./gradlew)(\ -\S+|\ clean)*\ (assemble|classes|compile\w+)(\ -\S+)*$
        | kotlinc | scalac | tsc | eslint | prettier | ruff | flake8 | pylint | mypy | rubocop | shellcheck )(\ |$)",
        command
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What each runner prints when it runs no test, and when it runs one.
    const SUMMARIES: [(&str, &str); 16] = [
        (
            "test result: ok. 0 passed; 0 failed; 2 ignored; 0 measured; 1 filtered out",
            "test result: ok. 10 passed; 0 failed",
        ),
        ("===== 3 skipped, 1 warning in 0.01s =====", "\x1b[32m1 passed\x1b[0m, 3 skipped in 0.01s"),
        ("2 tests collected in 0.01s", "2 passed in 0.01s"),
        ("no tests ran in 0.00s", "=== 1 error in 0.10s ==="),
        ("Ran 0 tests in 0.000s\n\nOK", "Ran 1 test in 0.000s\n\nFAILED (errors=1)"),
        ("Ran 2 tests in 0.000s\n\nOK (skipped=2)", "Ran 3 tests in 0.000s\n\nOK (skipped=2)"),
        ("?   \texample.com/a\t[no test files]", "ok  \texample.com/a\t(cached)"),
        ("ok  \texample.com/a\t0.002s [no tests to run]", "FAIL\texample.com/a\t0.002s"),
        ("# tests 1\n# pass 0\n# fail 0\n# skipped 1", "ℹ pass 12\nℹ fail 0"),
        ("Tests:       2 skipped, 2 total", "Tests:       1 skipped, 1 passed, 2 total"),
        (" Test Files  1 passed (1)\n      Tests  1 todo (1)", " Test Files  1 failed (1)\n      Tests  no tests"),
        ("  0 passing (1ms)\n  2 pending", "  20 passing (9ms)"),
        ("[INFO] Tests are skipped.", "[INFO] Tests run: 4, Failures: 0, Errors: 0, Skipped: 1"),
        (
            "[WARNING] Tests run: 4, Failures: 0, Errors: 0, Skipped: 4",
            "[ERROR] Tests run: 1, Failures: 1, Errors: 0, Skipped: 0",
        ),
        ("> Task :test NO-SOURCE", "> Task :app:test"),
        ("0 examples, 0 failures", "3 runs, 5 assertions, 0 failures, 0 errors, 1 skips"),
    ];

    #[test]
    fn each_runners_summary_is_read_and_one_test_anywhere_counts() {
        for (none, some) in SUMMARIES {
            assert_eq!(TestsRun::in_output(none), TestsRun::None, "{none}");
            assert_eq!(TestsRun::in_output(some), TestsRun::Some, "{some}");
            assert_eq!(TestsRun::in_output(&format!("{some}\n{none}")), TestsRun::Some, "{some}");
        }
        assert_eq!(TestsRun::in_output("0 failed\nall is well"), TestsRun::Unknown);
    }

    #[test]
    fn a_command_that_only_builds_lints_or_lists_has_run_no_test() {
        for command in
            ["cargo check && cargo clippy", "./gradlew clean assemble", "mvn -q compile", "uv run ruff check"]
        {
            assert_eq!(TestsRun::of(command, "done"), TestsRun::None, "{command}");
            assert_eq!(TestsRun::of(&format!("{command} && ./check"), "done"), TestsRun::Unknown, "{command}");
        }
        assert_eq!(TestsRun::of("mvn -q compile test", ""), TestsRun::Unknown);
        assert_eq!(TestsRun::of("bundle exec rspec --dry-run", "3 examples, 0 failures"), TestsRun::None);
        assert_eq!(TestsRun::of("go test -list . ./...", "TestA\nok  \ta\t0.1s"), TestsRun::None);
        assert_eq!(TestsRun::of("rspec --dry-run && rspec", "3 examples, 0 failures"), TestsRun::Some);
    }

    #[test]
    fn fuzz_the_summaries_of_runners() {
        fuzz::text(&SUMMARIES.map(|(none, _)| none), |text| format!("{:?}", TestsRun::in_output(text)));
    }
}
