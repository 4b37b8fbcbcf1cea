//! Counts the tests that have passed, from the summaries that common test runners print.

use lazy_regex::{regex, regex_is_match};

/// Returns how many tests `output` reports as passed, or `None` if no runner that lyx knows has given a count. The
/// number serves only to compare two runs of one command: Go counts packages, and Maven counts each test twice.
pub(crate) fn in_output(output: &str) -> Option<u64> {
    let plain = regex!(r"\x1b\[[0-9;]*[A-Za-z]").replace_all(output, "");
    let counts = plain.lines().filter_map(in_line);
    counts.reduce(i64::saturating_add).map(|total| total.try_into().unwrap_or(0))
}

/// Returns what one line of output adds to the count, or takes from it. `None` if the line has no count.
fn in_line(line: &str) -> Option<i64> {
    let total_and_skipped = regex!(
        r"(?x) ^test\ result:\ ok\.\ ([0-9]+)\ passed  # cargo
        | ^\s*Summary\ \[.*\ run:\ ([0-9]+)\ passed  # nextest
        | ^(?:=+\ )?([0-9]+)\ passed\b.*\ in\ [0-9.]+s  # pytest
        | ^Ran\ ([0-9]+)\ tests?\ in\   # unittest
        | ^(?:Tests:|\s+Tests\ {2}).*?\b([0-9]+)\ passed  # Jest, Vitest
        | ^\s+([0-9]+)\ (?:passing|pass$)  # Mocha, Bun
        | ^[\#ℹ]\ pass\ ([0-9]+)$  # Node
        | Tests\ run:\ ([0-9]+),\ Failures:.*Skipped:\ ([0-9]+)  # Maven
        | ^([0-9]+)\ examples?,\ 0\ failures(?:,\ ([0-9]+)\ pending)?  # RSpec
        | ^([0-9]+)\ runs,\ .*\ ([0-9]+)\ skips  # Minitest"
    );
    if let Some(found) = total_and_skipped.captures(line) {
        let mut numbers = found.iter().skip(1).flatten().filter_map(|number| number.as_str().parse::<i64>().ok());
        return Some(numbers.next()? - numbers.next().unwrap_or(0));
    }
    if let Some(found) = regex!(r"^OK \(.*\bskipped=([0-9]+)").captures(line) {
        return Some(-found.get(1)?.as_str().parse::<i64>().ok()?);
    }
    // Node counts a file that ends before any of its tests has run as one test that has passed.
    if regex_is_match!(r"^(ok [0-9]+ - |✔ )/.+\.[cm]?[jt]s( \([0-9.]+ms\))?$", line) {
        return Some(-1);
    }
    (line.starts_with("ok  \t") && !line.contains("[no tests to run]")).then_some(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runners_count_is_read_without_the_tests_that_it_skipped() {
        for output in [
            "test result: ok. 1 passed; 0 failed; 5 ignored\ntest result: ok. 1 passed; 0 failed",
            "=== \x1b[32m2 passed\x1b[0m, 3 skipped in 0.01s ===",
            "Ran 3 tests in 0.000s\n\nOK (skipped=1)",
            "Test Suites: 1 passed, 1 total\nTests:       11 skipped, 2 passed, 13 total",
            " Test Files  1 passed (1)\n      Tests  2 passed (2)",
            "  2 passing (9ms)\n  1 pending",
            "ok 1 - /shop/a.test.js\nok 2 - adds\nok 3 - halves\n# pass 3",
            "[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 1",
            "3 examples, 0 failures, 1 pending",
            "ok  \ta\t(cached)\nok  \tb\t0.1s\nok  \tc\t0.1s [no tests to run]",
        ] {
            assert_eq!(in_output(output), Some(2), "{output}");
        }
        assert_eq!(in_output("all is well"), None);
    }
}
